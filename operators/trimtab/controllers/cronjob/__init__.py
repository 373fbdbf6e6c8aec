"""Starts each CronJob's Jobs on its schedule, and prunes the finished ones."""

import os
from datetime import UTC, datetime, tzinfo
from functools import partial
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import kopf

from trimtab.controllers.cronjob.plan import View, plan
from trimtab.controllers.cronjob.runs import job_key
from trimtab.controllers.cronjob.timing import timing_of
from trimtab.model.actions import Plan
from trimtab.model.jobs import CRON_JOBS, JOBS, CronJob, Job
from trimtab.model.kinds import CRON_JOB, JOB
from trimtab.model.objects import Key, Object
from trimtab.model.permissions import POST_EVENTS, allow
from trimtab.model.view import BY_OWNER, Source
from trimtab.runtime.controller import Controller, Shell, Wiring
from trimtab.runtime.executor import Turn
from trimtab.runtime.host import host
from trimtab.shared.quotas import WATCH_QUOTAS, retry_when_quotas_change
from trimtab.shared.schedules import find_zone


@kopf.on.event(**host.subject(CRON_JOBS))
async def cron_job_changed(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(CRON_JOBS, event)


def wire(wiring: Wiring[Key]) -> Shell[Key]:
    view = View(wiring.read(CRON_JOBS), wiring.read(JOBS, BY_OWNER), _local_zone())

    def on_cron(old: CronJob | None, new: CronJob | None) -> list[Key]:
        # As in stock, the edit of a schedule does not itself start a run that is overdue by it.
        if old and new and _is_rescheduling(old, new):
            timing = timing_of(new, view.local_zone, datetime.now(UTC))
            wiring.queue.add_after(new.key, timing.wake_after or 0)
            return []
        return [cron.key for cron in (old, new) if cron]

    wiring.on_change(CRON_JOBS, on_cron)
    wiring.on_resync(lambda: [cron.key for cron in view.crons])
    wiring.on_change(JOBS, _owners)
    retry_when_quotas_change(wiring)
    return Shell(partial(_reconcile, wiring, view))


def _is_rescheduling(old: CronJob, new: CronJob) -> bool:
    """After a gap in the watch one change may stand for several edits, and the others count."""
    moved = (old.spec.schedule, old.spec.time_zone) != (new.spec.schedule, new.spec.time_zone)
    return moved and new.metadata.generation == old.metadata.generation + 1


def _owners(old: Job | None, new: Job | None) -> list[Key]:
    return [
        Key(job.metadata.namespace, job.controller.name)
        for job in (old, new)
        if job and job.controller and job.controller.kind == CRON_JOB.name
    ]


async def _reconcile(wiring: Wiring[Key], view: View, key: Key, turn: Turn) -> Plan:
    decided = plan(view, key, datetime.now(UTC))
    if isinstance(decided, Plan):
        return decided
    await turn.carry_out(Plan(decided.actions))
    job = await wiring.live.get(Source(JOB, Object), job_key(decided.cron, decided.time))
    return decided.record(job)


def _local_zone() -> tzinfo:
    """As in stock, a CronJob that names no zone follows the manager's."""
    name = os.environ.get("TZ", "/etc/localtime").removeprefix(":")
    try:
        if not name.startswith("/"):
            return find_zone(name)
        with Path(name).open("rb") as file:
            return ZoneInfo.from_file(file)
    except (OSError, ValueError):
        return UTC


host.add(
    Controller(
        name="cronjob",
        wire=wire,
        permissions=[
            allow(CRON_JOB, "list", "watch"),
            allow(CRON_JOB, "update", subresource="status"),
            allow(CRON_JOB, "update", subresource="finalizers"),
            allow(JOB, "get", "list", "watch", "create", "delete"),
            POST_EVENTS,
            WATCH_QUOTAS,
        ],
        workers=lambda options: options.concurrent_cron_job_syncs,
    )
)
