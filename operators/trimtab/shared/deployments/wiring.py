"""Connects the rollout plan to the cache, for any kinds of deployment and set."""

from collections.abc import Iterator
from functools import partial

from trimtab.model.deployments import Deployment
from trimtab.model.kinds import POD, Kind
from trimtab.model.objects import Key
from trimtab.model.permissions import POST_EVENTS, Permission, allow
from trimtab.model.pods import PODS, Pod
from trimtab.model.view import BY_LABEL, BY_OWNER, BY_SELECTOR, Source
from trimtab.model.workloads import ReplicaSet
from trimtab.runtime.controller import Planner, Wiring
from trimtab.shared.claims import owners_touched
from trimtab.shared.deployments.plan import View, plan, waits_for_pods
from trimtab.shared.quotas import WATCH_QUOTAS, retry_when_quotas_change


def wire_deployments(
    deployments: Source[Deployment], sets: Source[ReplicaSet], wiring: Wiring[Key]
) -> Planner[Key]:
    view = View(
        deployments.kind,
        wiring.subject(deployments, BY_SELECTOR),
        sets.kind,
        wiring.read(sets, BY_OWNER, BY_LABEL),
        wiring.read(PODS, BY_OWNER),
        wiring.options.accept_altered_templates,
    )
    wiring.on_change(sets, partial(owners_touched, view.kind, view.deployments))
    wiring.on_change(PODS, partial(_waiting_for, view), at_start=False)
    retry_when_quotas_change(wiring)
    return partial(plan, view)


def deployment_permissions(kind: Kind, set_kind: Kind) -> list[Permission]:
    return [
        allow(kind, "get", "list", "watch"),
        allow(kind, "update", subresource="status"),
        allow(kind, "update", subresource="finalizers"),
        allow(set_kind, "list", "watch", "create", "update", "patch", "delete"),
        allow(POD, "list", "watch"),
        POST_EVENTS,
        WATCH_QUOTAS,
    ]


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
