"""EndpointGroups beside stock. The corners of the plan are in tests/unit."""

import re

import pytest

from tests.support.api import Refused, name_of
from tests.support.commands import ROOT
from tests.support.endpoint_groups import GROUPER, SPARE, group, ready_in, served, verdict
from tests.support.networking import (
    DUAL_STACK,
    HEADLESS,
    MANAGED_BY,
    MIRRORER,
    SLICER,
    WEB,
    endpoints,
    listening,
    members,
    named_ports,
    only_slice,
    run_pods,
    service,
    set_ready,
    slices,
    subset,
    version,
)
from tests.support.objects import condition, named, owner_names
from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import (
    DEPLOYMENT,
    ENDPOINT_GROUP,
    ENDPOINT_SLICE,
    ENDPOINTS,
    POD,
    RESOURCE_QUOTA,
    SERVICE,
)


def serve(api, **fields):
    """A group that has filled its Service with the pod "a". Returns the slice."""
    api.create(SERVICE, service(selector=None))
    run_pods(api, "a")
    api.create(ENDPOINT_GROUP, group(**fields))
    becomes(lambda: verdict(api), "PodsReady")
    return only_slice(api, manager=GROUPER)


def test_the_example_falls_back_and_shows_it_in_its_columns(cluster, api):
    def kubectl(*arguments):
        return cluster.kubectl("-n", api.namespace, *arguments)

    def tracks():
        return [name.split("-")[1] for name in served(api, "shop")]

    kubectl("apply", "-f", ROOT / "examples/endpointgroup.yaml")
    kubectl("wait", "--for=condition=Ready", "endpointgroup/shop")
    becomes(tracks, ["stable", "stable"])
    api.patch(DEPLOYMENT, "shop-stable", {"spec": {"replicas": 0}})
    becomes(tracks, ["standby"])
    row = ["shop", "shop", "True", "UsingFallback", "0", "1", "true"]
    becomes(lambda: kubectl("get", "epg", "--no-headers").split()[:-1], row)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"selector": {}}, "an empty selector would match everything"),
        ({"fallback": {"selector": {"matchLabels": {}}}}, "an empty selector would match"),
        ({"fallback": {"minReady": 2}}, "spec.fallback.selector: Required"),
        ({"min_ready": 0}, "must be at least 1"),
        ({"service": "other/web"}, "must be a name of lower-case letters"),
        ({"service": ""}, "must be a name of lower-case letters"),
        ({"selector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}, "need values"),
        ({"selector": {"matchExpressions": [{"key": "a", "operator": "Is"}]}}, "Unsupported"),
    ],
)
def test_a_bad_group_is_refused_when_applied(cluster, spec, words):
    with pytest.raises(Refused, match=words):
        cluster.api.within("default").create(ENDPOINT_GROUP, group(**spec))


def test_the_slices_are_those_that_stock_writes_for_the_same_pods(api):
    def picture(name, manager):
        return sorted(
            (
                each["addressType"],
                sorted((port["name"], port["port"]) for port in each["ports"]),
                sorted(each["endpoints"], key=lambda endpoint: endpoint["addresses"]),
                each["metadata"]["labels"].keys(),
            )
            for each in slices(api, name, manager)
        )

    variants = {
        "dual": {**DUAL_STACK, "trafficDistribution": "PreferClose"},
        "headless": {"clusterIP": "None", "publishNotReadyAddresses": True},
    }
    for name, spec in variants.items():
        common = {"ports": named_ports("http", "admin"), "metadata": {"labels": {"team": "x"}}}
        api.create(SERVICE, service(f"{name}-twin", **common, **spec))
        api.create(SERVICE, service(name, selector=None, **common, **spec))
        api.create(ENDPOINT_GROUP, group(name, name))
    # Without a selector, a headless Service is given both families unless it asks for one.
    single = {"ipFamilyPolicy": "SingleStack", "ipFamilies": ["IPv4"]}
    api.patch(SERVICE, "headless", {"spec": single})
    run_pods(api, "both", spec=listening(http=8080, admin=9090))
    run_pods(api, "unready", script="never-ready", spec=listening(http=8081))
    run_pods(api, "leaving", script="stop-after=30s", spec=listening(http=8081))
    api.delete(POD, "leaving")

    def alike():
        for name in variants:
            assert picture(name, GROUPER) == picture(f"{name}-twin", SLICER)
        assert served(api, "dual") == ["both", "both"]
        assert served(api, "headless") == ["both", "leaving", "unready"]
        return True

    eventually(alike)
    assert all(HEADLESS in s["metadata"]["labels"] for s in slices(api, "headless", GROUPER))
    api.delete(POD, "leaving", grace=0)


def test_the_fallback_comes_and_goes_with_no_moment_without_endpoints(api):
    api.create(SERVICE, service(selector=None, ports=named_ports("http")))
    # Two port numbers make two slices, which no single write can swap.
    run_pods(api, "a", spec=listening(http=8080))
    run_pods(api, "spare", labels=SPARE, spec=listening(http=9090))
    api.create(ENDPOINT_GROUP, group(min_ready=1))
    becomes(lambda: served(api), ["a"])
    first = only_slice(api, manager=GROUPER)
    for ready, pod, reason in [(False, "spare", "UsingFallback"), (True, "a", "PodsReady")] * 2:
        set_ready(api, "a", ready)
        becomes(lambda: (served(api), verdict(api)), ([pod], reason))

    seen, history = {name_of(first): first}, []
    for change in api.changes(ENDPOINT_SLICE, version(first)):
        gone = change["type"] == "DELETED"
        seen[name_of(change["object"])] = {"endpoints": []} if gone else change["object"]
        history.append(ready_in(seen.values()))
    assert history == [["a", "spare"], ["spare"], ["a", "spare"], ["a"]] * 2


def test_the_slices_follow_a_service_that_comes_goes_and_changes(api):
    def reaches(reason, count):
        becomes(lambda: (verdict(api), len(slices(api, manager=GROUPER))), (reason, count))

    api.create(ENDPOINT_GROUP, group())
    reaches("ServiceNotFound", 0)
    api.create(SERVICE, service(selector=None))
    reaches("NoReadyPods", 1)
    run_pods(api, "a")
    reaches("PodsReady", 1)
    api.delete(SERVICE, "web")
    reaches("ServiceNotFound", 0)
    api.create(SERVICE, service(selector=None, type="ExternalName", externalName="example.com"))
    reaches("ServiceIsExternalName", 0)
    api.patch(SERVICE, "web", {"spec": {"type": "ClusterIP", "externalName": None}})
    reaches("PodsReady", 1)
    api.patch(SERVICE, "web", {"spec": {"selector": WEB}})
    reaches("ServiceHasSelector", 0)


def test_deleting_what_the_condition_names_hands_over_a_service_that_had_a_selector(cluster, api):
    api.create(SERVICE, service())
    run_pods(api, "a")
    becomes(lambda: members(api), ["a"])
    eventually(lambda: (api.get(ENDPOINTS, "web") or {}).get("subsets"))
    api.create(ENDPOINT_GROUP, group())
    api.patch(SERVICE, "web", {"spec": {"selector": None}})
    becomes(lambda: verdict(api), "ServiceClaimed")
    assert served(api) == []

    deleted = set()

    def follow_the_advice():
        # More than once, in case stock has not yet heard that the selector is gone.
        message = condition(api.get(ENDPOINT_GROUP, "web"), "Accepted")["message"]
        if culprits := re.findall(r"\w+/[-\w]+", message):
            cluster.kubectl("-n", api.namespace, "delete", "--ignore-not-found", *culprits)
            deleted.update(culprits)
        return served(api), verdict(api, type_="Accepted")

    stocks = name_of(only_slice(api))
    becomes(follow_the_advice, (["a"], "Accepted"))
    assert {"endpoints/web", f"endpointslice/{stocks}"} <= deleted


def test_the_first_group_keeps_the_service_and_the_next_takes_over_when_it_goes(api):
    api.create(ENDPOINT_GROUP, group("older", "elsewhere", SPARE))
    run_pods(api, "spare", labels=SPARE)
    before = serve(api)
    api.patch(ENDPOINT_GROUP, "older", {"spec": {"serviceName": "web"}})
    becomes(lambda: verdict(api, "older"), "ServiceClaimed")
    assert only_slice(api, manager=GROUPER) == before

    api.delete(SERVICE, "web")
    becomes(lambda: verdict(api), "ServiceNotFound")
    api.create(SERVICE, service(selector=None))
    becomes(lambda: served(api), ["a"])

    api.delete(ENDPOINT_GROUP, "web")
    becomes(lambda: (served(api), verdict(api, "older")), (["spare"], "PodsReady"))
    becomes(lambda: owner_names(only_slice(api, manager=GROUPER)), ["older"])


@pytest.mark.parametrize("policy", ["Background", "Foreground"])
def test_the_slices_move_and_go_with_their_group(api, policy):
    serve(api)
    api.create(SERVICE, service("next", selector=None))
    api.patch(ENDPOINT_GROUP, "web", {"spec": {"serviceName": "next"}})
    becomes(lambda: (slices(api, manager=GROUPER), served(api, "next")), ([], ["a"]))
    api.delete(ENDPOINT_GROUP, "web", policy)
    becomes(lambda: api.names(ENDPOINT_SLICE) + api.names(ENDPOINT_GROUP), [])


def test_orphaned_slices_stay_and_a_new_group_adopts_them(api):
    before = serve(api)
    api.delete(ENDPOINT_GROUP, "web", "Orphan")
    becomes(lambda: api.names(ENDPOINT_GROUP), [])
    stays(lambda: served(api), ["a"], seconds=1.5)
    api.create(ENDPOINT_GROUP, group("heir"))
    becomes(lambda: owner_names(api.get(ENDPOINT_SLICE, before)), ["heir"])


def test_an_edited_or_deleted_slice_is_repaired(api):
    first = serve(api)
    api.patch(ENDPOINT_SLICE, first, {"endpoints": [], "metadata": {"labels": {MANAGED_BY: None}}})
    becomes(lambda: served(api), ["a"])
    assert api.names(ENDPOINT_SLICE) == [name_of(first)]
    api.delete(ENDPOINT_SLICE, first)
    becomes(lambda: served(api), ["a"])


def test_a_slice_that_the_server_refuses_shows_in_the_condition_until_it_is_written(api):
    hard = {"count/endpointslices.discovery.k8s.io": "0"}
    api.create(RESOURCE_QUOTA, named("slices") | {"spec": {"hard": hard}})
    eventually(lambda: api.get(RESOURCE_QUOTA, "slices")["status"].get("used"))
    eventually(lambda: api.is_refused(ENDPOINT_SLICE, named("probe") | {"addressType": "IPv4"}))
    api.create(SERVICE, service(selector=None))
    api.create(ENDPOINT_GROUP, group())
    becomes(lambda: verdict(api), "WriteFailed")
    assert "exceeded quota" in condition(api.get(ENDPOINT_GROUP, "web"), "Ready")["message"]
    api.delete(RESOURCE_QUOTA, "slices")
    becomes(lambda: verdict(api), "NoReadyPods")


def check_that_each_keeps_to_its_own_slices(cluster, api):
    """With all three slice controllers at work on one Service, in turn and at once."""
    mark = cluster.audit.mark()
    ours = name_of(serve(api))
    api.create(ENDPOINTS, endpoints(subset("192.0.2.1")))
    mirrored = name_of(eventually(lambda: only_slice(api, manager=MIRRORER)))
    becomes(lambda: verdict(api, type_="Accepted"), "ServiceShared")
    run_pods(api, "b")
    becomes(lambda: served(api), ["a", "b"])
    api.patch(SERVICE, "web", {"spec": {"selector": WEB}})
    becomes(lambda: (members(api), served(api)), (["a", "b"], []))
    becomes(lambda: slices(api, manager=MIRRORER), [])
    sliced = name_of(only_slice(api))

    def writers():
        by_slice = {}
        for write in cluster.audit.writes(mark, namespace=api.namespace, resource="endpointslices"):
            by_slice.setdefault(write.name, set()).add(write.user)
        # A create is logged without a name if the server picks it.
        assert {ours, mirrored} <= by_slice.keys()
        return by_slice

    by_slice = eventually(writers)
    [grouper] = by_slice.pop(ours)
    assert {mirrored} <= by_slice.keys() <= {mirrored, sliced, ""}
    assert grouper not in set().union(*by_slice.values())
    return grouper


def test_stock_and_trimtab_never_write_each_others_slices(cluster, api):
    assert check_that_each_keeps_to_its_own_slices(cluster, api) != "stock"


def test_nor_do_trimtabs_own_slice_controllers(bare, space):
    bare.start_trimtab(controllers=["endpointgroup"])
    bare.start_trimtab(controllers=["endpointslice", "endpointslice-mirroring"])
    check_that_each_keeps_to_its_own_slices(bare, space)
    space.purge(ENDPOINT_GROUP)


def test_a_restart_writes_only_what_changed_meanwhile(bare, space):
    first = bare.start_trimtab(controllers=["endpointgroup"])
    serve(space)
    space.create(SERVICE, service("other", selector=None))
    space.create(ENDPOINT_GROUP, group("loser"))
    space.create(ENDPOINT_GROUP, group("moved", "other"))
    becomes(lambda: verdict(space, "loser"), "ServiceClaimed")
    becomes(lambda: verdict(space, "moved"), "PodsReady")
    stale = name_of(only_slice(space, "other", GROUPER))
    first.kill()
    space.patch(ENDPOINT_GROUP, "moved", {"spec": {"serviceName": "absent"}})

    mark = bare.audit.mark()
    bare.start_trimtab(controllers=["endpointgroup"])
    space.patch(POD, "a", {"metadata": {"labels": {"beside": "the-point"}}})

    def writes():
        return sorted((w.verb, w.name) for w in bare.audit.writes(mark, namespace=space.namespace))

    becomes(writes, [("delete", stale), ("update", "moved")])
    stays(writes, [("delete", stale), ("update", "moved")], seconds=1.5)
    space.purge(ENDPOINT_GROUP)
