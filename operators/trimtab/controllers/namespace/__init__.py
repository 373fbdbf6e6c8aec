"""Deletes all that a terminating namespace holds, and then lets it go."""

from typing import Any

import kopf

from trimtab.controllers.namespace.cleaner import Cleaner
from trimtab.model.kinds import NAMESPACE
from trimtab.model.namespaces import NAMESPACES
from trimtab.model.objects import Key
from trimtab.model.permissions import allow, allow_everywhere
from trimtab.runtime.controller import Controller, Shell, Wiring
from trimtab.runtime.host import host


@kopf.on.event(**host.subject(NAMESPACES))
async def namespace_changed(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(NAMESPACES, event)


def wire(wiring: Wiring[Key]) -> Shell[Key]:
    return Shell(Cleaner(wiring).reconcile)


host.add(
    Controller(
        name="namespace",
        wire=wire,
        permissions=[
            allow(NAMESPACE, "get"),
            allow(NAMESPACE, "update", subresource="status"),
            allow(NAMESPACE, "update", subresource="finalize"),
            allow_everywhere("list", "watch", "delete", "deletecollection"),
        ],
        workers=lambda options: options.concurrent_namespace_syncs,
    )
)
