"""Keeps each ReplicaSet's number of pods. The decisions are in `trimtab.shared.replicas.plan`."""

from functools import partial
from typing import Any

import kopf

from trimtab.model.workloads import REPLICA_SETS
from trimtab.runtime.controller import Controller
from trimtab.runtime.host import host
from trimtab.shared.replicas.wiring import replica_permissions, wire_replicas


@kopf.on.event(**host.subject(REPLICA_SETS))
async def replicaset_changed(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(REPLICA_SETS, event)


host.add(
    Controller(
        name="replicaset",
        wire=partial(wire_replicas, REPLICA_SETS),
        permissions=replica_permissions(REPLICA_SETS.kind),
        workers=lambda options: options.concurrent_replicaset_syncs,
    )
)
