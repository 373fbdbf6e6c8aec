"""Copies the Endpoints of each Service without a selector into EndpointSlices."""

from functools import partial
from typing import Any

import kopf

from trimtab.controllers.endpointslice_mirroring.plan import MANAGER, View, plan, service_changed
from trimtab.model.endpoints import ALL_ENDPOINTS
from trimtab.model.kinds import ENDPOINT_SLICE, ENDPOINTS, SERVICE
from trimtab.model.objects import Key
from trimtab.model.permissions import POST_EVENTS, allow
from trimtab.model.services import SERVICES
from trimtab.runtime.controller import Controller, Planner, Wiring
from trimtab.runtime.host import host
from trimtab.shared.endpoints.wiring import wire_slices


@kopf.on.event(**host.subject(ALL_ENDPOINTS))
async def endpoints_need_mirror(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(ALL_ENDPOINTS, event)


def wire(wiring: Wiring[Key]) -> Planner[Key]:
    options = wiring.options
    wiring.on_change(SERVICES, service_changed)
    view = View(
        wiring.subject(ALL_ENDPOINTS),
        wiring.read(SERVICES),
        # As in stock, the period delays repairs only: changed Endpoints are mirrored at once.
        wire_slices(wiring, MANAGER, options.mirroring_endpointslice_updates_batch_period),
        options.mirroring_max_endpoints_per_subset,
    )
    return partial(plan, view)


host.add(
    Controller(
        name="endpointslice-mirroring",
        wire=wire,
        permissions=[
            allow(ENDPOINTS, "list", "watch"),
            allow(SERVICE, "list", "watch"),
            allow(ENDPOINT_SLICE, "list", "watch", "create", "update", "delete"),
            # Where the server guards owner references, blocking a deletion takes this.
            allow(ENDPOINTS, "update", subresource="finalizers"),
            POST_EVENTS,
        ],
        workers=lambda options: options.mirroring_concurrent_service_endpoint_syncs,
    )
)
