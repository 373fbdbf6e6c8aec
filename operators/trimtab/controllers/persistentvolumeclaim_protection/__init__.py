"""Keeps a deleted claim until no pod uses it.

A key is a namespace, so that claims that go together share one live list of its pods.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import kopf

from trimtab.controllers.persistentvolumeclaim_protection import plan
from trimtab.model.actions import Plan
from trimtab.model.kinds import POD, VOLUME_CLAIM
from trimtab.model.permissions import allow
from trimtab.model.pods import PODS, Pod
from trimtab.model.view import Reader
from trimtab.model.volumes import PODS_BY_CLAIM, VOLUME_CLAIMS, Claim
from trimtab.runtime.controller import Controller, Shell, Wiring
from trimtab.runtime.executor import Turn, Unfinished
from trimtab.runtime.host import host
from trimtab.runtime.live import LiveReader

# Stock has no flag for it.
_WORKERS = 4


@kopf.on.event(**host.subject(VOLUME_CLAIMS))
async def claim_needs_protection(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(VOLUME_CLAIMS, event)


def wire(wiring: Wiring[str]) -> Shell[str]:
    claims = wiring.read(VOLUME_CLAIMS, plan.DUE_BY_NAMESPACE)
    pods = wiring.read(PODS, PODS_BY_CLAIM)
    wiring.on_change(VOLUME_CLAIMS, lambda _, new: plan.namespace_if_due(new) if new else ())
    wiring.on_change(PODS, partial(plan.freed_by, claims), at_start=False)
    wiring.on_resync(lambda: {name for claim in claims for name in plan.namespace_if_due(claim)})
    return Shell(partial(_reconcile, wiring.live, claims, pods))


async def _reconcile(
    live: LiveReader, claims: Reader[Claim], pods: Reader[Pod], namespace: str, _turn: Turn
) -> Plan:
    # Chosen before the list, which therefore has every pod that began before their deletion.
    due = claims.find(plan.DUE_BY_NAMESPACE, namespace)
    unused = plan.seemingly_unused(due, pods)
    if not unused:
        return plan.plan(due, (), ())
    scheduled = await live.list(
        replace(PODS, namespace=namespace, field_selector="spec.nodeName!=")
    )
    if scheduled.malformed:
        raise Unfinished(f"cannot tell which claims the pod {scheduled.malformed[0]} uses")
    return plan.plan(due, unused, scheduled.objects)


host.add(
    Controller(
        name="persistentvolumeclaim-protection",
        wire=wire,
        permissions=[allow(VOLUME_CLAIM, "list", "watch", "update"), allow(POD, "list", "watch")],
        workers=lambda _: _WORKERS,
    )
)
