"""Keeps a deleted volume until it is no longer bound."""

from functools import partial
from typing import Any

import kopf

from trimtab.controllers.persistentvolume_protection.plan import plan
from trimtab.model.kinds import VOLUME
from trimtab.model.objects import Key
from trimtab.model.permissions import allow
from trimtab.model.volumes import VOLUMES
from trimtab.runtime.controller import Controller, Planner, Wiring
from trimtab.runtime.host import host


@kopf.on.event(**host.subject(VOLUMES))
async def volume_needs_protection(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(VOLUMES, event)


def wire(wiring: Wiring[Key]) -> Planner[Key]:
    return partial(plan, wiring.subject(VOLUMES))


host.add(
    Controller(
        name="persistentvolume-protection",
        wire=wire,
        permissions=[allow(VOLUME, "list", "watch", "update")],
    )
)
