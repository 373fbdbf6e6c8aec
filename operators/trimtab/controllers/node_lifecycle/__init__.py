"""Notices nodes that have gone silent, and taints nodes as their conditions call for."""

import asyncio
import time
from typing import Any, NoReturn

import kopf

from trimtab.controllers.node_lifecycle.heartbeats import NODE_LEASES, Heartbeats
from trimtab.controllers.node_lifecycle.plan import Lifecycle
from trimtab.controllers.node_lifecycle.zones import BY_HEALTH, Limits
from trimtab.model.kinds import LEASE, NODE, POD
from trimtab.model.nodes import NODES
from trimtab.model.objects import Key
from trimtab.model.permissions import POST_EVENTS, allow
from trimtab.model.pods import BY_NODE, PODS
from trimtab.runtime.controller import Controller, Planner, Wiring
from trimtab.runtime.host import host


@kopf.on.event(**host.subject(NODES))
async def node_health_changed(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(NODES, event)


def wire(wiring: Wiring[Key]) -> Planner[Key]:
    options = wiring.options
    # The clock of the stores' lists. It stops while the machine sleeps, which is no one's silence.
    clock = time.monotonic
    heartbeats = Heartbeats(
        options.node_monitor_grace_period, options.node_startup_grace_period, clock
    )
    wiring.on_change(NODE_LEASES, heartbeats.follow_lease)
    lifecycle = Lifecycle(
        wiring.read(NODES, BY_HEALTH),
        wiring.read(PODS, BY_NODE),
        heartbeats,
        Limits(
            options.node_eviction_rate,
            options.secondary_node_eviction_rate,
            options.large_cluster_size_threshold,
            options.unhealthy_zone_threshold,
        ),
        options.node_monitor_period,
        clock,
        lambda: wiring.feeds_of(LEASE)[0].store.listed_at,
        wiring.queue.add,
    )
    wiring.on_change(NODES, lifecycle.follow_node)
    wiring.on_change(NODES, lifecycle.follow_membership, at_start=False)
    wiring.on_change(PODS, lifecycle.follow_pod, at_start=False)
    wiring.feeds_of(NODE)[0].store.after_list(lifecycle.forget_survey)
    wiring.spawn("monitor", _monitor(wiring, lifecycle))
    return lifecycle.plan


async def _monitor(wiring: Wiring[Key], lifecycle: Lifecycle) -> NoReturn:
    """Not a key in the queue, where the writes for a thousand nodes could make it late."""
    heartbeats, [leases], [nodes] = lifecycle.heartbeats, *map(wiring.feeds_of, (LEASE, NODE))

    async def until_synced() -> None:
        while not (leases.store.synced.is_set() and nodes.store.synced.is_set()):
            await leases.store.synced.wait()
            await nodes.store.synced.wait()

    while True:
        await until_synced()
        heartbeats.expect_check(within=0)
        if heartbeats.needs_list(leases.store.listed_at):
            leases.refresh(since=time.monotonic())
            await until_synced()
        heartbeats.expect_check(within=lifecycle.period)
        lifecycle.check()
        await asyncio.sleep(lifecycle.period)


host.add(
    Controller(
        name="node-lifecycle",
        wire=wire,
        permissions=[
            allow(NODE, "list", "watch", "patch"),
            allow(NODE, "patch", subresource="status"),
            allow(LEASE, "list", "watch"),
            allow(POD, "list", "watch"),
            allow(POD, "patch", subresource="status"),
            POST_EVENTS,
        ],
        workers=lambda _: 8,
    )
)
