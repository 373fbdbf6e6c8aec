"""Serves FinalizerPolicies: runs a Job before an object goes, and finds abandoned finalizers."""

from typing import Any

import kopf

from trimtab.controllers.finalizerpolicy.keeper import Keeper
from trimtab.controllers.finalizerpolicy.watches import Work
from trimtab.model.finalizer_policies import POLICIES
from trimtab.model.kinds import API_SERVICE, CRD, FINALIZER_POLICY
from trimtab.model.permissions import POST_EVENTS, allow
from trimtab.runtime.controller import Controller, Shell, Wiring
from trimtab.runtime.host import host


@kopf.on.event(**host.subject(POLICIES))
async def finalizer_policy_changed(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(POLICIES, event)


def wire(wiring: Wiring[Work]) -> Shell[Work]:
    return Shell(Keeper(wiring).reconcile)


host.add(
    Controller(
        name="finalizerpolicy",
        wire=wire,
        # Rights on the kinds that policies name, and on Jobs, are the installation's to give.
        permissions=[
            allow(FINALIZER_POLICY, "get", "list", "watch", "patch"),
            allow(FINALIZER_POLICY, "update", subresource="status"),
            allow(CRD, "list", "watch"),
            allow(API_SERVICE, "list", "watch"),
            POST_EVENTS,
        ],
        workers=lambda _: 8,
    )
)
