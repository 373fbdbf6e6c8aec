"""Endpoints and EndpointSlices."""

from trimtab.model.kinds import ENDPOINT_SLICE, ENDPOINTS
from trimtab.model.objects import Record, Whole
from trimtab.model.view import Source

TRIGGER_TIME = "endpoints.kubernetes.io/last-change-trigger-time"
_LEADER = "control-plane.alpha.kubernetes.io/leader"


class Port(Record, frozen=True):
    name: str = ""
    port: int | None = None
    protocol: str = ""
    app_protocol: str | None = None


class Target(Record, frozen=True):
    kind: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""
    api_version: str = ""
    resource_version: str = ""
    field_path: str = ""


class Address(Record, frozen=True):
    ip: str
    hostname: str | None = None
    node_name: str | None = None
    target_ref: Target | None = None


class Subset(Record, frozen=True):
    addresses: tuple[Address, ...] = ()
    not_ready_addresses: tuple[Address, ...] = ()
    ports: tuple[Port, ...] = ()


class Endpoints(Whole, frozen=True):
    subsets: tuple[Subset, ...] = ()

    @property
    def is_election_record(self) -> bool:
        """Older programs elect their leader through an Endpoints object with no Service."""
        return _LEADER in self.metadata.annotations


class Conditions(Record, frozen=True):
    ready: bool | None = None
    serving: bool | None = None
    terminating: bool | None = None


class Hint(Record, frozen=True):
    name: str


class Hints(Record, frozen=True):
    for_zones: tuple[Hint, ...] = ()
    for_nodes: tuple[Hint, ...] = ()


class Endpoint(Record, frozen=True):
    addresses: tuple[str, ...]
    conditions: Conditions = Conditions()
    hostname: str | None = None
    node_name: str | None = None
    zone: str | None = None
    target_ref: Target | None = None
    hints: Hints | None = None


class EndpointSlice(Whole, frozen=True):
    address_type: str
    # The server writes null for an empty list here.
    endpoints: tuple[Endpoint, ...] | None = None
    ports: tuple[Port, ...] | None = None


ALL_ENDPOINTS = Source(ENDPOINTS, Endpoints)
ENDPOINT_SLICES = Source(ENDPOINT_SLICE, EndpointSlice)
