"""Deletes the requests that are finished, or that nobody has answered."""

from functools import partial
from typing import Any

import kopf

from trimtab.controllers.certificatesigningrequest_cleaner.plan import plan
from trimtab.model.certificate_requests import CERTIFICATE_REQUESTS
from trimtab.model.kinds import CERTIFICATE_REQUEST
from trimtab.model.objects import Key
from trimtab.model.permissions import allow
from trimtab.runtime.controller import Controller, Planner, Wiring
from trimtab.runtime.host import host


@kopf.on.event(**host.subject(CERTIFICATE_REQUESTS))
async def request_may_expire(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(CERTIFICATE_REQUESTS, event)


def wire(wiring: Wiring[Key]) -> Planner[Key]:
    return partial(plan, wiring.subject(CERTIFICATE_REQUESTS))


host.add(
    Controller(
        name="certificatesigningrequest-cleaner",
        wire=wire,
        permissions=[allow(CERTIFICATE_REQUEST, "list", "watch", "delete")],
    )
)
