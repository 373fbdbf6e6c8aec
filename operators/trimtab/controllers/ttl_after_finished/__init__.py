"""Deletes finished Jobs when their `ttlSecondsAfterFinished` has passed."""

from functools import partial
from typing import Any

import kopf

from trimtab.controllers.ttl_after_finished.plan import plan
from trimtab.model.jobs import JOBS
from trimtab.model.kinds import JOB
from trimtab.model.objects import Key
from trimtab.model.permissions import allow
from trimtab.runtime.controller import Controller, Planner, Wiring
from trimtab.runtime.host import host


@kopf.on.event(**host.subject(JOBS))
async def job_may_expire(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(JOBS, event)


def wire(wiring: Wiring[Key]) -> Planner[Key]:
    return partial(plan, wiring.subject(JOBS))


host.add(
    Controller(
        name="ttl-after-finished",
        wire=wire,
        permissions=[allow(JOB, "list", "watch", "delete")],
        workers=lambda options: options.concurrent_ttl_after_finished_syncs,
    )
)
