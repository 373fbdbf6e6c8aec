"""Approves a kubelet's request for a client certificate, if its author has the right to one."""

import logging
from datetime import UTC, datetime
from typing import Any

import kopf
import msgspec

from trimtab.controllers.certificatesigningrequest_approving import plan
from trimtab.model.actions import Plan
from trimtab.model.certificate_requests import CERTIFICATE_REQUESTS
from trimtab.model.kinds import ACCESS_REVIEW, CERTIFICATE_REQUEST
from trimtab.model.objects import Key
from trimtab.model.permissions import allow
from trimtab.model.signers import KUBELET_CLIENT, SIGNER
from trimtab.runtime.controller import Controller, Shell, Wiring
from trimtab.runtime.executor import Turn
from trimtab.runtime.host import host
from trimtab.runtime.logs import log_about


@kopf.on.event(**host.subject(CERTIFICATE_REQUESTS))
async def request_may_need_approval(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(CERTIFICATE_REQUESTS, event)


def wire(wiring: Wiring[Key]) -> Shell[Key]:
    requests = wiring.subject(CERTIFICATE_REQUESTS)

    async def review(key: Key, _turn: Turn) -> Plan:
        request = requests.get(key)
        if request is None or not (rights := plan.sufficient_rights(request)):
            return Plan()
        for right in rights:
            question = plan.access_review(request, right)
            answer = await wiring.client.write("POST", ACCESS_REVIEW.path(), question)
            if msgspec.json.decode(answer)["status"]["allowed"] is True:
                return plan.approve(request, right, datetime.now(UTC))
        lacked = " or ".join(f"{CERTIFICATE_REQUEST.plural}/{right}" for right in rights)
        why = f"left pending: {request.spec.username} may not create {lacked}"
        log_about(logging.INFO, wiring.name, key, why)
        return plan.ask_again(request, datetime.now(UTC))

    return Shell(review)


host.add(
    Controller(
        name="certificatesigningrequest-approving",
        wire=wire,
        permissions=[
            allow(CERTIFICATE_REQUEST, "list", "watch"),
            allow(CERTIFICATE_REQUEST, "update", subresource="approval"),
            allow(SIGNER, "approve", names=[KUBELET_CLIENT]),
            allow(ACCESS_REVIEW, "create"),
        ],
        workers=lambda _: 5,
    )
)
