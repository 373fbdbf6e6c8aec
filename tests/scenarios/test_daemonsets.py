"""DaemonSets: which nodes get a pod, and how pods are replaced."""

import re

import pytest

from tests.support.api import name_of, unique
from tests.support.networking import ZONE
from tests.support.objects import owner_names, pod, pod_template, reference, rescript
from tests.support.sets import (
    NODES,
    ON_DELETE,
    ON_ONE_NODE,
    REVISION,
    WEB,
    counts_become,
    daemon_set,
    edit,
    nodes_bound,
    nodes_served,
    own_node,
    start,
    status,
    taint,
    uids,
)
from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import CONTROLLER_REVISION, DAEMON_SET, NODE, POD

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
BRIEFLY = 0.5


def requiring(*terms):
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}}


def term(key, operator, *values, among="matchExpressions"):
    return {among: [{"key": key, "operator": operator, "values": list(values)}]}


def tolerating(name, effect):
    return {"key": f"node.kubernetes.io/{name}", "operator": "Exists", "effect": effect}


def nudge(api):
    """Stock overlooks some changes of nodes until the set or one of its pods changes."""
    api.patch(DAEMON_SET, "web", {"metadata": {"labels": {"nudge": unique("n")}}})


def test_each_node_gets_a_pod_that_is_pinned_to_it(api):
    preferred = [{"weight": 1, "preference": term("a", "Exists")}]
    spec = requiring(term(ZONE, "Exists"))
    spec["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"] = preferred
    owner = start(api, DAEMON_SET, daemon_set(pod_template(WEB, spec=spec)))
    [revision] = api.list(CONTROLLER_REVISION)
    marks = {REVISION: revision["metadata"]["labels"][REVISION], "pod-template-generation": "1"}
    assert nodes_served(api) == NODES
    for made in api.list(POD):
        metadata, affinity = made["metadata"], made["spec"]["affinity"]["nodeAffinity"]
        assert re.fullmatch(r"web-[a-z0-9]{5}", metadata["name"])
        assert metadata["labels"] == WEB | marks
        controller = reference(owner, controller=True, blockOwnerDeletion=True)
        assert metadata["ownerReferences"] == [controller]
        pin = term("metadata.name", "In", made["spec"]["nodeName"], among="matchFields")
        assert (affinity[REQUIRED], len(affinity)) == ({"nodeSelectorTerms": [pin]}, 2)
    counted = ("desiredNumberScheduled", "currentNumberScheduled", "updatedNumberScheduled")
    expected = dict.fromkeys([*counted, "numberReady", "numberAvailable"], 3)
    assert owner["status"] == expected | {"numberMisscheduled": 0, "observedGeneration": 1}


@pytest.mark.parametrize("host_network", [False, True])
def test_pods_tolerate_a_nodes_troubles_for_ever(api, host_network):
    own = [{"key": "own", "operator": "Exists"}, tolerating("unreachable", "NoExecute")]
    spec = {"tolerations": [own[0], own[1] | {"tolerationSeconds": 5}], "hostNetwork": host_network}
    start(api, DAEMON_SET, daemon_set(pod_template(WEB, spec=spec | ON_ONE_NODE)))
    names = ["disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"]
    names += ["network-unavailable"] * host_network
    added = [tolerating("not-ready", "NoExecute"), *(tolerating(n, "NoSchedule") for n in names)]
    assert [made["spec"]["tolerations"] for made in api.list(POD)] == [own + added]


@pytest.mark.parametrize(
    ("spec", "nodes"),
    [
        ({"nodeName": "node-2"}, ["node-2"]),
        (ON_ONE_NODE | requiring(term(ZONE, "NotIn", "zone-a")), []),
        (requiring({}, term(ZONE, "In", "zone-a"), term(ZONE, "In", "zone-c")), NODES[::2]),
        (requiring(term("metadata.name", "NotIn", "node-1", among="matchFields")), NODES[1:]),
    ],
    ids=["name", "selector and affinity", "any term", "field"],
)
def test_the_template_chooses_the_nodes(api, spec, nodes):
    start(api, DAEMON_SET, daemon_set(pod_template(WEB, spec=spec)))
    assert nodes_served(api) == nodes


def test_pods_follow_a_nodes_labels(api):
    with own_node(api) as (node, pool):
        spec = pool | requiring(term("size", "Gt", "9"))
        start(api, DAEMON_SET, daemon_set(pod_template(WEB, spec=spec)))
        for size, served in [("10", [node]), ("9", []), ("11", [node]), ("large", [])]:
            api.patch(NODE, node, {"metadata": {"labels": {"size": size}}})
            becomes(lambda: nodes_bound(api), served)
            if not served:
                api.purge(POD)


def test_taints_bar_new_pods_or_all(api):
    with own_node(api) as (node, pool):
        taint(api, node, "NoSchedule")
        start(api, DAEMON_SET, daemon_set(pod_template(WEB, spec=pool)))
        taint(api, node, "PreferNoSchedule")
        becomes(lambda: nodes_bound(api), [node])
        before = uids(api)
        taint(api, node, "NoSchedule")

        def counted():
            nudge(api)
            return status(api, DAEMON_SET, "desiredNumberScheduled", "numberMisscheduled")

        becomes(counted, (0, 1))
        assert uids(api) == before
        taint(api, node, "NoExecute")
        becomes(lambda: uids(api), set())
        api.purge(POD)
        tolerations = [{"key": "example.com/a", "value": "b"}]
        edit(api, DAEMON_SET, template={"spec": {"tolerations": tolerations}})
        becomes(lambda: nodes_bound(api), [node])


def test_an_unscheduled_pod_counts_for_its_node_and_goes_with_it(api):
    with own_node(api) as (node, pool):
        template = pod_template(WEB, spec=pool | {"schedulerName": "absent"})
        api.create(DAEMON_SET, daemon_set(template))
        counts_become(api, currentNumberScheduled=1, numberUnavailable=1)
        assert nodes_served(api) == [node]
        api.delete(NODE, node)

        def left():
            nudge(api)
            return api.names(POD)

        becomes(left, [])


def test_the_oldest_scheduled_pod_of_a_node_is_kept(api):
    pinned = requiring(term("metadata.name", "In", "node-1", among="matchFields"))
    api.create(POD, pod("a-unscheduled", WEB, spec=pinned | {"schedulerName": "absent"}))
    for name in ("b-oldest", "c-younger"):
        api.create(POD, pod(name, WEB, spec={"nodeName": "node-1"}))
    api.create(DAEMON_SET, daemon_set(pod_template(WEB, spec=ON_ONE_NODE), **ON_DELETE))
    becomes(lambda: {name_of(p): owner_names(p) for p in api.list(POD)}, {"b-oldest": ["web"]})


def test_a_terminating_pod_is_replaced_only_when_it_has_stopped(api):
    start(api, DAEMON_SET, daemon_set(pod_template(WEB, spec=ON_ONE_NODE)))
    [old] = api.names(POD)
    rescript(api, old, "stop-after=30s")
    api.delete(POD, old)
    stays(lambda: api.names(POD), [old], BRIEFLY)
    rescript(api, old, None)
    becomes(lambda: nodes_served(api), ["node-1"])


def test_a_succeeded_pod_is_replaced(api):
    start(api, DAEMON_SET, daemon_set(pod_template(WEB, spec=ON_ONE_NODE)))
    before = uids(api)
    api.patch(POD, api.names(POD)[0], {"status": {"phase": "Succeeded"}}, "status")
    eventually(lambda: uids(api) - before)
    assert eventually(lambda: api.events("web", "SucceededDaemonPod"))[0]["type"] == "Normal"


def test_failed_pods_are_replaced_ever_more_slowly(cluster, api):
    mark = cluster.audit.mark()
    api.create(DAEMON_SET, daemon_set(pod_template(WEB, "reject", ON_ONE_NODE)))

    def creations():
        writes = cluster.audit.writes(mark, namespace=api.namespace, resource="pods", code=201)
        return len(writes) >= 4 and [write.received for write in writes]

    first, _, _, fourth, *_ = eventually(creations)
    assert (fourth - first).total_seconds() >= 1 + 2
    assert eventually(lambda: api.events("web", "FailedDaemonPod"))[0]["type"] == "Warning"


def test_pods_become_available_after_min_ready_seconds(api):
    api.create(DAEMON_SET, daemon_set(pod_template(WEB, spec=ON_ONE_NODE), minReadySeconds=99))
    counts_become(api, numberReady=1, numberAvailable=0, numberUnavailable=1)
    edit(api, DAEMON_SET, minReadySeconds=2)
    counts_become(api, numberReady=1, numberAvailable=1, numberUnavailable=0)
