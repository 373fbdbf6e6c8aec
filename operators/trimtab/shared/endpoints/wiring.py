"""Connects Services, their pods and their slices to a controller's queue."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from trimtab.model.endpoints import ENDPOINT_SLICES, EndpointSlice
from trimtab.model.objects import Key
from trimtab.model.pods import PODS, Pod
from trimtab.model.services import SERVICES, Service
from trimtab.model.view import BY_LABEL, BY_SELECTOR, Reader
from trimtab.runtime.controller import Wiring
from trimtab.shared.endpoints.pods import services_touched
from trimtab.shared.endpoints.slices import BY_SERVICE, services_of

Memory = TypeVar("Memory")

# Keeps a quarrel with another writer slow, and lets an owner's deletion arrive before its slices'.
LEAST_REPAIR_DELAY = 1.0


def wire_services(
    wiring: Wiring[Key], pod_changed: Callable[[Key, str], None]
) -> tuple[Reader[Service], Reader[Pod]]:
    """Services are the keys. `pod_changed` gets a Service and a pod's name, and must enqueue it."""
    services = wiring.subject(SERVICES, BY_SELECTOR)

    def tell(old: Pod | None, new: Pod | None) -> list[Key]:
        if pod := new or old:
            for service in services_touched(services, old, new):
                pod_changed(service, pod.metadata.name)
        return []

    wiring.on_change(PODS, tell, at_start=False)
    return services, wiring.read(PODS, BY_LABEL)


def wire_slices(wiring: Wiring[Key], manager: str, delay: float) -> Reader[EndpointSlice]:
    """A change to one of the manager's slices touches the key of its Service."""
    wiring.on_change(ENDPOINT_SLICES, partial(services_of, manager), delay)
    return wiring.read(ENDPOINT_SLICES, BY_SERVICE)


def forget_with_service(wiring: Wiring[Key], memories: dict[Key, Memory]) -> None:
    """So that a namesake starts afresh."""

    def forget(old: Service | None, new: Service | None) -> list[Key]:
        if old and not new:
            memories.pop(old.key, None)
        return []

    wiring.on_change(SERVICES, forget)
