"""Lists the pods of each Service with a selector in the Endpoints object of the same name."""

from typing import Any

import kopf

from trimtab.controllers.endpoints.plan import View, is_abandoned, is_truncated, leftovers, plan
from trimtab.model.actions import Delete, Plan
from trimtab.model.endpoints import ALL_ENDPOINTS, Endpoints
from trimtab.model.kinds import ENDPOINTS, POD, SERVICE
from trimtab.model.objects import Key
from trimtab.model.permissions import POST_EVENTS, allow
from trimtab.model.services import SERVICES
from trimtab.runtime.controller import Controller, Shell, Wiring
from trimtab.runtime.executor import Turn
from trimtab.runtime.host import host
from trimtab.shared.endpoints.triggers import Transitions
from trimtab.shared.endpoints.wiring import forget_with_service, wire_services

# As a key, the search for leftovers waits for full stores and for leadership like any other.
_START_UP = Key("", "(start-up)")
# Such a Service's plan is costly, and must not hold up its EndpointSlices, which are complete.
_LEAST_DELAY_WHEN_TRUNCATED = 1.0


@kopf.on.event(**host.subject(SERVICES))
async def service_needs_endpoints(event: kopf.RawEvent, **_: Any) -> None:
    host.deliver(SERVICES, event)


class _Reconciler:
    def __init__(self, wiring: Wiring[Key]) -> None:
        self._wiring = wiring
        services, pods = wire_services(wiring, self._pod_changed)
        self._view = View(services, pods, wiring.read(ALL_ENDPOINTS))
        self._transitions: dict[Key, Transitions] = {}
        self._leftover_uids: set[str] = set()
        forget_with_service(wiring, self._transitions)
        wiring.on_change(ALL_ENDPOINTS, self._deleted)
        wiring.queue.add(_START_UP)

    def _pod_changed(self, service: Key, _pod: str) -> None:
        delay = self._wiring.options.endpoint_updates_batch_period
        if (existing := self._view.endpoints.get(service)) and is_truncated(existing):
            delay = max(delay, _LEAST_DELAY_WHEN_TRUNCATED)
        self._wiring.queue.add_after(service, delay)

    def _deleted(self, old: Endpoints | None, new: Endpoints | None) -> list[Key]:
        """As in stock, someone else's edit stays until the Service or a pod changes."""
        return [old.key] if old and not new and self._view.services.get(old.key) else []

    async def reconcile(self, key: Key, _turn: Turn) -> Plan:
        view = self._view
        if key == _START_UP:
            for leftover in leftovers(view):
                self._leftover_uids.add(leftover.uid)
                self._wiring.queue.add(leftover.key)
            return Plan()
        existing = view.endpoints.get(key)
        if view.services.get(key) is None:
            doomed = existing and is_abandoned(existing, self._leftover_uids)
            # The store of Services may be behind that of Endpoints.
            if existing and doomed and await self._is_gone(key):
                return Plan([Delete(ENDPOINTS, existing, only_if_unchanged=True)])
            return Plan()
        # The server deletes a Service's Endpoints with it, and we may hear of that first.
        if existing is None and key in self._transitions and await self._is_gone(key):
            return Plan()
        planned, transitions = plan(view, key, self._transitions.pop(key, None))
        if transitions:
            self._transitions[key] = transitions
        return planned

    async def _is_gone(self, service: Key) -> bool:
        return await self._wiring.live.get(SERVICES, service) is None


host.add(
    Controller(
        name="endpoints",
        wire=lambda wiring: Shell(_Reconciler(wiring).reconcile),
        permissions=[
            allow(SERVICE, "get", "list", "watch"),
            allow(POD, "list", "watch"),
            allow(ENDPOINTS, "list", "watch", "create", "update", "delete"),
            POST_EVENTS,
        ],
        workers=lambda options: options.concurrent_endpoint_syncs,
    )
)
