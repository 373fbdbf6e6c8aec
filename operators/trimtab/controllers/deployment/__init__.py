"""Rolls each Deployment's template out through ReplicaSets."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import kopf

from trimtab.controllers.deployment.plan import View, plan, waits_for_pods
from trimtab.model.deployments import DEPLOYMENTS
from trimtab.model.kinds import DEPLOYMENT, POD, REPLICA_SET
from trimtab.model.objects import Key
from trimtab.model.permissions import POST_EVENTS, allow
from trimtab.model.pods import PODS, Pod
from trimtab.model.view import BY_LABEL, BY_OWNER, BY_SELECTOR
from trimtab.model.workloads import REPLICA_SETS
from trimtab.runtime.controller import Controller, Planner, Wiring
from trimtab.runtime.host import host
from trimtab.shared.claims import owners_touched
from trimtab.shared.quotas import WATCH_QUOTAS, retry_when_quotas_change


@kopf.on.event(**host.subject(DEPLOYMENTS))
async def deployment_changed(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(DEPLOYMENTS, event)


def wire(wiring: Wiring[Key]) -> Planner[Key]:
    view = View(
        DEPLOYMENT,
        wiring.subject(DEPLOYMENTS, BY_SELECTOR),
        REPLICA_SET,
        wiring.read(REPLICA_SETS, BY_OWNER, BY_LABEL),
        wiring.read(PODS, BY_OWNER),
        wiring.options.accept_altered_templates,
    )
    wiring.on_change(REPLICA_SETS, partial(owners_touched, DEPLOYMENT, view.deployments))
    wiring.on_change(PODS, partial(_waiting_for, view))
    retry_when_quotas_change(wiring)
    return partial(plan, view)


def _waiting_for(view: View, old: Pod | None, new: Pod | None) -> Iterator[Key]:
    """No ReplicaSet's status tells that a terminating pod has stopped."""
    if old is None or old.finished or (reference := old.controller) is None:
        return
    if new is None or new.finished or new.controller != reference:
        namespace = old.metadata.namespace
        replica_set = view.sets.get(Key(namespace, reference.name))
        if replica_set is not None and (parent := replica_set.controller) is not None:
            deployment = view.deployments.get(Key(namespace, parent.name))
            if deployment is not None and waits_for_pods(deployment):
                yield deployment.key


host.add(
    Controller(
        name="deployment",
        wire=wire,
        permissions=[
            allow(DEPLOYMENT, "get", "list", "watch"),
            allow(DEPLOYMENT, "update", subresource="status"),
            allow(DEPLOYMENT, "update", subresource="finalizers"),
            allow(REPLICA_SET, "list", "watch", "create", "update", "patch", "delete"),
            allow(POD, "list", "watch"),
            POST_EVENTS,
            WATCH_QUOTAS,
        ],
        workers=lambda options: options.concurrent_deployment_syncs,
    )
)
