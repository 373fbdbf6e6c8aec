"""GuardedReplicaSets and GuardedDeployments, with kubectl and with stock's other controllers."""

import random
from collections import Counter
from functools import partial

import pytest
import yaml

from tests.support import rollouts
from tests.support.api import Refused
from tests.support.commands import ROOT
from tests.support.guarded import Guarded, picture
from tests.support.objects import active_pods, condition, named, pod_template, replicas
from tests.support.sequences import deployments
from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import DEPLOYMENT, NAMESPACE, POD, REPLICA_SET, RESOURCE_QUOTA, Kind

AUTOSCALER = Kind("autoscaling", "v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers")
BUDGET = Kind("policy", "v1", "PodDisruptionBudget", "poddisruptionbudgets")
WEB = {"app": "web"}


@pytest.fixture
def guarded(api):
    return Guarded(api)


@pytest.fixture
def kubectl(cluster, api):
    return partial(cluster.kubectl, f"--namespace={api.namespace}")


@pytest.mark.parametrize("kind", ["guardeddeployment", "guardedreplicaset"])
def test_kubectl_applies_awaits_scales_and_deletes_the_example(api, kubectl, kind):
    example = f"--filename={ROOT}/examples/{kind}.yaml"
    kubectl("apply", example)
    kubectl("wait", example, "--for=condition=Available", "--timeout=60s")
    assert len(active_pods(api)) >= 2
    for count in (1, 0):
        kubectl("scale", example, f"--replicas={count}")
        kubectl("wait", example, f"--for=jsonpath={{.status.replicas}}={count}", "--timeout=60s")
        assert len(active_pods(api)) == count
    header, row = (line.split() for line in kubectl("get", example).splitlines())
    assert header[1] == "DESIRED" and row[1:4] == ["0", "0", "0"]
    kubectl("apply", example)
    eventually(lambda: active_pods(api))
    kubectl("delete", example)
    becomes(lambda: api.list(POD), [])


def test_a_manifest_that_kubectl_wrote_for_apps_v1_ports(guarded, kubectl):
    text = kubectl("create", "deployment", "web", "--image=app", "--dry-run=client", "-o", "yaml")
    ported = yaml.safe_load(text) | {"apiVersion": "trimtab.dev/v1", "kind": "GuardedDeployment"}
    ported["spec"]["template"]["metadata"]["creationTimestamp"] = None  # As kubectl 1.33 writes.
    del ported["spec"]["replicas"]
    kubectl("apply", "-f", "-", given=yaml.safe_dump(ported))
    rollouts.rolls_out(guarded)
    found = guarded.get(DEPLOYMENT, "web")
    defaults = {"replicas": 1, "revisionHistoryLimit": 10, "progressDeadlineSeconds": 600}
    assert found["spec"].items() >= (defaults | {"strategy": {"type": "RollingUpdate"}}).items()
    assert {each["observedGeneration"] for each in found["status"]["conditions"]} == {1}
    ported["spec"]["strategy"] = rollouts.RECREATE
    kubectl("apply", "-f", "-", given=yaml.safe_dump(ported))
    rollouts.rolls_out(guarded)


def test_the_manuals_way_to_wait_for_a_rollout_waits_until_its_end(api, guarded, kubectl):
    rollouts.deploy(guarded, 2)
    rollouts.change(guarded, "v2", "start-after=1s")
    kubectl("wait", "gdeploy/web", "--for=condition=Available")
    reason = '{.status.conditions[?(@.type=="Progressing")].reason}'
    kubectl("wait", "gdeploy/web", f"--for=jsonpath={reason}=NewReplicaSetAvailable")
    assert list(map(rollouts.image_of, active_pods(api))) == ["v2", "v2"]


def test_a_guarded_deployment_settles_as_stocks_deployment_does(cluster, guarded):
    stocks, chance = cluster.api.new_namespace(), random.Random(3)

    def agreed():
        seen = picture(stocks)
        assert deployments.is_settled(seen)
        stays(partial(picture, stocks), seen, 0.2)
        assert picture(guarded) == seen
        return seen

    def perform(operation):
        for each in (stocks, guarded):
            operation(each)
        return eventually(agreed, 60)

    for operation in deployments.STORY:
        seen = perform(operation)
    for _ in range(12):
        seen = perform(deployments.choose(chance, seen))
    stocks.delete(NAMESPACE, stocks.namespace)


def test_stocks_autoscaler_and_disruption_budget_work(api, guarded):
    target = {"apiVersion": "trimtab.dev/v1", "kind": "GuardedDeployment", "name": "web"}
    rollouts.deploy(guarded, 1)
    spec = {"scaleTargetRef": target, "minReplicas": 4, "maxReplicas": 5}
    api.create(AUTOSCALER, named("web") | {"spec": spec})
    spec = {"selector": {"matchLabels": WEB}, "maxUnavailable": "25%"}
    api.create(BUDGET, named("web") | {"spec": spec})

    def budget():
        status = api.get(BUDGET, "web")["status"]
        return status["expectedPods"], status["disruptionsAllowed"]

    becomes(budget, (4, 1), timeout=60)
    scale = api.request("GET", guarded._path(DEPLOYMENT, "web", "scale"))
    assert len(api.list(POD, scale["status"]["selector"])) == 4

    def evict(name):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction"} | named(name)
        api.request("POST", POD.path(api.namespace, name, "eviction"), eviction)

    # Its replacement never gets ready, so the budget stays used up.
    rollouts.edit(guarded, paused=True)
    [only] = guarded.list(REPLICA_SET)
    guarded.patch(REPLICA_SET, only, rollouts.template_change("app", "never-ready"))
    first, second, *_ = api.names(POD)
    eventually(lambda: _is_observed(guarded.get(REPLICA_SET, only)))
    evict(first)
    with pytest.raises(Refused, match="disruption budget"):
        evict(second)


def _is_observed(found):
    return found["status"]["observedGeneration"] == found["metadata"]["generation"]


def test_the_selector_reaches_the_scale_subresource_as_text(api, guarded):
    terms = [
        {"key": "tier", "operator": "In", "values": ["b", "a"]},
        {"key": "tier", "operator": "NotIn", "values": ["c"]},
        {"key": "example.com/team", "operator": "Exists"},
        {"key": "retired", "operator": "DoesNotExist"},
    ]
    template = pod_template(WEB | {"tier": "a", "example.com/team": ""})
    selector = {"matchLabels": WEB, "matchExpressions": terms}
    guarded.create(REPLICA_SET, replicas(REPLICA_SET, "web", 1, template, selector=selector))
    text = eventually(lambda: guarded.get(REPLICA_SET, "web").get("status", {}).get("selector"))
    assert text == "app=web,tier in (a,b),tier notin (c),example.com/team,!retired"
    eventually(lambda: api.list(POD, text))


def _with_container(**fields):
    containers = [{"name": "main", "image": "app", **fields}]
    return {"spec": {"template": {"spec": {"containers": containers}}}}


BAD_CONTAINERS = {
    "imagePullPolcy": {"imagePullPolcy": "Always"},
    "containerPort": {"ports": [{"containerPort": 70000}]},
    "command": {"command": "not a list"},
}


@pytest.mark.parametrize("strategy", [rollouts.RECREATE, rollouts.rolling(0, 1)])
def test_a_refused_template_shows_in_a_condition_and_stops_no_pod(cluster, api, guarded, strategy):
    rollouts.deploy(guarded, 2, strategy=strategy)
    before = api.names(POD)

    def failure():
        return condition(guarded.get(DEPLOYMENT, "web"), "ReplicaFailure")

    for word, fields in BAD_CONTAINERS.items():
        guarded.patch(DEPLOYMENT, "web", _with_container(**fields))
        eventually(lambda word=word: word in failure().get("message", ""))
        assert rollouts.verdict(guarded) == ("False", "InvalidTemplate")
    stays(partial(guarded.get, DEPLOYMENT, "web"), guarded.get(DEPLOYMENT, "web"))
    assert api.names(POD) == before and api.events("web", "InvalidTemplate")
    rollouts.edit(guarded, replicas=3)
    becomes(lambda: len(active_pods(api)), 3)
    rollouts.change(guarded, "v2")
    rollouts.rolls_out(guarded)
    assert not failure() and rollouts.sizes(guarded) == {"app": 0, "v2": 3}


def test_a_guarded_replica_set_shows_why_its_pods_are_refused(guarded):
    guarded.create(REPLICA_SET, replicas(REPLICA_SET, "web", 0))

    def failure():
        return condition(guarded.get(REPLICA_SET, "web"), "ReplicaFailure")

    for word, fields in BAD_CONTAINERS.items():
        guarded.patch(
            REPLICA_SET, "web", {"spec": _with_container(**fields)["spec"] | {"replicas": 1}}
        )
        eventually(lambda word=word: word in failure().get("message", ""))
    assert condition(guarded.get(REPLICA_SET, "web"), "Available")["status"] == "False"
    guarded.patch(REPLICA_SET, "web", _with_container())
    becomes(failure, {})
    unreadable = {"template": {"spec": {"topologySpreadConstraints": "zones"}}, "replicas": 0}
    eventually(lambda: active_pods(guarded))
    guarded.patch(REPLICA_SET, "web", {"spec": unreadable})
    becomes(lambda: active_pods(guarded), [])


def test_a_full_quota_does_not_pass_for_a_bad_template(api, guarded):
    rollouts.deploy(guarded, 1, strategy=rollouts.RECREATE)
    api.create(RESOURCE_QUOTA, named("pods") | {"spec": {"hard": {"pods": "1"}}})
    eventually(lambda: api.get(RESOURCE_QUOTA, "pods")["status"].get("used") == {"pods": "1"})
    rollouts.change(guarded, "v2")
    rollouts.rolls_out(guarded)
    assert not api.events("web", "InvalidTemplate")


def test_pods_that_nodes_reject_are_replaced_slowly(api, guarded):
    guarded.create(DEPLOYMENT, rollouts.deployment(2, "reject"))
    becomes(lambda: rollouts.verdict(guarded, "ReplicaFailure"), ("True", "PodsRejected"))
    stays(lambda: len(api.list(POD)) <= 6, True, 2)


def test_scaling_down_keeps_the_spread(api, guarded, kubectl):
    example = yaml.safe_load((ROOT / "examples/guardeddeployment.yaml").read_text())
    example["spec"]["template"]["spec"]["topologySpreadConstraints"][0] |= {
        "whenUnsatisfiable": "DoNotSchedule"
    }
    example["spec"]["replicas"] = 9
    guarded.create(DEPLOYMENT, example | named("web"))
    rollouts.rolls_out(guarded)
    # Without the protection, the pods that have been ready longest would all stay.
    for found in api.list(POD, fields="spec.nodeName=node-3"):
        conditions = [condition(found, "Ready") | {"lastTransitionTime": "2020-01-01T00:00:00Z"}]
        api.patch(POD, found, {"status": {"conditions": conditions}}, "status")
    rollouts.edit(guarded, minReadySeconds=1)
    rollouts.rolls_out(guarded)
    kubectl("scale", "gdeploy/web", "--replicas=3")
    even = {"node-1": 1, "node-2": 1, "node-3": 1}
    becomes(lambda: Counter(found["spec"]["nodeName"] for found in active_pods(api)), even)


def _expression(operator, *values, key="app"):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}


REFUSED = [
    ({"selector": {}}, "would match everything"),
    ({"selector": {"matchLabels": {"app": "other"}}}, "must match the template's labels"),
    ({"selector": {"matchLabels": {"tier": "web"}}}, "must match the template's labels"),
    ({"selector": _expression("In", "other")}, "must match the template's labels"),
    ({"selector": _expression("NotIn", "web")}, "must match the template's labels"),
    ({"selector": _expression("DoesNotExist")}, "must match the template's labels"),
    ({"selector": _expression("Exists", key="tier")}, "must match the template's labels"),
    ({"selector": _expression("In")}, "In and NotIn need values"),
    ({"selector": _expression("DoesNotExist", key="a,b")}, "matchExpressions.0..key"),
    ({"template": {"spec": pod_template({})["spec"]}}, "must match the template's labels"),
    ({"template": pod_template(WEB, spec={"restartPolicy": "Never"})}, "must be Always"),
    ({"template": pod_template(WEB, spec={"activeDeadlineSeconds": 5})}, "is not allowed"),
    ({"template": pod_template(WEB, spec={"containers": []})}, "at least 1"),
    ({"replicas": -1}, "greater than or equal to 0"),
]
REFUSED_OF_DEPLOYMENTS = [
    ({"strategy": rollouts.rolling(0, "0%")}, "cannot both be 0"),
    ({"strategy": rollouts.rolling("2", 1)}, "or a percentage such as 25%"),
    ({"strategy": rollouts.rolling(-1, 1)}, "or a percentage such as 25%"),
    ({"strategy": rollouts.rolling(1, "101%")}, "at most 100%"),
    ({"strategy": rollouts.RECREATE | rollouts.rolling(1, 1)}, "no meaning with the type Recreate"),
    ({"minReadySeconds": 600}, "greater than minReadySeconds"),
]


@pytest.mark.parametrize("kind", [REPLICA_SET, DEPLOYMENT], ids=lambda kind: kind.name)
def test_what_apps_v1_refuses_is_refused_in_plain_words(api, guarded, kind):
    valid = replicas(REPLICA_SET, "web", 0)
    for change, words in REFUSED + REFUSED_OF_DEPLOYMENTS * (kind == DEPLOYMENT):
        body = valid | {"spec": valid["spec"] | change}
        with pytest.raises(Refused, match=words):
            guarded.create(kind, body)
        with pytest.raises(Refused, match=r"^422"):
            api.create(kind, body)
    guarded.create(kind, valid)
    with pytest.raises(Refused, match="cannot be changed"):
        guarded.patch(kind, "web", {"spec": {"selector": _expression("Exists")}})
