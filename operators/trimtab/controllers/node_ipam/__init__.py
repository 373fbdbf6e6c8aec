"""Gives each node a range of addresses for its pods, with `--allocate-node-cidrs`.

It has no Kopf handler, which would watch the nodes even without that flag.
"""

from trimtab.controllers.node_ipam.plan import Allocator
from trimtab.controllers.node_ipam.pool import Pool
from trimtab.model.kinds import NODE
from trimtab.model.nodes import NODES
from trimtab.model.objects import Key
from trimtab.model.permissions import POST_EVENTS, allow
from trimtab.runtime.controller import Controller, Planner, Wiring
from trimtab.runtime.host import host


def wire(wiring: Wiring[Key]) -> Planner[Key]:
    options = wiring.options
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
        off_because=lambda options: (
            "" if options.allocate_node_cidrs else "there is no --allocate-node-cidrs"
        ),
    )
)
