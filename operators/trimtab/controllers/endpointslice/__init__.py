"""Lists the pods of each Service with a selector in EndpointSlices."""

from datetime import datetime
from typing import Any

import kopf

from trimtab.controllers.endpointslice.capacity import Capacity
from trimtab.controllers.endpointslice.plan import MANAGER, Memory, View, plan, services_on_node
from trimtab.controllers.endpointslice.topology import BY_AUTO_MODE
from trimtab.model.actions import Plan
from trimtab.model.kinds import ENDPOINT_SLICE, NODE, POD, SERVICE
from trimtab.model.nodes import NODES, Node
from trimtab.model.objects import Key
from trimtab.model.permissions import POST_EVENTS, allow
from trimtab.model.pods import BY_NODE, PODS
from trimtab.model.services import SERVICES
from trimtab.runtime.controller import Controller, Planner, Wiring
from trimtab.runtime.host import host
from trimtab.shared.endpoints.wiring import (
    LEAST_REPAIR_DELAY,
    forget_with_service,
    wire_services,
    wire_slices,
)


@kopf.on.event(**host.subject(SERVICES))
async def service_needs_slices(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(SERVICES, event)


def wire(wiring: Wiring[Key]) -> Planner[Key]:
    batch_period = wiring.options.endpointslice_updates_batch_period
    memories: dict[Key, Memory] = {}

    def pod_changed(service: Key, pod: str) -> None:
        if memory := memories.get(service):
            memory.note_change(pod)
        wiring.queue.add_after(service, batch_period)

    services, pods = wire_services(wiring, pod_changed)
    slices = wire_slices(wiring, MANAGER, max(batch_period, LEAST_REPAIR_DELAY))
    wiring.read(SERVICES, BY_AUTO_MODE)
    wiring.read(PODS, BY_NODE)
    capacity = Capacity()
    limit = wiring.options.max_endpoints_per_slice
    view = View(services, pods, wiring.read(NODES), slices, capacity.millicores, limit)
    forget_with_service(wiring, memories)

    def node_changed(old: Node | None, new: Node | None) -> set[Key]:
        touched = services_on_node(view, old, new)
        if capacity.follow(old, new):
            touched.update(service.key for service in services.find(BY_AUTO_MODE, True))
        return touched

    def plan_service(key: Key, now: datetime) -> Plan:
        planned, memory = plan(view, key, memories.pop(key, None), now)
        if memory:
            memories[key] = memory
        return planned

    wiring.on_change(NODES, node_changed, batch_period)
    return plan_service


host.add(
    Controller(
        name="endpointslice",
        wire=wire,
        permissions=[
            allow(SERVICE, "list", "watch"),
            allow(POD, "list", "watch"),
            allow(NODE, "list", "watch"),
            allow(ENDPOINT_SLICE, "list", "watch", "create", "update", "delete"),
            # Where the server guards owner references, blocking a deletion takes this.
            allow(SERVICE, "update", subresource="finalizers"),
            POST_EVENTS,
        ],
        workers=lambda options: options.concurrent_service_endpoint_syncs,
    )
)
