"""Runs each DaemonSet's pod on every node that suits it, and rolls its template out."""

from datetime import UTC, datetime
from functools import partial
from typing import Any

import kopf

from trimtab.controllers.daemonset.backoff import Backoff
from trimtab.controllers.daemonset.placement import concerned_by_node, node_of
from trimtab.controllers.daemonset.plan import View, plan
from trimtab.model.daemonsets import DAEMON_SETS
from trimtab.model.kinds import DAEMON_SET, NODE
from trimtab.model.nodes import NODES
from trimtab.model.objects import Key
from trimtab.model.permissions import allow
from trimtab.model.pods import PODS, Pod
from trimtab.model.view import BY_SELECTOR
from trimtab.runtime.controller import Controller, Planner, Wiring
from trimtab.runtime.host import host
from trimtab.shared.revisions.wiring import owner_permissions, wire_dependents


@kopf.on.event(**host.subject(DAEMON_SETS))
async def daemon_set_changed(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(DAEMON_SETS, event)


def wire(wiring: Wiring[Key]) -> Planner[Key]:
    sets = wiring.subject(DAEMON_SETS, BY_SELECTOR)
    pods, revisions = wire_dependents(wiring, DAEMON_SET, sets)
    view = View(DAEMON_SET, sets, pods, revisions, wiring.read(NODES), Backoff())
    wiring.on_change(PODS, partial(_note_failure, view), at_start=False)
    wiring.on_change(NODES, partial(concerned_by_node, sets))
    return partial(plan, view)


def _note_failure(view: View, old: Pod | None, new: Pod | None) -> list[Key]:
    """Counts a failed pod as its deletion shows. So the plan only reads, and a standby learns."""
    if old is None or old.status.phase != "Failed" or old.terminating:
        return []
    if (new is None or new.terminating) and (reference := old.controller) is not None:
        owner = view.sets.get(Key(old.metadata.namespace, reference.name))
        if owner is not None and owner.uid == reference.uid:
            view.backoff.note(owner, node_of(old), datetime.now(UTC))
    return []


host.add(
    Controller(
        name="daemonset",
        wire=wire,
        permissions=[*owner_permissions(DAEMON_SET), allow(NODE, "list", "watch")],
        workers=lambda options: options.concurrent_daemonset_syncs,
    )
)
