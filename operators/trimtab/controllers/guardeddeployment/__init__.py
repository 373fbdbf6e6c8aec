"""Serves GuardedDeployments, by the same plan as Deployments."""

from functools import partial
from typing import Any

import kopf

from trimtab.model.deployments import GUARDED_DEPLOYMENTS
from trimtab.model.kinds import GUARDED_DEPLOYMENT, GUARDED_REPLICA_SET, POD
from trimtab.model.permissions import allow
from trimtab.model.workloads import GUARDED_REPLICA_SETS
from trimtab.runtime.controller import Controller
from trimtab.runtime.host import host
from trimtab.shared.deployments.wiring import deployment_permissions, wire_deployments


@kopf.on.event(**host.subject(GUARDED_DEPLOYMENTS))
async def guardeddeployment_changed(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(GUARDED_DEPLOYMENTS, event)


host.add(
    Controller(
        name="guardeddeployment",
        wire=partial(wire_deployments, GUARDED_DEPLOYMENTS, GUARDED_REPLICA_SETS),
        permissions=[
            *deployment_permissions(GUARDED_DEPLOYMENT, GUARDED_REPLICA_SET),
            # For the revision annotation, and for the dry run of a new template.
            allow(GUARDED_DEPLOYMENT, "update"),
            allow(POD, "create"),
        ],
        workers=lambda options: options.concurrent_deployment_syncs,
    )
)
