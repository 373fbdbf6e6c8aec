"""ReplicaSets and ReplicationControllers."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.api import name_of
from tests.support.objects import (
    HOLD,
    NOWHERE,
    active_pods,
    await_pod_cache,
    condition,
    config_map,
    is_ready,
    limit,
    owner_names,
    pod,
    pod_template,
    reference,
    replicas,
    terminating,
)
from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import NAMESPACE, POD, REPLICA_SET, REPLICATION_CONTROLLER, RESOURCE_QUOTA
from trimtab.model.times import format_time, parse_time

WEB = {"app": "web"}


@pytest.fixture(params=[REPLICA_SET, REPLICATION_CONTROLLER], ids=lambda kind: kind.name)
def kind(request):
    return request.param


def status(api, kind, name="web"):
    return api.get(kind, name)["status"]


def settled(count, generation=1):
    fields = ("replicas", "fullyLabeledReplicas", "readyReplicas", "availableReplicas")
    counts = dict.fromkeys(fields, count) if count else {"replicas": 0}
    return counts | {"observedGeneration": generation}


def start(api, kind, count, template=None):
    owner = api.create(kind, replicas(kind, "web", count, template))
    becomes(lambda: status(api, kind), settled(count))
    return owner


def scale(api, kind, count):
    api.patch(kind, "web", {"spec": {"replicas": count}})


def active_names(api, labels=""):
    return sorted(map(name_of, active_pods(api, labels)))


def test_pods_are_made_from_the_template(api, kind):
    extras = {"annotations": {"note": "<ü&>"}, "finalizers": [HOLD]}
    owner = start(api, kind, 3, pod_template(WEB | {"tier": "a"}, spec={"hostname": "h"}, **extras))
    pods = api.list(POD)
    assert len(pods) == 3
    for made in pods:
        metadata = made["metadata"]
        assert re.fullmatch(r"web-[a-z0-9]{5}", metadata["name"])
        assert metadata["generateName"] == "web-"
        assert metadata["labels"] == WEB | {"tier": "a"}
        assert {name: metadata[name] for name in extras} == extras
        assert metadata["ownerReferences"] == [
            reference(owner, controller=True, blockOwnerDeletion=True)
        ]
        assert made["spec"]["hostname"] == "h"
        api.release(POD, made)
    assert "annotations" not in api.get(kind, "web")["metadata"]
    assert "finalizers" not in api.get(kind, "web")["metadata"]


def test_a_long_name_is_cut_to_fit(api):
    template = pod_template(WEB)
    body = replicas(REPLICA_SET, "web", 1, template) | {"metadata": {"name": "w" * 200}}
    api.create(REPLICA_SET, body)
    [name] = eventually(lambda: api.names(POD))
    assert re.fullmatch(r"w{58}[a-z0-9]{5}", name)


def test_scaling_writes_exactly_the_difference(cluster, api, kind):
    mark = cluster.audit.mark()
    start(api, kind, 2)
    for generation, count in enumerate([20, 5, 0], start=2):
        scale(api, kind, count)
        becomes(lambda: status(api, kind), settled(count, generation))
    becomes(lambda: api.names(POD), [])
    verbs = [w.verb for w in cluster.audit.writes(mark, namespace=api.namespace, resource="pods")]
    assert verbs == ["create"] * 20 + ["delete"] * 20


def test_events_name_the_pods(api, kind):
    start(api, kind, 1)
    [name] = api.names(POD)
    scale(api, kind, 0)
    source = "replicaset-controller" if kind == REPLICA_SET else "replication-controller"
    for reason, message in [("SuccessfulCreate", "Created"), ("SuccessfulDelete", "Deleted")]:
        [event] = eventually(lambda reason=reason: api.events("web", reason))
        assert event["message"] == f"{message} pod: {name}"
        assert (event["type"], event["source"]["component"]) == ("Normal", source)
        assert event["involvedObject"]["kind"] == kind.name


def test_many_events_are_combined(api):
    start(api, REPLICA_SET, 15)

    def counts():
        return sorted(event["count"] for event in api.events("web", "SuccessfulCreate"))

    becomes(counts, [1] * 9 + [6])


def test_a_terminating_pod_is_replaced_at_once(api, kind):
    start(api, kind, 1, pod_template(WEB, "stop-after=30s"))
    [old] = api.names(POD)
    api.delete(POD, old)
    eventually(lambda: active_names(api) not in ([], [old]))
    assert terminating(api.get(POD, old))
    becomes(lambda: status(api, kind), settled(1))
    for name in api.names(POD):
        api.delete(POD, name, grace=0)


@pytest.mark.parametrize("phase", ["Failed", "Succeeded"])
def test_a_finished_pod_is_replaced_and_left_in_place(api, phase):
    api.create(REPLICA_SET, replicas(REPLICA_SET, "web", 1, pod_template(WEB, spec=NOWHERE)))
    [old] = eventually(lambda: api.names(POD))
    api.patch(POD, old, {"status": {"phase": phase}}, "status")
    becomes(lambda: len(api.names(POD)), 2)
    stays(lambda: (len(api.names(POD)), terminating(api.get(POD, old))), (2, False))


def test_matching_orphans_are_adopted(api, kind):
    bystander = config_map(api, "bystander")
    api.create(POD, pod("stray", WEB, ownerReferences=[reference(bystander)]))
    api.create(POD, pod("taken", WEB, ownerReferences=[reference(bystander, controller=True)]))
    api.create(POD, pod("other", {"app": "other"}))
    await_pod_cache(api)
    api.create(kind, replicas(kind, "web", 2, pod_template(WEB | {"tier": "a"})))
    becomes(lambda: status(api, kind), settled(2) | {"fullyLabeledReplicas": 1})
    assert sorted(owner_names(api.get(POD, "stray"))) == ["bystander", "web"]
    assert owner_names(api.get(POD, "taken")) == ["bystander"]
    assert owner_names(api.get(POD, "other")) == []
    assert len(api.names(POD)) == 4


def test_an_orphan_that_appears_later_is_adopted_and_counts(api):
    start(api, REPLICA_SET, 1)
    kept = api.names(POD)
    api.create(POD, pod("late", WEB, spec=NOWHERE))
    becomes(lambda: api.names(POD), kept)


def test_a_pod_that_stops_matching_is_released_and_replaced(api, kind):
    start(api, kind, 1)
    [name] = api.names(POD)
    api.patch(POD, name, {"metadata": {"labels": {"app": "quarantine"}}})
    becomes(lambda: owner_names(api.get(POD, name)), [])
    becomes(lambda: len(active_pods(api, "app=web")), 1)
    assert not terminating(api.get(POD, name))


def test_selector_expressions(api):
    expressions = [
        {"key": "app", "operator": "In", "values": ["web", "www"]},
        {"key": "tier", "operator": "NotIn", "values": ["canary"]},
        {"key": "debug", "operator": "DoesNotExist"},
    ]
    api.create(POD, pod("www", {"app": "www"}))
    api.create(POD, pod("canary", WEB | {"tier": "canary"}))
    api.create(POD, pod("debug", WEB | {"debug": ""}))
    await_pod_cache(api)
    selector = {"matchExpressions": expressions}
    api.create(REPLICA_SET, replicas(REPLICA_SET, "web", 1, selector=selector))
    becomes(lambda: status(api, REPLICA_SET).get("replicas"), 1)
    owners = {name_of(found): owner_names(found) for found in api.list(POD)}
    assert owners == {"www": ["web"], "canary": [], "debug": []}


def test_an_owner_being_deleted_gets_only_status(api, kind):
    start(api, kind, 2)
    api.patch(kind, "web", {"metadata": {"finalizers": [HOLD]}})
    api.delete(kind, "web")
    eventually(lambda: status(api, kind)["observedGeneration"] == 2)
    lost, kept = api.names(POD)
    api.create(POD, pod("stray", WEB))
    api.delete(POD, lost, grace=0)
    becomes(lambda: status(api, kind)["replicas"], 1)
    stays(lambda: {name_of(p): owner_names(p) for p in api.list(POD)}, {kept: ["web"], "stray": []})
    api.release(kind, "web")


def test_availability_waits_for_min_ready_seconds(api, kind):
    api.create(kind, replicas(kind, "web", 1, minReadySeconds=3))
    becomes(lambda: status(api, kind).get("availableReplicas"), 1)
    [made] = api.list(POD)
    ready_since = parse_time(condition(made, "Ready")["lastTransitionTime"])
    assert datetime.now(UTC) - ready_since >= timedelta(seconds=3)


def test_an_unready_pod_is_counted_but_not_ready(api):
    api.create(REPLICA_SET, replicas(REPLICA_SET, "web", 1, pod_template(WEB, "never-ready")))
    eventually(lambda: [p for p in api.list(POD) if p["status"]["phase"] == "Running"])
    expected = {"replicas": 1, "fullyLabeledReplicas": 1, "observedGeneration": 1}
    becomes(lambda: status(api, REPLICA_SET), expected)
    assert not is_ready(api.list(POD)[0])


def test_a_refused_create_sets_a_condition_until_it_succeeds(api, kind):
    limit(api, "pods", {"pods": "2"})
    api.create(kind, replicas(kind, "web", 3))
    failure = eventually(lambda: condition(api.get(kind, "web"), "ReplicaFailure"))
    assert (failure["status"], failure["reason"]) == ("True", "FailedCreate")
    assert "exceeded quota" in failure["message"]
    event = eventually(lambda: api.events("web", "FailedCreate"))[0]
    assert event["type"] == "Warning"
    assert "Error creating: " in event["message"]
    api.delete(RESOURCE_QUOTA, "pods")
    becomes(lambda: status(api, kind), settled(3))


def test_a_failing_batch_ends_the_turn(cluster, api):
    limit(api, "pods", {"pods": "0"})
    mark = cluster.audit.mark()
    api.create(REPLICA_SET, replicas(REPLICA_SET, "web", 400))
    eventually(lambda: condition(api.get(REPLICA_SET, "web"), "ReplicaFailure"))
    assert 0 < len(cluster.audit.writes(mark, namespace=api.namespace, resource="pods")) < 40


def test_a_terminating_namespace_is_no_failure(cluster, api):
    api.create(POD, pod("blocker", finalizers=[HOLD]))
    start(api, REPLICA_SET, 1)
    mark = cluster.audit.mark()
    api.delete(NAMESPACE, api.namespace)
    eventually(lambda: cluster.audit.writes(mark, namespace=api.namespace, code=403))
    becomes(lambda: status(api, REPLICA_SET), settled(0))
    stays(lambda: status(api, REPLICA_SET), settled(0))
    api.release(POD, "blocker")


def test_a_settled_owner_is_not_written_again(cluster, api, kind, manager):
    start(api, kind, 2)
    mark = cluster.audit.mark()
    touched = api.patch(kind, "web", {"metadata": {"labels": {"touched": "yes"}}})
    api.patch(POD, api.names(POD)[0], {"metadata": {"labels": {"touched": "yes"}}})
    # Stock sends its last status again if its cache has yet to show it. That changes nothing.
    excused = f"{kind.plural}/status" if manager == "stock" else None

    def written():
        writes = cluster.audit.writes(mark, namespace=api.namespace)
        return [w for w in writes if w.code < 300 and w.resource != excused]

    stays(written, [])
    assert api.get(kind, "web") == touched


def scripted_pod(api, name, node="ghost-0", phase="Running", ready=3600, restarts=0, **metadata):
    """On a node that does not exist, so that the status written here stays. Its name is this
    test's own: the pods of a node that has been missing for 40 s are collected.
    """
    bound = {"nodeName": f"{node}-{api.namespace}", "terminationGracePeriodSeconds": 0}
    spec = bound if node else NOWHERE
    api.create(POD, pod(name, metadata.pop("labels", WEB), spec=spec, **metadata))
    since = format_time(datetime.now(UTC) - timedelta(seconds=ready or 0))
    container = {"name": "main", "image": "app", "imageID": "", "ready": bool(ready)}
    conditions = [{"type": "Ready", "status": str(bool(ready)), "lastTransitionTime": since}]
    written = {"phase": phase, "conditions": conditions}
    written["containerStatuses"] = [container | {"restartCount": restarts}]
    if node:
        api.patch(POD, name, {"status": written}, "status")


def test_deletion_order(api):
    cost = "controller.kubernetes.io/pod-deletion-cost"
    scripted_pod(api, "h-dear", ready=1, annotations={cost: "5"})
    scripted_pod(api, "g-long-ready", ready=100_000)
    scripted_pod(api, "f-just-ready", ready=100)
    scripted_pod(api, "e-cheap", ready=100_000, annotations={cost: "-5"})
    scripted_pod(api, "d2-unready", ready=None)
    scripted_pod(api, "d1-unready-restarting", ready=None, restarts=3)
    scripted_pod(api, "c-unknown", phase="Unknown", ready=None)
    scripted_pod(api, "b-pending", phase="Pending", ready=None)
    scripted_pod(api, "a-unscheduled", node=None)
    await_pod_cache(api)
    names = api.names(POD)
    api.create(REPLICA_SET, replicas(REPLICA_SET, "web", len(names)))
    becomes(lambda: status(api, REPLICA_SET).get("replicas"), len(names))
    while names := names[1:]:
        scale(api, REPLICA_SET, len(names))
        becomes(lambda: len(active_names(api)), len(names))
        assert active_names(api) == names


def test_a_node_crowded_by_a_sibling_set_is_emptied_first(api):
    parent = [reference(config_map(api, "parent"), controller=True)]
    scripted_pod(api, "alone", node="ghost-1", ready=10)
    scripted_pod(api, "crowded", node="ghost-2", ready=100_000)
    scripted_pod(api, "sibling", node="ghost-2", labels={"app": "old"})
    await_pod_cache(api)
    for name, count in [("old", 1), ("web", 2)]:
        body = replicas(REPLICA_SET, name, count)
        body["metadata"]["ownerReferences"] = parent
        api.create(REPLICA_SET, body)
        becomes(lambda name=name: status(api, REPLICA_SET, name).get("replicas"), count)
    scale(api, REPLICA_SET, 1)
    becomes(lambda: active_names(api), ["alone", "sibling"])
