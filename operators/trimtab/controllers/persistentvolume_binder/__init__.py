"""Binds claims to volumes, asks provisioners for new ones, and releases those of deleted claims."""

from functools import partial
from typing import Any

import kopf

from trimtab.controllers.persistentvolume_binder import touches
from trimtab.controllers.persistentvolume_binder.plan import plan
from trimtab.controllers.persistentvolume_binder.view import (
    BY_CLAIM,
    BY_VOLUME,
    FREE_BY_CLASS,
    SEEKING_BY_CLASS,
    View,
)
from trimtab.model.kinds import POD, STORAGE_CLASS, VOLUME, VOLUME_CLAIM
from trimtab.model.objects import Key
from trimtab.model.permissions import POST_EVENTS, allow
from trimtab.model.pods import PODS
from trimtab.model.volumes import PODS_BY_CLAIM, STORAGE_CLASSES, VOLUME_CLAIMS, VOLUMES
from trimtab.runtime.controller import Controller, Planner, Wiring
from trimtab.runtime.host import host

# Stock has no flag for it.
_WORKERS = 4


@kopf.on.event(**host.subject(VOLUME_CLAIMS))
async def claim_may_bind(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(VOLUME_CLAIMS, event)


@kopf.on.event(**host.subject(VOLUMES))
async def volume_may_bind(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(VOLUMES, event)


def wire(wiring: Wiring[Key]) -> Planner[Key]:
    view = View(
        claims=wiring.subject(VOLUME_CLAIMS, BY_VOLUME, SEEKING_BY_CLASS),
        volumes=wiring.subject(VOLUMES, BY_CLAIM, FREE_BY_CLASS),
        classes=wiring.read(STORAGE_CLASSES),
        pods=wiring.read(PODS, PODS_BY_CLAIM),
        provisions=wiring.options.enable_dynamic_provisioning,
        period=wiring.options.pvclaimbinder_sync_period,
    )
    wiring.on_change(VOLUME_CLAIMS, partial(touches.of_claim, view), at_start=False)
    wiring.on_change(VOLUMES, partial(touches.of_volume, view), at_start=False)
    wiring.on_change(STORAGE_CLASSES, partial(touches.of_class, view), at_start=False)
    return partial(plan, view)


host.add(
    Controller(
        name="persistentvolume-binder",
        wire=wire,
        permissions=[
            allow(VOLUME, "get", "list", "watch", "update"),
            allow(VOLUME, "update", subresource="status"),
            allow(VOLUME_CLAIM, "get", "list", "watch", "update"),
            allow(VOLUME_CLAIM, "update", subresource="status"),
            allow(STORAGE_CLASS, "list", "watch"),
            allow(POD, "list", "watch"),
            POST_EVENTS,
        ],
        workers=lambda _: _WORKERS,
    )
)
