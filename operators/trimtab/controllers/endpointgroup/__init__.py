"""Lists the pods of each EndpointGroup in the EndpointSlices of the Service that it names.

The keys are Services, so that the groups that name one Service are judged together.
"""

from functools import partial
from typing import Any

import kopf

from trimtab.controllers.endpointgroup import touches
from trimtab.controllers.endpointgroup.claims import GROUPS_BY_SERVICE, SLICES_BY_SERVICE
from trimtab.controllers.endpointgroup.plan import View, plan
from trimtab.model.endpoint_groups import ENDPOINT_GROUPS
from trimtab.model.endpoints import ALL_ENDPOINTS, ENDPOINT_SLICES
from trimtab.model.kinds import ENDPOINT_GROUP, ENDPOINT_SLICE, ENDPOINTS, NODE, POD, SERVICE
from trimtab.model.nodes import NODES
from trimtab.model.objects import Key
from trimtab.model.permissions import allow
from trimtab.model.pods import BY_NODE, PODS
from trimtab.model.services import SERVICES
from trimtab.model.view import BY_LABEL
from trimtab.runtime.controller import Controller, Planner, Wiring
from trimtab.runtime.host import host
from trimtab.shared.endpoints.wiring import LEAST_REPAIR_DELAY


@kopf.on.event(**host.subject(ENDPOINT_GROUPS))
async def group_needs_slices(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(ENDPOINT_GROUPS, event)


def wire(wiring: Wiring[Key]) -> Planner[Key]:
    groups = wiring.read(ENDPOINT_GROUPS, GROUPS_BY_SERVICE, touches.BY_SELECTORS)
    view = View(
        groups,
        wiring.read(SERVICES),
        wiring.read(PODS, BY_LABEL, BY_NODE),
        wiring.read(NODES),
        wiring.read(ENDPOINT_SLICES, SLICES_BY_SERVICE),
        wiring.read(ALL_ENDPOINTS),
        wiring.options.max_endpoints_per_slice,
    )
    batch_period = wiring.options.endpointslice_updates_batch_period
    wiring.describe = "Service {}".format
    wiring.on_change(ENDPOINT_GROUPS, touches.by_group)
    wiring.on_change(SERVICES, partial(touches.by_namesake, groups))
    wiring.on_change(ALL_ENDPOINTS, partial(touches.by_namesake, groups))
    wiring.on_change(PODS, partial(touches.by_pod, groups), batch_period, at_start=False)
    wiring.on_change(NODES, partial(touches.by_node, groups, view.pods), batch_period)
    wiring.on_change(ENDPOINT_SLICES, touches.by_our_slice, max(batch_period, LEAST_REPAIR_DELAY))
    wiring.on_change(ENDPOINT_SLICES, partial(touches.by_other_slice, groups))
    wiring.on_resync(lambda: [group.service for group in groups])
    return partial(plan, view)


host.add(
    Controller(
        name="endpointgroup",
        wire=wire,
        permissions=[
            allow(ENDPOINT_GROUP, "get", "list", "watch"),
            allow(ENDPOINT_GROUP, "update", subresource="status"),
            # Where the server guards owner references, blocking a deletion takes this.
            allow(ENDPOINT_GROUP, "update", subresource="finalizers"),
            allow(SERVICE, "list", "watch"),
            allow(ENDPOINTS, "list", "watch"),
            allow(POD, "list", "watch"),
            allow(NODE, "list", "watch"),
            allow(ENDPOINT_SLICE, "list", "watch", "create", "update", "delete"),
        ],
        workers=lambda options: options.concurrent_service_endpoint_syncs,
    )
)
