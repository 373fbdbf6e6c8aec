"""Keeps each StatefulSet's numbered pods and their claims, and rolls its template out."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import kopf

from trimtab.controllers.statefulset.members import BY_CLAIM_STEM, split_name
from trimtab.controllers.statefulset.plan import View, plan
from trimtab.model.kinds import POD, STATEFUL_SET, VOLUME_CLAIM
from trimtab.model.objects import Key, Object
from trimtab.model.permissions import allow
from trimtab.model.pods import PODS
from trimtab.model.statefulsets import STATEFUL_SETS
from trimtab.model.view import BY_SELECTOR
from trimtab.model.volumes import VOLUME_CLAIMS
from trimtab.runtime.controller import Controller, Planner, Wiring
from trimtab.runtime.host import host
from trimtab.shared.revisions.wiring import owner_permissions, wire_dependents


@kopf.on.event(**host.subject(STATEFUL_SETS))
async def stateful_set_changed(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(STATEFUL_SETS, event)


def wire(wiring: Wiring[Key]) -> Planner[Key]:
    sets = wiring.subject(STATEFUL_SETS, BY_SELECTOR, BY_CLAIM_STEM)
    pods, revisions = wire_dependents(wiring, STATEFUL_SET, sets)
    view = View(STATEFUL_SET, sets, pods, revisions, wiring.read(VOLUME_CLAIMS))
    wiring.on_change(PODS, partial(_waiting_for_name, view), at_start=False)
    wiring.on_change(VOLUME_CLAIMS, partial(_using_claim, view))
    return partial(plan, view)


def _waiting_for_name(view: View, old: Object | None, new: Object | None) -> Iterator[Key]:
    """A stranger's pod may have held the name of a member."""
    if old and not new and (parts := split_name(old.metadata.name)):
        key = Key(old.metadata.namespace, parts[0])
        if view.sets.get(key) is not None:
            yield key


def _using_claim(view: View, old: Object | None, new: Object | None) -> Iterator[Key]:
    if (claim := new or old) and (parts := split_name(claim.metadata.name)):
        for owner in view.sets.find(BY_CLAIM_STEM, Key(claim.metadata.namespace, parts[0])):
            yield owner.key


host.add(
    Controller(
        name="statefulset",
        wire=wire,
        permissions=[
            *owner_permissions(STATEFUL_SET),
            # It deletes no claim. Where the server guards owner references, only those who may
            # delete a claim and finalize a pod can make the one the dependent of the other.
            allow(VOLUME_CLAIM, "list", "watch", "create", "update", "delete"),
            allow(POD, "update", subresource="finalizers"),
        ],
        workers=lambda options: options.concurrent_statefulset_syncs,
    )
)
