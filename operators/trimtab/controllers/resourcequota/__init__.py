"""Keeps the usage in each ResourceQuota's status, by which the server admits or refuses objects."""

from typing import Any

import kopf

from trimtab.controllers.resourcequota.keeper import Keeper
from trimtab.model.kinds import RESOURCE_QUOTA
from trimtab.model.objects import Key
from trimtab.model.permissions import allow, allow_everywhere
from trimtab.model.quotas import QUOTAS
from trimtab.runtime.controller import Controller, Planner, Wiring
from trimtab.runtime.host import host


@kopf.on.event(**host.subject(QUOTAS))
async def quota_changed(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(QUOTAS, event)


def wire(wiring: Wiring[Key]) -> Planner[Key]:
    return Keeper(wiring).plan


host.add(
    Controller(
        name="resourcequota",
        wire=wire,
        permissions=[
            allow_everywhere("list", "watch"),
            allow(RESOURCE_QUOTA, "update", subresource="status"),
        ],
        workers=lambda options: options.concurrent_resource_quota_syncs,
    )
)
