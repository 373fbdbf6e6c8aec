"""Serves GuardedReplicaSets, by the same plan as ReplicaSets."""

from functools import partial
from typing import Any

import kopf

from trimtab.model.workloads import GUARDED_REPLICA_SETS
from trimtab.runtime.controller import Controller
from trimtab.runtime.host import host
from trimtab.shared.replicas.wiring import replica_permissions, wire_replicas


@kopf.on.event(**host.subject(GUARDED_REPLICA_SETS))
async def guardedreplicaset_changed(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(GUARDED_REPLICA_SETS, event)


host.add(
    Controller(
        name="guardedreplicaset",
        wire=partial(wire_replicas, GUARDED_REPLICA_SETS),
        permissions=replica_permissions(GUARDED_REPLICA_SETS.kind),
        workers=lambda options: options.concurrent_replicaset_syncs,
    )
)
