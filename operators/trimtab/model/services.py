"""The fields of a Service that decide its endpoints."""

from collections.abc import Mapping

import msgspec

from trimtab.model.kinds import SERVICE
from trimtab.model.objects import Object, Record
from trimtab.model.selectors import Selector
from trimtab.model.view import Source

HEADLESS = "service.kubernetes.io/headless"


class ServicePort(Record, frozen=True):
    target_port: int | str
    name: str = ""
    protocol: str = "TCP"
    app_protocol: str | None = None
    node_port: int = 0


class ServiceSpec(Record, frozen=True):
    type: str = "ClusterIP"
    selector: Mapping[str, str] = {}
    ports: tuple[ServicePort, ...] = ()
    cluster_ip: str = msgspec.field(default="", name="clusterIP")
    ip_families: tuple[str, ...] = ()
    publish_not_ready_addresses: bool = False
    traffic_distribution: str = ""
    allocate_load_balancer_node_ports: bool = True


class Service(Object, frozen=True):
    spec: ServiceSpec = ServiceSpec()

    @property
    def selector(self) -> Selector | None:
        """None when the endpoints are someone else's to write."""
        if not self.spec.selector or self.spec.type == "ExternalName":
            return None
        return Selector(self.spec.selector)

    @property
    def endpoint_labels(self) -> dict[str, str]:
        """The labels that its Endpoints and EndpointSlices inherit."""
        labels = {name: value for name, value in self.metadata.labels.items() if name != HEADLESS}
        return labels | {HEADLESS: ""} if self.spec.cluster_ip in ("", "None") else labels


SERVICES = Source(SERVICE, Service)
