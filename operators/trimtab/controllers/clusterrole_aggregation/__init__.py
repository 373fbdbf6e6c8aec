"""Fills each ClusterRole that has an `aggregationRule` with the rules of those it selects."""

from functools import partial
from typing import Any

import kopf

from trimtab.controllers.clusterrole_aggregation.plan import (
    AGGREGATES,
    ClusterRole,
    aggregates_of,
    plan,
)
from trimtab.model.kinds import CLUSTER_ROLE
from trimtab.model.objects import Key
from trimtab.model.permissions import allow
from trimtab.model.view import BY_LABEL, Source
from trimtab.runtime.controller import Controller, Planner, Wiring
from trimtab.runtime.host import host

ROLES = Source(CLUSTER_ROLE, ClusterRole)


@kopf.on.event(**host.subject(ROLES))
async def role_may_be_aggregated(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(ROLES, event)


def wire(wiring: Wiring[Key]) -> Planner[Key]:
    roles = wiring.subject(ROLES, BY_LABEL, AGGREGATES)
    wiring.on_change(ROLES, partial(aggregates_of, roles), at_start=False)
    return partial(plan, roles)


host.add(
    Controller(
        name="clusterrole-aggregation",
        wire=wire,
        permissions=[allow(CLUSTER_ROLE, "list", "watch", "patch", "escalate")],
        workers=lambda _: 5,
    )
)
