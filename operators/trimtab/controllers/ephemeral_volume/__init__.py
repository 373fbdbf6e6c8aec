"""Creates the claims of pods' generic ephemeral volumes."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import kopf

from trimtab.controllers.ephemeral_volume.plan import TEMPLATES, has_ephemeral, lacks_claim, plan
from trimtab.model.actions import Plan
from trimtab.model.kinds import POD, VOLUME_CLAIM
from trimtab.model.objects import Key
from trimtab.model.permissions import POST_EVENTS, allow
from trimtab.model.pods import PODS, Pod
from trimtab.model.view import Reader
from trimtab.model.volumes import PODS_BY_CLAIM, VOLUME_CLAIMS, Claim
from trimtab.runtime.controller import Controller, Shell, Wiring
from trimtab.runtime.executor import Turn
from trimtab.runtime.host import host
from trimtab.runtime.live import LiveReader
from trimtab.shared.quotas import WATCH_QUOTAS, retry_when_quotas_change


@kopf.on.event(**host.subject(VOLUME_CLAIMS))
async def claim_may_be_ephemeral(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(VOLUME_CLAIMS, event)


def wire(wiring: Wiring[Key]) -> Shell[Key]:
    pods, claims = wiring.read(PODS, PODS_BY_CLAIM), wiring.read(VOLUME_CLAIMS)
    wiring.on_change(PODS, _arrived)
    wiring.on_change(VOLUME_CLAIMS, partial(_wanting, pods), at_start=False)
    retry_when_quotas_change(wiring)
    return Shell(partial(_reconcile, wiring.live, pods, claims))


def _arrived(old: Pod | None, new: Pod | None) -> Sequence[Key]:
    """A pod's volumes never change."""
    return (new.key,) if old is None and new is not None and has_ephemeral(new) else ()


def _wanting(pods: Reader[Pod], old: Claim | None, new: Claim | None) -> list[Key]:
    if old is None or (new is not None and new.controller == old.controller):
        return []
    return [pod.key for pod in pods.find(PODS_BY_CLAIM, old.key) if has_ephemeral(pod)]


async def _reconcile(
    live: LiveReader, pods: Reader[Pod], claims: Reader[Claim], key: Key, _turn: Turn
) -> Plan:
    if (pod := pods.get(key)) is None or pod.terminating:
        return Plan()
    # The cache holds no templates. Asking also shows whether the pod still wants a claim.
    templates = await live.get(TEMPLATES, key) if lacks_claim(pod, claims) else None
    return plan(pod, templates, claims)


host.add(
    Controller(
        name="ephemeral-volume",
        wire=wire,
        permissions=[
            allow(POD, "get", "list", "watch"),
            allow(POD, "update", subresource="finalizers"),
            allow(VOLUME_CLAIM, "list", "watch", "create"),
            POST_EVENTS,
            WATCH_QUOTAS,
        ],
        workers=lambda options: options.concurrent_ephemeralvolume_syncs,
    )
)
