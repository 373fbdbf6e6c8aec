"""Rolls each Deployment's template out. The decisions are in `trimtab.shared.deployments.plan`."""

from functools import partial
from typing import Any

import kopf

from trimtab.model.deployments import DEPLOYMENTS
from trimtab.model.workloads import REPLICA_SETS
from trimtab.runtime.controller import Controller
from trimtab.runtime.host import host
from trimtab.shared.deployments.wiring import deployment_permissions, wire_deployments


@kopf.on.event(**host.subject(DEPLOYMENTS))
async def deployment_changed(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(DEPLOYMENTS, event)


host.add(
    Controller(
        name="deployment",
        wire=partial(wire_deployments, DEPLOYMENTS, REPLICA_SETS),
        permissions=deployment_permissions(DEPLOYMENTS.kind, REPLICA_SETS.kind),
        workers=lambda options: options.concurrent_deployment_syncs,
    )
)
