"""EndpointSlices of Services with a selector."""

import re
from datetime import UTC, datetime

from tests.support.api import name_of
from tests.support.collection import await_collector
from tests.support.networking import (
    DUAL_STACK,
    HEADLESS,
    HTTP,
    MANAGED_BY,
    SERVICE_NAME,
    SLICER,
    TRIGGER_TIME,
    WEB,
    ZONE,
    annotation,
    extra_node,
    listed,
    listening,
    members,
    named_ports,
    only_slice,
    run_pods,
    service,
    set_ready,
    sizes,
    slices,
    stray_pod,
    version,
)
from tests.support.objects import HOLD, NOWHERE, condition, named, pod, reference, terminating
from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import ENDPOINT_SLICE, POD, SERVICE
from trimtab.model.times import format_time

OURS = {SERVICE_NAME: "web", MANAGED_BY: SLICER}


def conditions(ready, serving, terminating=False):
    return {"ready": ready, "serving": serving, "terminating": terminating}


def by_ports(api):
    return {
        tuple(sorted(port["port"] for port in each["ports"])): sorted(
            endpoint["targetRef"]["name"] for endpoint in each["endpoints"]
        )
        for each in slices(api)
    }


def test_a_slice_describes_the_service_and_its_pods(api):
    [made] = run_pods(api, "a", node="node-2", spec={"hostname": "h", "subdomain": "web"})
    run_pods(api, "b", spec={"hostname": "h", "subdomain": "other"})
    run_pods(api, "c", spec={"subdomain": "web"})
    run_pods(api, "unrelated", labels={"app": "db"})
    ports = [{"name": "http", "port": 80, "targetPort": 8080, "appProtocol": "h2c"}]
    owner = api.create(SERVICE, service(metadata={"labels": {"tier": "a"}}, ports=ports))
    becomes(lambda: listed(api, "hostname"), {"a": "h", "b": None, "c": None})
    found = only_slice(api)
    metadata = found["metadata"]
    assert re.fullmatch(r"web-[a-z0-9]{5}", metadata["name"])
    assert metadata["generateName"] == "web-"
    assert metadata["labels"] == OURS | {"tier": "a"}
    controller = reference(owner, controller=True, blockOwnerDeletion=True)
    assert metadata["ownerReferences"] == [controller]
    assert (found["addressType"], found["ports"]) == ("IPv4", [HTTP | {"appProtocol": "h2c"}])
    target = {"kind": "Pod", "namespace": api.namespace, "name": "a"}
    assert {
        "addresses": [made["status"]["podIP"]],
        "conditions": conditions(True, True),
        "hostname": "h",
        "nodeName": "node-2",
        "zone": "zone-b",
        "targetRef": target | {"uid": made["metadata"]["uid"]},
    } in found["endpoints"]
    api.delete(SERVICE, "web")
    becomes(lambda: slices(api), [])


def test_labels_follow_the_service_but_for_the_reserved_ones(api):
    reserved = {SERVICE_NAME: "other", MANAGED_BY: "other", HEADLESS: "x"}
    api.create(SERVICE, service(metadata={"labels": reserved | {"old": "1"}}))
    becomes(lambda: only_slice(api)["metadata"]["labels"], OURS | {"old": "1"})
    api.patch(SERVICE, "web", {"metadata": {"labels": {"old": None, "new": "2"}}})
    becomes(lambda: only_slice(api)["metadata"]["labels"], OURS | {"new": "2"})


def test_a_headless_service_without_ports_lists_its_pods(api):
    api.create(SERVICE, service(clusterIP="None", ports=[]))
    run_pods(api, "a")
    becomes(lambda: by_ports(api), {(): ["a"]})
    assert only_slice(api)["metadata"]["labels"] == OURS | {HEADLESS: ""}


def test_conditions_follow_readiness_and_deletion(api):
    api.create(SERVICE, service())
    api.create(SERVICE, service("all", publishNotReadyAddresses=True))
    run_pods(api, "unready", script="never-ready")
    run_pods(api, "ready", "leaving", script="stop-after=20s")
    run_pods(api, "finished", script="exit=0", spec={"restartPolicy": "Never"})
    api.create(POD, pod("pending", WEB, spec=NOWHERE))
    api.delete(POD, "leaving")
    expected = {
        "ready": conditions(True, True),
        "unready": conditions(False, False),
        "leaving": conditions(False, True, terminating=True),
    }
    becomes(lambda: listed(api, "conditions"), expected)
    forced = {name: state | {"ready": True} for name, state in expected.items()}
    becomes(lambda: listed(api, "conditions", "all"), forced)
    api.delete(POD, "leaving", grace=0)
    api.patch(POD, "unready", {"metadata": {"labels": {"app": "db"}}})
    becomes(lambda: members(api), ["ready"])
    api.patch(SERVICE, "web", {"spec": {"selector": {"app": "db"}}})
    becomes(lambda: members(api), ["unready"])


def test_each_family_has_its_slices_and_an_empty_one_stands_in(api):
    def layout():
        return {
            each["addressType"]: (each["ports"], [e["addresses"] for e in each["endpoints"]])
            for each in slices(api)
        }

    api.create(SERVICE, service(**DUAL_STACK))
    empty = {"IPv4": ([], []), "IPv6": ([], [])}
    becomes(layout, empty)
    names = api.names(ENDPOINT_SLICE)
    v4, v6 = (address["ip"] for address in run_pods(api, "a")[0]["status"]["podIPs"])
    becomes(layout, {"IPv4": ([HTTP], [[v4]]), "IPv6": ([HTTP], [[v6]])})
    api.delete(POD, "a")
    becomes(layout, empty)
    assert api.names(ENDPOINT_SLICE) == names
    api.patch(SERVICE, "web", {"spec": {"ipFamilyPolicy": "SingleStack"}})
    becomes(layout, {"IPv4": ([], [])})


def test_named_ports_resolve_per_pod(api):
    def helper(name, number, **fields):
        return listening(http=number)["containers"][0] | {"name": name, **fields}

    api.create(SERVICE, service(ports=named_ports("http", "admin")))
    run_pods(api, "both", "twin", spec=listening(http=1000, admin=2000))
    run_pods(api, "sidecar", spec={"initContainers": [helper("s", 3000, restartPolicy="Always")]})
    run_pods(api, "init", spec={"initContainers": [helper("i", 4000)]})
    udp = listening(http=5000, admin=6000)
    udp["containers"][0]["ports"][0]["protocol"] = "UDP"
    run_pods(api, "udp", spec=udp)
    expected = {(1000, 2000): ["both", "twin"], (3000,): ["sidecar"], (6000,): ["udp"]}
    becomes(lambda: by_ports(api), expected | {(): ["init"]})


def test_a_new_port_updates_the_slice_in_place(api):
    run_pods(api, "a")
    api.create(SERVICE, service())
    uid = eventually(lambda: only_slice(api))["metadata"]["uid"]
    api.patch(SERVICE, "web", {"spec": {"ports": [{"port": 53, "protocol": "UDP"}]}})
    becomes(lambda: only_slice(api)["ports"], [{"name": "", "port": 53, "protocol": "UDP"}])
    assert only_slice(api)["metadata"]["uid"] == uid


def test_services_without_a_selector_are_left_as_they_are(api):
    run_pods(api, "a")
    external = {"type": "ExternalName", "externalName": "example.com"}
    api.create(SERVICE, service("manual", selector=None))
    api.create(SERVICE, service("alias", **external))
    for name in ("web", "former", "witness"):
        api.create(SERVICE, service(name))
        becomes(lambda name=name: members(api, name), ["a"])
    api.patch(SERVICE, "web", {"spec": {"selector": None}})
    api.patch(SERVICE, "former", {"spec": external})
    api.patch(SERVICE, "witness", {"metadata": {"labels": {"seen": "yes"}}})
    eventually(lambda: "seen" in only_slice(api, "witness")["metadata"]["labels"])
    run_pods(api, "b")
    becomes(lambda: members(api, "witness"), ["a", "b"])
    stays(lambda: [members(api, "web"), members(api, "former")], [["a"], ["a"]], 0.5)
    assert slices(api, "manual") == slices(api, "alias") == []


def test_a_pod_waits_for_its_node_unless_unready_addresses_are_published(api):
    node = f"late-{api.namespace}"
    stray_pod(api, "stray", node, "10.1.0.1")
    run_pods(api, "a")
    api.create(SERVICE, service())
    api.create(SERVICE, service("all", publishNotReadyAddresses=True))
    becomes(lambda: listed(api, "zone", "all"), {"a": "zone-a", "stray": None})
    becomes(lambda: members(api), ["a"])
    event = eventually(lambda: api.events("web", "FailedToUpdateEndpointSlices"))[0]
    assert (event["type"], event["source"]["component"]) == ("Warning", "endpoint-slice-controller")
    with extra_node(api, {ZONE: "zone-x"}, name=node):
        becomes(lambda: listed(api, "zone"), {"a": "zone-a", "stray": "zone-x"})


def test_only_its_own_slices_are_managed(api):
    def foreign(name, labels, **metadata):
        body = named(name, labels=labels, **metadata) | {"addressType": "IPv4", "endpoints": []}
        return api.create(ENDPOINT_SLICE, body)

    owner, other = (api.create(SERVICE, service(n, selector=None)) for n in ("web", "other"))
    foreign("held", OURS, ownerReferences=[reference(owner, controller=True)], finalizers=[HOLD])
    held = api.delete(ENDPOINT_SLICE, "held")
    theirs = foreign("theirs", OURS | {MANAGED_BY: "example.com"})
    foreign("inherited", OURS, ownerReferences=[reference(other, controller=True)])
    run_pods(api, "a")
    api.patch(SERVICE, "web", {"spec": {"selector": WEB}})
    becomes(lambda: (sizes(api), api.get(ENDPOINT_SLICE, "inherited")), ([0, 1], None))
    for untouched in (theirs, held):
        assert version(api.get(ENDPOINT_SLICE, untouched)) == version(untouched)
    api.release(ENDPOINT_SLICE, held)


def test_outside_edits_and_deletions_are_repaired(api):
    run_pods(api, "a")
    api.create(SERVICE, service())
    first = eventually(lambda: only_slice(api))
    metadata = {"labels": {"extra": "x"}, "annotations": {"note": "kept"}}
    edit = {"metadata": metadata, "endpoints": [*first["endpoints"], {"addresses": ["10.9.9.9"]}]}
    api.patch(ENDPOINT_SLICE, first, edit)
    becomes(lambda: only_slice(api)["endpoints"], first["endpoints"])
    assert only_slice(api)["metadata"]["labels"] == OURS
    assert annotation(only_slice(api), "note") == "kept"
    api.delete(ENDPOINT_SLICE, first)
    eventually(lambda: name_of(only_slice(api)) != name_of(first))
    assert members(api) == ["a"]


def test_a_service_being_deleted_gets_no_new_slice(api):
    api.create(SERVICE, service(metadata={"finalizers": [HOLD]}))
    eventually(lambda: slices(api))
    # Stock's collector lets go of an owner whose dependents it has yet to see, and they stay.
    await_collector(api, ENDPOINT_SLICE, addressType="IPv4")
    assert terminating(api.delete(SERVICE, "web", "Foreground"))
    becomes(lambda: slices(api), [])
    run_pods(api, "a")
    stays(lambda: slices(api), [], 1.5)
    api.release(SERVICE, "web")


def test_writes_carry_the_time_of_their_trigger(api):
    def trigger():
        return annotation(only_slice(api), TRIGGER_TIME)

    run_pods(api, "a")
    created = api.create(SERVICE, service())["metadata"]["creationTimestamp"]
    becomes(trigger, created)
    eventually(lambda: format_time(datetime.now(UTC)) > created)
    becomes(trigger, condition(set_ready(api, "a", False), "Ready")["lastTransitionTime"])
    api.patch(SERVICE, "web", {"metadata": {"labels": {"no": "trigger"}}})
    becomes(trigger, None)
