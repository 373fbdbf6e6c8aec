"""Keeps the status of each PodDisruptionBudget, by which the server grants or refuses evictions."""

from typing import Any

import kopf

from trimtab.controllers.disruption.keeper import WORKLOADS, Keeper, Work
from trimtab.model.budgets import BUDGETS
from trimtab.model.kinds import API_SERVICE, DISRUPTION_BUDGET, POD
from trimtab.model.permissions import POST_EVENTS, Permission, allow
from trimtab.runtime.controller import Controller, Shell, Wiring
from trimtab.runtime.host import host


@kopf.on.event(**host.subject(BUDGETS))
async def budget_changed(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(BUDGETS, event)


def wire(wiring: Wiring[Work]) -> Shell[Work]:
    return Shell(Keeper(wiring).reconcile)


host.add(
    Controller(
        name="disruption",
        wire=wire,
        permissions=[
            allow(DISRUPTION_BUDGET, "list", "watch"),
            allow(DISRUPTION_BUDGET, "update", subresource="status"),
            allow(POD, "list", "watch"),
            allow(POD, "patch", subresource="status"),
            *(allow(source.kind, "list", "watch") for source in WORKLOADS),
            Permission("*", "*/scale", ("get",)),
            allow(API_SERVICE, "list", "watch"),
            POST_EVENTS,
        ],
        workers=lambda _: 4,
    )
)
