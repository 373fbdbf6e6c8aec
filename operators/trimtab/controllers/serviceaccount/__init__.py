"""Keeps the ServiceAccount `default` in every namespace."""

from functools import partial
from typing import Any

import kopf

from trimtab.controllers.serviceaccount.plan import NAME, plan
from trimtab.model.kinds import NAMESPACE, SERVICE_ACCOUNT
from trimtab.model.namespaces import NAMESPACES, namespace_of
from trimtab.model.objects import Key, Object
from trimtab.model.permissions import allow
from trimtab.model.view import Source
from trimtab.runtime.controller import Controller, Planner, Wiring
from trimtab.runtime.host import host

ACCOUNTS = Source(SERVICE_ACCOUNT, Object, field_selector=f"metadata.name={NAME}")


@kopf.on.event(**host.subject(NAMESPACES))
async def namespace_needs_account(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(NAMESPACES, event)


def wire(wiring: Wiring[Key]) -> Planner[Key]:
    wiring.on_change(ACCOUNTS, namespace_of)
    return partial(plan, wiring.subject(NAMESPACES), wiring.read(ACCOUNTS))


host.add(
    Controller(
        name="serviceaccount",
        wire=wire,
        permissions=[
            allow(NAMESPACE, "list", "watch"),
            allow(SERVICE_ACCOUNT, "list", "watch", "create"),
        ],
        workers=lambda _: 5,
    )
)
