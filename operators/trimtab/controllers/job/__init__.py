"""Runs each Job's pods until it has succeeded or failed."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Any

import kopf

from trimtab.controllers.job.backoff import Streak
from trimtab.controllers.job.plan import BY_TRACKER, View, plan, trackers, unknown_owners
from trimtab.model.actions import Plan
from trimtab.model.jobs import JOBS, Job
from trimtab.model.kinds import JOB, NAMESPACE, POD
from trimtab.model.namespaces import NAMESPACES
from trimtab.model.objects import Key, Object
from trimtab.model.permissions import POST_EVENTS, allow
from trimtab.model.pods import PODS, Pod
from trimtab.model.view import BY_LABEL, BY_OWNER, BY_SELECTOR, Source
from trimtab.runtime.controller import Controller, Shell, Wiring
from trimtab.runtime.executor import Turn
from trimtab.runtime.host import host
from trimtab.shared.claims import owners_touched
from trimtab.shared.quotas import WATCH_QUOTAS, retry_when_quotas_change

# A turn looks at all of a Job's pods, so a large Job lets changes gather for a while.
_LARGE = 100
_GATHER_FOR = 1.0


@kopf.on.event(**host.subject(JOBS))
async def job_changed(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(JOBS, event)


def wire(wiring: Wiring[Key]) -> Shell[Key]:
    view = View(
        wiring.read(JOBS, BY_SELECTOR, BY_LABEL),
        wiring.read(PODS, BY_OWNER, BY_LABEL, BY_TRACKER),
        wiring.read(NAMESPACES),
    )
    streaks: dict[str, Streak] = {}

    def gather(key: Key) -> None:
        job = view.jobs.get(key)
        large = job is not None and view.pods.count(BY_OWNER, job.uid) > _LARGE
        wiring.queue.add_after(key, _GATHER_FOR if large else 0)

    def on_job(old: Job | None, new: Job | None) -> Iterator[Key]:
        if old and (new is None or new.ending):
            streaks.pop(old.uid, None)
        if old and new and old.metadata.generation == new.metadata.generation:
            gather(new.key)
        else:
            yield from (job.key for job in (old, new) if job)

    def on_pod(old: Pod | None, new: Pod | None) -> list[Key]:
        for key in {*owners_touched(JOB, view.jobs, old, new), *(trackers(new) if new else ())}:
            gather(key)
        return []

    wiring.on_change(JOBS, on_job)
    wiring.on_change(PODS, on_pod)
    wiring.on_change(NAMESPACES, partial(_losing_their_namespace, view))
    wiring.on_resync(lambda: [job.key for job in view.jobs])
    retry_when_quotas_change(wiring)
    return Shell(partial(_reconcile, wiring, view, streaks))


def _losing_their_namespace(view: View, old: Object | None, new: Object | None) -> list[Key]:
    if new is None or not new.terminating or (old and old.terminating):
        return []
    return [job.key for job in view.jobs.find(BY_LABEL, new.metadata.name)]


async def _reconcile(
    wiring: Wiring[Key], view: View, streaks: dict[str, Streak], key: Key, _turn: Turn
) -> Plan:
    gone = unknown_owners(view, key)
    # The pods of a Job that another controller manages can reach the cache before their Job.
    if gone and (live := await wiring.live.get(Source(JOB, Object), key)):
        gone.discard(live.uid)
    streak = Streak()
    if (job := view.jobs.get(key)) and not job.ending:
        found = view.pods.find(BY_TRACKER, key)
        own = [pod for pod in found if pod.controller and pod.controller.uid == job.uid]
        streak = streaks[job.uid] = streaks.get(job.uid, streak).after(job, own)
    return plan(view, key, datetime.now(UTC), streak, gone)


host.add(
    Controller(
        name="job",
        wire=wire,
        permissions=[
            allow(JOB, "get", "list", "watch"),
            allow(JOB, "update", subresource="status"),
            allow(JOB, "update", subresource="finalizers"),
            allow(POD, "list", "watch", "create", "patch", "delete"),
            allow(NAMESPACE, "list", "watch"),
            POST_EVENTS,
            WATCH_QUOTAS,
        ],
        workers=lambda options: options.concurrent_job_syncs,
    )
)
