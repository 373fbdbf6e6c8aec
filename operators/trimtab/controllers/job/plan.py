"""Decides a Job's writes, and their order."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from trimtab.controllers.job.backoff import Streak
from trimtab.controllers.job.ledger import settle
from trimtab.controllers.job.pods import TRACKING, is_tracked
from trimtab.controllers.job.staffing import MOST_PER_TURN, missing, surplus
from trimtab.controllers.job.status import report
from trimtab.controllers.job.tally import take_tally
from trimtab.controllers.job.verdict import judge, until_deadline
from trimtab.model.actions import (
    Action,
    Batch,
    Create,
    Delete,
    Patch,
    Plan,
    Write,
    remove_finalizer,
)
from trimtab.model.jobs import Job
from trimtab.model.kinds import JOB, POD
from trimtab.model.objects import Json, Key, Object
from trimtab.model.pods import Pod
from trimtab.model.view import Index, Reader
from trimtab.shared.announcements import announce_pod
from trimtab.shared.claims import claim

_OURS = (None, "kubernetes.io/job-controller")


def trackers(pod: Pod) -> list[Key]:
    """The key that answers for a pod's finalizer. That of a pod with no controller has no name."""
    if not is_tracked(pod):
        return []
    if (owner := pod.controller) is None:
        return [Key(pod.metadata.namespace, "")]
    is_job = (owner.api_version, owner.kind) == (JOB.api_version, JOB.name)
    return [Key(pod.metadata.namespace, owner.name)] if is_job else []


BY_TRACKER = Index[Pod]("tracker", trackers)


@dataclass(frozen=True)
class View:
    jobs: Reader[Job]
    pods: Reader[Pod]
    namespaces: Reader[Object]


def unknown_owners(view: View, key: Key) -> set[str]:
    """The UIDs of the Jobs of this name that pods wait for and the cache does not hold."""
    owners = {pod.controller.uid for pod in view.pods.find(BY_TRACKER, key) if pod.controller}
    return owners - {job.uid} if (job := view.jobs.get(key)) else owners


def plan(view: View, key: Key, now: datetime, streak: Streak, gone: Collection[str]) -> Plan:
    """`gone` has the UIDs of Jobs that the server has said are no more."""
    job, over = view.jobs.get(key), set(gone)
    running = Plan()
    if job is not None and job.spec.managed_by in _OURS:
        if job.ending:
            over.add(job.uid)
        else:
            running = _run(view, job, streak, now)
    strays = [
        pod
        for pod in view.pods.find(BY_TRACKER, key)
        if pod.controller is None or pod.controller.uid in over
    ]
    return replace(running, actions=[*_release(strays[:MOST_PER_TURN]), *running.actions])


def _run(view: View, job: Job, streak: Streak, now: datetime) -> Plan:
    claimed = claim(JOB, job, job.selector, POD, view.pods)
    if claimed.actions:
        return Plan([_tracking_the_adopted(action) for action in claimed.actions])
    tally = take_tally(job, claimed.objects)
    verdict = judge(job, tally, now)
    # A namespace deletes its Jobs only after its pods, and lets no replacement be created.
    namespace = view.namespaces.get(Key("", job.metadata.namespace))
    going = job.terminating or (namespace is not None and namespace.terminating)
    ledger = settle(job, tally, verdict, going)
    # An action, not `Plan.status`: no finalizer may go before the status has been written, and no
    # Job may end while the cache lacks a pod that was just created.
    actions = report(job, tally, ledger, verdict, now)
    if verdict:
        released = {pod.uid for pod in ledger.released}
        doomed = [pod for pod in tally.active if pod.uid in released or not is_tracked(pod)]
        return Plan([*actions, *_release(ledger.released), *_delete(job, doomed[:MOST_PER_TURN])])
    timers = [until_deadline(job, now)]
    if going:
        actions += _release(ledger.released)
    elif doomed := surplus(job, tally)[:MOST_PER_TURN]:
        # With the finalizer they would count as failures.
        actions += _release([*ledger.released, *filter(is_tracked, doomed)])
        actions += _delete(job, doomed)
    else:
        new, delay = missing(job, tally, streak, now)
        timers.append(delay)
        # A pod whose deletion failed may be wanted again, and its end must then be counted.
        reprieved = [pod for pod in tally.active if not is_tracked(pod)][:MOST_PER_TURN]
        actions += _release(ledger.released)
        actions += _batch(_tracking(Patch(POD, pod, {"metadata": {}})) for pod in reprieved)
        actions += _create(job, new)
    return Plan(actions, wake_after=min(filter(None, timers), default=None))


def _tracking_the_adopted(action: Action) -> Action:
    if not isinstance(action, Batch):
        return action
    return Batch(
        [
            _tracking(write) if isinstance(write, Patch) and not write.old.controller else write
            for write in action.writes
        ]
    )


def _tracking(patch: Patch) -> Patch:
    finalizers = list(dict.fromkeys([*patch.old.metadata.finalizers, TRACKING]))
    return replace(patch, patch={"metadata": patch.patch["metadata"] | {"finalizers": finalizers}})


def _release(pods: Iterable[Object]) -> list[Action]:
    return _batch(remove_finalizer(POD, pod, TRACKING) for pod in pods)


def _create(job: Job, pods: Sequence[Json]) -> list[Action]:
    announce = announce_pod(JOB, job, "Create")
    return _batch((Create(POD, pod, announce) for pod in pods), slow_start=True)


def _delete(job: Job, pods: Sequence[Pod]) -> list[Action]:
    announce = announce_pod(JOB, job, "Delete")
    return _batch(Delete(POD, pod, announce=announce) for pod in pods)


def _batch(writes: Iterable[Write], slow_start: bool = False) -> list[Action]:
    return [Batch(listed, slow_start)] if (listed := list(writes)) else []
