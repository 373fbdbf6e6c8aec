"""Chooses the rule for an object, and finds all that is stuck."""

from dataclasses import replace

from trimtab.diagnosis import shapes
from trimtab.diagnosis.findings import Step, span
from trimtab.diagnosis.look import Look
from trimtab.diagnosis.rules import (
    backends,
    finalizers,
    jobs,
    namespaces,
    pods,
    services,
    workloads,
)
from trimtab.diagnosis.rules.managers import lapsed_manager
from trimtab.diagnosis.snapshot import Unread
from trimtab.model.kinds import CRON_JOB, JOB, LEASE, NAMESPACE, Kind
from trimtab.model.objects import Object

_WORKLOAD_NAMES = {(kind.api_version, kind.name) for kind in shapes.WORKLOADS}


def diagnose(look: Look, kind: Kind, obj: Object) -> Step:
    if obj.terminating:
        return _terminating(look, kind, obj)
    match obj:
        case shapes.Pod():
            return pods.diagnose(look, obj)
        case shapes.Workload() if kind == JOB:
            return jobs.job(look, obj)
        case shapes.Workload() if kind == CRON_JOB:
            return jobs.cron_job(look, obj)
        case shapes.Workload() if kind in shapes.DEPLOYMENTS:
            return workloads.deployment(look, kind, obj)
        case shapes.Workload():
            return workloads.keeper(look, kind, obj)
        case shapes.Service():
            return services.diagnose(look, obj)
        case shapes.Node():
            return pods.node(obj)
        case shapes.Claim():
            return pods.claim(look, obj)
        case shapes.ApiService():
            return backends.api_service(look, obj)
        case shapes.Webhooks():
            return backends.configuration(look, kind, obj)
        case shapes.Namespace():
            return Step(kind, obj, f"Active; for what is in it, use -n {obj.key} and no name")
    return Step(kind, obj, "not being deleted, which is all that is checked for this kind")


def survey(look: Look, namespace: str) -> list[Step]:
    """All that is stuck or on its way in a namespace, or with none in the cluster."""
    subjects: list[tuple[Kind, Object]] = [
        (kind, obj)
        for kind, found in look.snapshot.contents(namespace).items()
        for obj in found.objects
        if obj.terminating or (kind in shapes.SHAPES and not _is_history(obj))
    ]
    steps, missing = [], set()
    for kind, obj in subjects:
        try:
            steps.append(look.step(kind, obj))
        except Unread as unread:
            missing |= unread.queries
    if missing:
        raise Unread(missing)
    if not namespace and (lapsed := lapsed_manager(look)):
        steps.append(Step(LEASE, lapsed[0], "not renewed", [lapsed[1]]))
    return [step for step in steps if step.finding]


def in_order(steps: list[Step]) -> list[Step]:
    shown = namespaces.outermost(steps)
    return sorted(shown, key=lambda step: (not step.stuck, step.obj.key.namespace, step.label))


def _is_history(obj: Object) -> bool:
    """An ended pod or Job matters only if its owner's rule says so."""
    owner = obj.controller
    if owner is None or (owner.api_version, owner.kind) not in _WORKLOAD_NAMES:
        return False
    if isinstance(obj, shapes.Workload):
        return obj.status.condition("Failed").holds
    return isinstance(obj, shapes.Pod) and (obj.finished or owner.kind == JOB.name)


def _terminating(look: Look, kind: Kind, obj: Object) -> Step:
    if kind == NAMESPACE and isinstance(obj, shapes.Namespace):
        step = namespaces.terminating(look, obj)
    else:
        step = finalizers.held(look, kind, obj, obj.metadata.finalizers)
    if isinstance(obj, shapes.Pod):
        step = replace(step, causes=[*pods.stopping(look, obj), *step.causes])
    since = finalizers.deleted_at(obj)
    return replace(step, state="Terminating" + (f" for {span(look.age(since))}" if since else ""))
