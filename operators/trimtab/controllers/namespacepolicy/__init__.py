"""Reports the namespaces that have outlived a NamespacePolicy's time to live, or deletes them."""

from typing import Any

import kopf

from trimtab.controllers.namespacepolicy.enforcer import Enforcer
from trimtab.model.kinds import NAMESPACE, NAMESPACE_POLICY
from trimtab.model.namespace_policies import NAMESPACE_POLICIES
from trimtab.model.objects import Key
from trimtab.model.permissions import POST_EVENTS, allow
from trimtab.runtime.controller import Controller, Shell, Wiring
from trimtab.runtime.host import host


@kopf.on.event(**host.subject(NAMESPACE_POLICIES))
async def namespace_policy_changed(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(NAMESPACE_POLICIES, event)


def wire(wiring: Wiring[Key]) -> Shell[Key]:
    return Shell(Enforcer(wiring).reconcile)


host.add(
    Controller(
        name="namespacepolicy",
        wire=wire,
        permissions=[
            allow(NAMESPACE_POLICY, "list", "watch"),
            allow(NAMESPACE_POLICY, "update", subresource="status"),
            allow(NAMESPACE, "list", "watch", "delete"),
            POST_EVENTS,
        ],
    )
)
