"""Gives each node a range of addresses for its pods, with `--allocate-node-cidrs`."""

from typing import Any

import kopf

from trimtab.controllers.node_ipam.plan import Allocator
from trimtab.controllers.node_ipam.pool import Pool
from trimtab.model.actions import Plan
from trimtab.model.kinds import NODE
from trimtab.model.nodes import NODES
from trimtab.model.objects import Key
from trimtab.model.permissions import POST_EVENTS, allow
from trimtab.runtime.controller import Controller, Planner, Wiring
from trimtab.runtime.host import host
from trimtab.runtime.logs import log


@kopf.on.event(**host.subject(NODES))
async def node_needs_range(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(NODES, event)


def wire(wiring: Wiring[Key]) -> Planner[Key]:
    options = wiring.options
    if not options.allocate_node_cidrs:
        log.info("node-ipam gives out no ranges without --allocate-node-cidrs")
        return lambda _key, _now: Plan()
    pools = [
        Pool(network, options.node_mask(network), options.service_cluster_ip_range)
        for network in options.cluster_cidr
    ]
    allocator = Allocator(wiring.read(NODES), pools)
    wiring.on_change(NODES, allocator.follow)
    return allocator.plan


host.add(
    Controller(
        name="node-ipam",
        wire=wire,
        permissions=[allow(NODE, "list", "watch", "patch"), POST_EVENTS],
        workers=lambda _: 5,
    )
)
