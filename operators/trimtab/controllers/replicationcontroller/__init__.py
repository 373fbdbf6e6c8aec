"""Keeps each ReplicationController's number of pods, with the plan that ReplicaSets use."""

from functools import partial
from typing import Any

import kopf

from trimtab.model.workloads import REPLICATION_CONTROLLERS
from trimtab.runtime.controller import Controller
from trimtab.runtime.host import host
from trimtab.shared.replicas.wiring import replica_permissions, wire_replicas


@kopf.on.event(**host.subject(REPLICATION_CONTROLLERS))
async def replicationcontroller_changed(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(REPLICATION_CONTROLLERS, event)


host.add(
    Controller(
        name="replicationcontroller",
        wire=partial(wire_replicas, REPLICATION_CONTROLLERS),
        permissions=replica_permissions(REPLICATION_CONTROLLERS.kind),
        workers=lambda options: options.concurrent_rc_syncs,
    )
)
