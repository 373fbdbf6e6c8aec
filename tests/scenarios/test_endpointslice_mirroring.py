"""EndpointSlices that mirror the Endpoints of Services without a selector."""

import time

import pytest

from tests.support.api import name_of
from tests.support.networking import (
    HTTP,
    LEADER,
    MANAGED_BY,
    MIRRORER,
    SERVICE_NAME,
    TRIGGER_TIME,
    WEB,
    endpoints,
    only_slice,
    service,
    sizes,
    slices,
    start_only,
    subset,
    version,
)
from tests.support.objects import reference
from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import ENDPOINT_SLICE, ENDPOINTS, SERVICE
from trimtab.model.objects import LAST_APPLIED

OURS = {SERVICE_NAME: "web", MANAGED_BY: MIRRORER}
SKIP = "endpointslice.kubernetes.io/skip-mirror"
ONE = [("IPv4", [8080], {"10.1.0.1": True})]


def mirror(api):
    return only_slice(api, manager=MIRRORER)


def mirrored(api):
    """Each slice's family, port numbers, and readiness by address."""
    found = [
        (
            each["addressType"],
            sorted(port["port"] for port in each["ports"]),
            {e["addresses"][0]: e["conditions"]["ready"] for e in each["endpoints"]},
        )
        for each in slices(api, manager=MIRRORER)
    ]
    return sorted(found, key=lambda row: row[:2])


def publish(api, *subsets, **metadata):
    api.create(SERVICE, service(selector=None))
    return api.create(ENDPOINTS, endpoints(*subsets, **metadata))


def test_a_mirror_copies_its_endpoints(api):
    target = {"kind": "Machine", "apiVersion": "example.com/v1", "name": "m", "fieldPath": "x"}
    details = {"hostname": "h", "nodeName": "node-1", "targetRef": target}
    ports = [HTTP | {"appProtocol": "h2c"}]
    annotations = {"note": "a", LAST_APPLIED: "{}", TRIGGER_TIME: "2020-01-01T00:00:00Z"}
    listed = {"addresses": [{"ip": "10.1.0.1", **details}], "ports": ports}
    source = publish(api, listed, labels={"tier": "a"}, annotations=annotations)
    found = eventually(lambda: mirror(api))
    metadata = found["metadata"]
    assert metadata["generateName"] == "web-"
    assert (metadata["labels"], metadata["annotations"]) == (OURS | {"tier": "a"}, {"note": "a"})
    controller = reference(source, controller=True, blockOwnerDeletion=True)
    assert metadata["ownerReferences"] == [controller]
    assert found["ports"] == ports
    endpoint = {"addresses": ["10.1.0.1"], "conditions": {"ready": True}, **details}
    assert found["endpoints"] == [endpoint]

    api.patch(ENDPOINTS, "web", {"metadata": {"labels": {"tier": None}}})
    becomes(lambda: mirror(api)["metadata"]["labels"], OURS)
    api.patch(ENDPOINTS, "web", {"metadata": {"annotations": {"note": None, "new": "b"}}})
    becomes(lambda: mirror(api)["metadata"]["annotations"], {"new": "b"})
    before = version(mirror(api))
    api.patch(ENDPOINTS, "web", {"metadata": {"annotations": {LAST_APPLIED: "{ }"}}})
    stays(lambda: version(mirror(api)), before, 0.5)


def test_mirrors_are_split_by_family_and_ports(api):
    admin = {"name": "admin", "port": 9000}
    publish(
        api,
        subset("10.1.0.1", "fd00::1", unready=["10.1.0.2"]),
        subset("10.1.0.3", "10.1.0.2"),
        subset("10.1.0.4", ports=[admin]),
        subset("10.1.0.5", ports=[]),
    )
    expected = [
        ("IPv4", [], {"10.1.0.5": True}),
        ("IPv4", [8080], {"10.1.0.1": True, "10.1.0.2": False, "10.1.0.3": True}),
        ("IPv4", [9000], {"10.1.0.4": True}),
        ("IPv6", [8080], {"fd00::1": True}),
    ]
    becomes(lambda: mirrored(api), expected)
    api.patch(ENDPOINTS, "web", {"subsets": [subset("10.1.0.1")]})
    becomes(lambda: mirrored(api), ONE)
    name = name_of(mirror(api))
    api.patch(ENDPOINTS, "web", {"subsets": [subset("10.1.0.1", ports=[admin])]})
    becomes(lambda: mirrored(api), [("IPv4", [9000], {"10.1.0.1": True})])
    assert name_of(mirror(api)) == name
    api.patch(ENDPOINTS, "web", {"subsets": None})
    becomes(lambda: mirrored(api), [])


def test_odd_spellings_of_addresses_are_made_canonical(api):
    publish(api, subset("010.001.0.1", "::ffff:10.1.0.2", "FD00:0::0001"))
    v4 = ("IPv4", [8080], {"10.1.0.1": True, "10.1.0.2": True})
    becomes(lambda: mirrored(api), [v4, ("IPv6", [8080], {"fd00::1": True})])


@pytest.mark.parametrize(
    ("off", "on"),
    [
        ({"labels": {SKIP: "true"}}, {"labels": {SKIP: "false"}}),
        ({"annotations": LEADER}, {"annotations": None}),
    ],
    ids=["skip-mirror", "leader-election"],
)
def test_endpoints_can_opt_out(api, off, on):
    publish(api, subset("10.1.0.1"))
    becomes(lambda: mirrored(api), ONE)
    api.patch(ENDPOINTS, "web", {"metadata": off})
    becomes(lambda: mirrored(api), [])
    api.patch(ENDPOINTS, "web", {"metadata": on})
    becomes(lambda: mirrored(api), ONE)


def test_outside_edits_and_deletions_are_repaired(api):
    publish(api, subset("10.1.0.1"))
    api.patch(ENDPOINT_SLICE, eventually(lambda: mirror(api)), {"endpoints": []})
    becomes(lambda: mirrored(api), ONE)
    api.delete(ENDPOINT_SLICE, mirror(api))
    becomes(lambda: mirrored(api), ONE)


def test_a_subset_is_mirrored_up_to_1000_addresses_ready_ones_first(api):
    ips = [f"10.1.{i // 200}.{i % 200 + 1}" for i in range(1005)]
    publish(api, subset(*ips[10:], unready=ips[:10]))
    [(_, _, readiness)] = eventually(lambda: mirrored(api))
    assert (len(readiness), sum(readiness.values())) == (1000, 995)
    event = eventually(lambda: api.events("web", "TooManyAddressesToMirror"))[0]
    assert event["type"] == "Warning"
    assert event["source"]["component"] == "endpoint-slice-mirroring-controller"


def test_a_mirror_needs_endpoints_and_a_service_without_a_selector(bare, space, manager):
    """Alone, so that no other controller fills the Endpoints or collects the slices."""
    space.create(ENDPOINTS, endpoints(subset("10.1.0.1")))
    space.create(SERVICE, service("witness", selector=None))
    space.create(ENDPOINTS, endpoints(subset("10.1.0.1"), name="witness"))
    start_only(bare, manager, ["endpointslice-mirroring"])
    becomes(lambda: sizes(space, "witness", MIRRORER), [1])
    stays(lambda: mirrored(space), [], 0.3)
    space.create(SERVICE, service(selector=None))
    becomes(lambda: mirrored(space), ONE)
    space.patch(SERVICE, "web", {"spec": {"selector": WEB}})
    becomes(lambda: mirrored(space), [])
    space.patch(SERVICE, "web", {"spec": {"selector": None}})
    becomes(lambda: mirrored(space), ONE)
    space.delete(ENDPOINTS, "web")
    becomes(lambda: mirrored(space), [])
    space.delete(SERVICE, "witness")
    becomes(lambda: sizes(space, "witness", MIRRORER), [])


def test_the_flags_limit_a_subset_and_delay_repairs(bare, space, manager):
    limit = "--mirroring-max-endpoints-per-subset=2"
    period = "--mirroring-endpointslice-updates-batch-period=3s"
    start_only(bare, manager, ["endpointslice-mirroring"], limit, period)
    began = time.monotonic()
    publish(space, subset("10.1.0.3", "10.1.0.1", "10.1.0.2"))
    becomes(lambda: mirrored(space), [("IPv4", [8080], {"10.1.0.1": True, "10.1.0.2": True})])
    space.patch(ENDPOINTS, "web", {"subsets": [subset("10.1.0.1")]})
    # Stock backs off for a second or more if its cache does not yet show the slice that it made.
    becomes(lambda: mirrored(space), ONE, timeout=30 if manager == "stock" else 2)
    space.delete(ENDPOINT_SLICE, mirror(space))
    becomes(lambda: mirrored(space), ONE)
    assert time.monotonic() - began >= 3
