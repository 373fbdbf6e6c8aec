"""Endpoints of Services with a selector."""

import time
from datetime import UTC, datetime

from tests.support.networking import (
    DUAL_STACK,
    HEADLESS,
    HTTP,
    LEADER,
    TRIGGER_TIME,
    WEB,
    annotation,
    endpoints,
    listening,
    named_ports,
    run_pods,
    service,
    set_ready,
    start_only,
    stray_pod,
    subset,
    subsets,
    version,
)
from tests.support.objects import NOWHERE, condition, limit, pod
from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import ENDPOINTS, POD, RESOURCE_QUOTA, SERVICE
from trimtab.model.times import format_time

MANAGED = {"endpoints.kubernetes.io/managed-by": "endpoint-controller"}
OVER_CAPACITY = "endpoints.kubernetes.io/over-capacity"


def web(api):
    return eventually(lambda: api.get(ENDPOINTS, "web"))


def test_endpoints_describe_the_service_and_go_with_it(api):
    [made] = run_pods(api, "a", spec={"hostname": "h", "subdomain": "web"})
    api.create(SERVICE, service(metadata={"labels": {"tier": "a"}}))
    target = {"kind": "Pod", "namespace": api.namespace, "name": "a"}
    address = {
        "ip": made["status"]["podIP"],
        "hostname": "h",
        "nodeName": "node-1",
        "targetRef": target | {"uid": made["metadata"]["uid"]},
    }
    becomes(lambda: web(api).get("subsets"), [{"addresses": [address], "ports": [HTTP]}])
    assert web(api)["metadata"]["labels"] == MANAGED | {"tier": "a"}
    assert "ownerReferences" not in web(api)["metadata"]
    api.patch(SERVICE, "web", {"metadata": {"labels": {"tier": None, "new": "b"}}})
    becomes(lambda: web(api)["metadata"]["labels"], MANAGED | {"new": "b"})
    api.delete(ENDPOINTS, "web")
    becomes(lambda: subsets(api), [([8080], ["a"], [])])
    api.delete(SERVICE, "web")
    becomes(lambda: subsets(api), None)


def test_a_headless_service_needs_no_ports(api):
    api.create(SERVICE, service(clusterIP="None", ports=[]))
    becomes(lambda: subsets(api), [])
    run_pods(api, "a")
    becomes(lambda: subsets(api), [([], ["a"], [])])
    assert web(api)["metadata"]["labels"] == MANAGED | {HEADLESS: ""}


def test_services_without_a_selector_are_skipped(api):
    run_pods(api, "a")
    api.create(SERVICE, service("manual", selector=None))
    own = api.create(ENDPOINTS, endpoints(subset("10.1.0.1"), name="manual"))
    api.create(SERVICE, service("alias", type="ExternalName", externalName="example.com"))
    api.create(SERVICE, service())
    web(api)
    stays(lambda: api.names(ENDPOINTS), ["manual", "web"], 0.5)
    assert version(api.get(ENDPOINTS, "manual")) == version(own)


def test_unready_pods_are_set_apart_and_terminating_ones_omitted(api):
    api.create(SERVICE, service())
    api.create(SERVICE, service("all", publishNotReadyAddresses=True))
    run_pods(api, "unready", script="never-ready")
    run_pods(api, "ready", "leaving", script="stop-after=20s")
    run_pods(api, "finished", script="exit=1", spec={"restartPolicy": "Never"})
    stray_pod(api, "stray", f"absent-{api.namespace}", "10.1.0.1")
    api.create(POD, pod("pending", WEB, spec=NOWHERE))
    api.delete(POD, "leaving")
    becomes(lambda: subsets(api), [([8080], ["ready", "stray"], ["unready"])])
    becomes(lambda: subsets(api, "all"), [([8080], ["leaving", "ready", "stray", "unready"], [])])


def test_ports_with_the_same_addresses_share_a_subset(api):
    api.create(SERVICE, service(ports=named_ports("http", "https", "admin")))
    run_pods(api, "full", spec=listening(http=1, https=2, admin=3))
    run_pods(api, "partial", spec=listening(http=1, https=2))
    run_pods(api, "deaf")
    run_pods(api, "other", spec=listening(http=4), script="never-ready")
    expected = [([1, 2], ["full", "partial"], []), ([3], ["full"], []), ([4], [], ["other"])]
    becomes(lambda: subsets(api), expected)


def test_only_the_primary_family_is_listed(api):
    stray_pod(api, "both", f"absent-{api.namespace}", "10.1.0.1", "fd00::1")
    stray_pod(api, "v4", f"absent-{api.namespace}", "10.1.0.2")
    api.create(SERVICE, service(ipFamilies=["IPv6", "IPv4"], **DUAL_STACK))
    becomes(lambda: subsets(api), [([8080], ["both"], [])])
    assert web(api)["subsets"][0]["addresses"][0]["ip"] == "fd00::1"


def test_an_outside_edit_lasts_until_the_next_change(api):
    run_pods(api, "a")
    api.create(SERVICE, service())
    edit = {"metadata": {"annotations": {"note": "kept"}}, "subsets": None}
    api.patch(ENDPOINTS, web(api), edit)
    stays(lambda: subsets(api), [], 0.5)
    run_pods(api, "b")
    becomes(lambda: subsets(api), [([8080], ["a", "b"], [])])
    assert annotation(web(api), "note") == "kept"


def test_writes_carry_the_time_of_their_trigger(api):
    def trigger():
        return annotation(web(api), TRIGGER_TIME)

    run_pods(api, "a")
    created = api.create(SERVICE, service())["metadata"]["creationTimestamp"]
    assert trigger() == created
    eventually(lambda: format_time(datetime.now(UTC)) > created)
    becomes(trigger, condition(set_ready(api, "a", False), "Ready")["lastTransitionTime"])
    api.patch(SERVICE, "web", {"metadata": {"labels": {"no": "trigger"}}})
    becomes(trigger, None)


def test_the_order_of_a_services_ports_causes_no_write(api):
    run_pods(api, "a", "b", spec=listening(http=1, https=2, admin=3))
    ports = named_ports("http", "https", "admin")
    api.create(SERVICE, service(ports=ports))
    becomes(lambda: subsets(api), [([1, 2, 3], ["a", "b"], [])])
    before = version(web(api))
    api.patch(SERVICE, "web", {"spec": {"ports": ports[::-1]}})
    api.patch(POD, "a", {"metadata": {"annotations": {"x": "y"}}})
    stays(lambda: version(web(api)), before)


def test_a_refused_create_is_announced_and_retried(api):
    limit(api, "none", {"count/endpoints": "0"})
    api.create(SERVICE, service())
    # Stock files this Event under the namespace "default".
    event = eventually(lambda: api.within("").events("web", "FailedToCreateEndpoint"))[0]
    assert (event["type"], event["source"]["component"]) == ("Warning", "endpoint-controller")
    api.delete(RESOURCE_QUOTA, "none")
    becomes(lambda: subsets(api), [])


def test_over_1000_addresses_are_truncated_and_ready_ones_kept(api):
    """Each pod lacks one port of 33, so it is in 32 subsets, and counts 32 times."""

    def counts():
        found = subsets(api) or []
        ready, unready = (sum(len(each[column]) for each in found) for column in (1, 2))
        return ready, unready, annotation(web(api), OVER_CAPACITY)

    numbers = {f"p{i}": 1000 + i for i in range(33)}
    for lacking in numbers:
        run_pods(api, lacking, spec=listening(**{n: numbers[n] for n in numbers if n != lacking}))
    api.create(SERVICE, service(ports=named_ports(*numbers)))
    becomes(counts, (1000, 0, "truncated"))
    for name in ("p0", "p1"):
        set_ready(api, name, False)
    becomes(counts, (31 * 32, 8, "truncated"))
    for name in ("p0", "p1", "p2"):
        api.delete(POD, name)
    eventually(lambda: counts()[1:] == (0, None))


def test_endpoints_without_a_service_are_deleted_at_start_up_only(bare, space, manager):
    space.create(SERVICE, service("manual", selector=None))
    for name in ("manual", "leftover"):
        space.create(ENDPOINTS, endpoints(subset("10.1.0.1"), name=name))
    space.create(ENDPOINTS, endpoints(name="election", annotations=LEADER))
    start_only(bare, manager, ["endpoints"])
    becomes(lambda: space.names(ENDPOINTS), ["election", "manual"])
    space.create(ENDPOINTS, endpoints(subset("10.1.0.1"), name="early"))
    space.create(ENDPOINTS, endpoints(name="restored", labels=MANAGED))
    space.create(SERVICE, service())
    web(space)
    stays(lambda: space.names(ENDPOINTS), ["early", "election", "manual", "restored", "web"], 0.5)
    space.delete(SERVICE, "manual")
    becomes(lambda: space.get(ENDPOINTS, "manual"), None)


def test_the_batch_period_gathers_pod_changes(bare, space, manager):
    start_only(bare, manager, ["endpoints"], "--endpoint-updates-batch-period=2s")
    space.create(SERVICE, service())
    web(space)
    began = time.monotonic()
    run_pods(space, "a", "b")
    eventually(lambda: subsets(space))
    assert time.monotonic() - began >= 2
    # On a slow machine, the period may end between the two pods' starts.
    becomes(lambda: subsets(space), [([8080], ["a", "b"], [])])
