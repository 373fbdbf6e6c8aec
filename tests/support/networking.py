"""Manifests of Services, their pods and Endpoints, and answers about what lists them."""

import contextlib
import threading
from datetime import UTC, datetime

from tests.support.api import name_of, unique
from tests.support.objects import SIMULATE, is_ready, named, pod
from tests.support.waiting import eventually
from trimtab.model.kinds import ENDPOINT_SLICE, ENDPOINTS, LEASE, NODE, POD
from trimtab.model.nodes import NODE_LEASE_NAMESPACE
from trimtab.model.times import format_micro_time

WEB = {"app": "web"}
HTTP = {"name": "http", "port": 8080, "protocol": "TCP"}
"""What the port of `service()` resolves to."""

SERVICE_NAME = "kubernetes.io/service-name"
MANAGED_BY = "endpointslice.kubernetes.io/managed-by"
SLICER = "endpointslice-controller.k8s.io"
MIRRORER = "endpointslicemirroring-controller.k8s.io"
HEADLESS = "service.kubernetes.io/headless"
TRIGGER_TIME = "endpoints.kubernetes.io/last-change-trigger-time"
LEADER = {"control-plane.alpha.kubernetes.io/leader": "{}"}
AUTO = {"service.kubernetes.io/topology-mode": "Auto"}
ZONE = "topology.kubernetes.io/zone"
DUAL_STACK = {"ipFamilyPolicy": "RequireDualStack"}


def service(name="web", metadata=None, **spec):
    ports = [{"name": "http", "port": 80, "targetPort": 8080}]
    return named(name, **(metadata or {})) | {"spec": {"selector": WEB, "ports": ports, **spec}}


def named_ports(*names):
    """A Service's ports, each aimed at the container port of its own name."""
    return [{"name": name, "port": 80 + i, "targetPort": name} for i, name in enumerate(names)]


def listening(**numbers):
    """Fields of a pod's spec that name these ports."""
    ports = [{"name": name, "containerPort": number} for name, number in numbers.items()]
    return {"containers": [{"name": "main", "image": "app", "ports": ports}]}


def subset(*ready, unready=(), ports=(HTTP,)):
    return {
        "addresses": [{"ip": ip} for ip in ready],
        "notReadyAddresses": [{"ip": ip} for ip in unready],
        "ports": list(ports),
    }


def endpoints(*subsets, name="web", **metadata):
    return named(name, **metadata) | {"subsets": list(subsets)}


def run_pods(api, *names, node="node-1", script=None, spec=None, labels=WEB):
    """Returns them once they have addresses."""
    for name in names:
        api.create(POD, pod(name, labels, script, {"nodeName": node, **(spec or {})}))
    return [eventually(lambda name=name: _with_address(api.get(POD, name))) for name in names]


def _with_address(found):
    return found if "podIP" in found["status"] else None


def stray_pod(api, name, node, *ips):
    """A ready pod on a node that is not simulated, and need not exist. A missing node's name must
    be the test's own: its pods are collected 40 s after the first was seen, whoever made that one.
    """
    api.create(POD, pod(name, WEB, spec={"nodeName": node, "terminationGracePeriodSeconds": 0}))
    status = {
        "phase": "Running",
        "podIP": ips[0],
        "podIPs": [{"ip": ip} for ip in ips],
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    return api.patch(POD, name, {"status": status}, "status")


def set_ready(api, name, ready):
    api.patch(POD, name, {"metadata": {"annotations": {SIMULATE: "" if ready else "never-ready"}}})
    eventually(lambda: is_ready(api.get(POD, name)) == ready)
    return api.get(POD, name)


@contextlib.contextmanager
def extra_node(api, labels, name=None, cpu="64", ready=True):
    """A Node on which nothing is scheduled, for the length of a `with` block."""
    conditions = [{"type": "Ready", "status": str(ready)}]
    status = {"capacity": {"cpu": cpu}, "allocatable": {"cpu": cpu}, "conditions": conditions}
    body = named(name or unique("node"), labels=labels) | {"spec": {"unschedulable": True}}
    node = api.create(NODE, body | {"status": status})
    try:
        with _heartbeat(api.within(NODE_LEASE_NAMESPACE), name_of(node)):
            yield name_of(node)
    finally:
        api.delete(NODE, node)


@contextlib.contextmanager
def _heartbeat(leases, name):
    """Or a slow test would see its node declared dead."""
    ended = threading.Event()

    def beat():
        while not ended.wait(10):
            renewal = {"spec": {"renewTime": format_micro_time(datetime.now(UTC))}}
            if not leases.ensure(LEASE, named(name) | renewal):
                leases.patch(LEASE, name, renewal)

    thread = threading.Thread(target=beat)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
        leases.delete(LEASE, name)


def slices(api, name="web", manager=SLICER):
    found = api.list(ENDPOINT_SLICE, f"{SERVICE_NAME}={name},{MANAGED_BY}={manager}")
    return [s | {"endpoints": s["endpoints"] or [], "ports": s["ports"] or []} for s in found]


def only_slice(api, name="web", manager=SLICER):
    found = slices(api, name, manager)
    assert len(found) == 1
    return found[0]


def listed(api, field, name="web"):
    """One field of each pod's endpoint, by the pod's name."""
    found = (endpoint for each in slices(api, name) for endpoint in each["endpoints"])
    return {endpoint["targetRef"]["name"]: endpoint.get(field) for endpoint in found}


def members(api, name="web"):
    return sorted(listed(api, "addresses", name))


def sizes(api, name="web", manager=SLICER):
    return sorted(len(each["endpoints"]) for each in slices(api, name, manager))


def subsets(api, name="web"):
    """Each subset's port numbers, ready pods and unready pods. None with no Endpoints."""
    if (found := api.get(ENDPOINTS, name)) is None:
        return None
    return sorted(
        (
            sorted(port["port"] for port in each.get("ports", [])),
            sorted(a["targetRef"]["name"] for a in each.get("addresses", [])),
            sorted(a["targetRef"]["name"] for a in each.get("notReadyAddresses", [])),
        )
        for each in found.get("subsets", [])
    )


def annotation(obj, name):
    return obj["metadata"].get("annotations", {}).get(name)


def version(obj):
    return obj["metadata"]["resourceVersion"]


def start_only(bare, manager, controllers, *flags):
    """Starts a manager with just these controllers."""
    if manager == "stock":
        return bare.start_stock("--leader-elect=false", *flags, controllers=controllers)
    return bare.start_trimtab(*flags, controllers=controllers)
