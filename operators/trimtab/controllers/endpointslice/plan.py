"""Decides what a Service's EndpointSlices hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from trimtab.controllers.endpointslice.topology import NoSafeHints, in_auto_mode, with_auto_hints
from trimtab.model.actions import Announce, Event, Plan
from trimtab.model.endpoints import EndpointSlice
from trimtab.model.kinds import SERVICE
from trimtab.model.nodes import Node
from trimtab.model.objects import Key
from trimtab.model.pods import Pod
from trimtab.model.services import Service
from trimtab.model.view import Reader, select
from trimtab.shared.endpoints.hints import with_hints
from trimtab.shared.endpoints.packing import Draft, pack, placeholders
from trimtab.shared.endpoints.pods import desired_endpoints, pods_moved, services_listing
from trimtab.shared.endpoints.slices import Template, slices_of, write_slices
from trimtab.shared.endpoints.triggers import Transitions

MANAGER = "endpointslice-controller.k8s.io"
_FAILED = "FailedToUpdateEndpointSlices"


@dataclass(frozen=True)
class View:
    services: Reader[Service]
    pods: Reader[Pod]
    nodes: Reader[Node]
    slices: Reader[EndpointSlice]
    millicores: Mapping[str | None, int]
    """By zone. None is present when a Node's zone or CPU is unknown."""
    endpoints_per_slice: int


@dataclass(frozen=True)
class Memory:
    """What one plan of a Service leaves for the next."""

    transitions: Transitions
    auto_hinted: bool


@dataclass(frozen=True)
class _Hinted:
    drafts: Sequence[Draft]
    events: Sequence[Event] = ()
    automatically: bool = False


def plan(view: View, key: Key, memory: Memory | None) -> tuple[Plan, Memory | None]:
    service = view.services.get(key)
    if service is None or (selector := service.selector) is None:
        return Plan(), memory
    pods = select(view.pods, key.namespace, selector)
    transitions = Transitions.of(service, pods)
    template = Template(
        MANAGER,
        key,
        SERVICE,
        service,
        service.endpoint_labels,
        trigger_time=transitions.trigger_since(memory.transitions if memory else None),
        announce=Announce(failure=_warning(service, _FAILED, "Cannot write an EndpointSlice: ")),
    )
    existing = [old for old in slices_of(view.slices, MANAGER, key) if not old.terminating]
    owned = [old for old in existing if template.owns(old)]
    # While the Service is deleted with the Orphan policy, these are the very slices to spare.
    foreign = [] if service.terminating else [old for old in existing if not template.owns(old)]

    desired = desired_endpoints(service, pods, view.nodes)
    drafts = pack(desired.endpoints, owned, view.endpoints_per_slice, template.differs_from)
    drafts += placeholders(drafts, service.spec.ip_families)
    hinted = _hint(service, drafts, view.millicores, memory is not None and memory.auto_hinted)

    events = [*hinted.events, *_report_missing_nodes(service, desired.without_node)]
    writes = write_slices(template, hinted.drafts, owned, foreign)
    return Plan([*events, *writes]), Memory(transitions, hinted.automatically)


def services_on_node(view: View, old: Node | None, new: Node | None) -> set[Key]:
    pods = pods_moved(view.pods, old, new)
    return {key for pod in pods for key in services_listing(view.services, pod)}


def _hint(
    service: Service, drafts: list[Draft], millicores: Mapping[str | None, int], was_auto: bool
) -> _Hinted:
    def disabled(why: str) -> Event:
        return _warning(service, "TopologyAwareHintsDisabled", why)

    if not in_auto_mode(service):
        events = [disabled("The topology mode is no longer Auto")] if was_auto else []
        return _Hinted(with_hints(drafts, service.spec.traffic_distribution), events)
    hinted, events, enabled = [], [], []
    for family in service.spec.ip_families:
        of_family = [draft for draft in drafts if draft.shape.family == family]
        try:
            hinted += with_auto_hints(of_family, millicores)
            enabled.append(family)
        except NoSafeHints as reason:
            hinted += with_hints(of_family, distribution="")
            events.append(disabled(f"No zone hints for {family}: {reason}"))
    if enabled and not was_auto:
        message = f"Zone hints are set for {' and '.join(enabled)}"
        events.append(Event(SERVICE, service, "TopologyAwareHintsEnabled", message))
    return _Hinted(hinted, events, bool(enabled))


def _report_missing_nodes(service: Service, pods: Sequence[Pod]) -> list[Event]:
    if not pods:
        return []
    first = min(pods, key=lambda pod: pod.key)
    others = f" and {len(pods) - 1} more" if len(pods) > 1 else ""
    message = f"Left out pod {first.metadata.name}{others}: no Node {first.spec.node_name!r}"
    return [_warning(service, _FAILED, message)]


def _warning(service: Service, reason: str, message: str) -> Event:
    return Event(SERVICE, service, reason, message, warning=True)
