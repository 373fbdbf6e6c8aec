"""Tells each node, by an annotation, for how long its kubelet may cache objects."""

from typing import Any

import kopf

from trimtab.controllers.ttl.plan import Annotator
from trimtab.model.kinds import NODE
from trimtab.model.nodes import NODES
from trimtab.model.objects import Key
from trimtab.model.permissions import allow
from trimtab.runtime.controller import Controller, Planner, Wiring
from trimtab.runtime.host import host


@kopf.on.event(**host.subject(NODES))
async def node_needs_ttl(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(NODES, event)


def wire(wiring: Wiring[Key]) -> Planner[Key]:
    annotator = Annotator(wiring.read(NODES))
    wiring.on_change(NODES, annotator.follow)
    return annotator.plan


host.add(
    Controller(
        name="ttl",
        wire=wire,
        permissions=[allow(NODE, "list", "watch", "patch")],
        workers=lambda _: 5,
    )
)
