"""Where stock hurts its users: see docs/differences.md. Each protection can be switched off."""

import itertools
from collections import Counter

import pytest

from tests.support import rollouts
from tests.support.networking import ZONE, start_only
from tests.support.objects import (
    SIMULATE,
    active_pods,
    condition,
    is_ready,
    limit_pods,
    pod,
    pod_template,
    replicas,
)
from tests.support.waiting import becomes, eventually, stays
from tests.support.webhook import mutating_replica_sets
from trimtab.model.kinds import (
    DEPLOYMENT,
    POD,
    REPLICA_SET,
    REPLICATION_CONTROLLER,
    RESOURCE_QUOTA,
)

WEB = {"app": "web"}
CONTROLLERS = ["deployment", "replicaset", "replicationcontroller"]


@pytest.fixture(params=["default", "switched-off"])
def protected(request, bare, manager):
    """Starts the manager, and tells whether the protection behind a flag is in force."""

    def start(flag):
        flags = [f"{flag}=false"] if request.param == "switched-off" else []
        start_only(bare, manager, CONTROLLERS, *(flags if manager == "trimtab" else []))
        return manager == "trimtab" and not flags

    return start


def script(api, kind, text):
    template = {"metadata": {"annotations": {SIMULATE: text}}}
    api.patch(kind, "web", {"spec": {"template": template}})


def ready(api):
    return sum(map(is_ready, active_pods(api)))


def test_pods_that_nodes_reject_are_replaced_slowly(space, protected, long):
    slowed = protected("--slow-down-on-rejection")
    space.create(REPLICA_SET, replicas(REPLICA_SET, "web", 3, pod_template(WEB, "reject")))
    if not slowed:
        eventually(lambda: len(space.list(POD)) > 20)
        return
    failure = eventually(lambda: condition(space.get(REPLICA_SET, "web"), "ReplicaFailure"))
    [event, *_] = eventually(lambda: space.events("web", "PodsRejected"))
    assert "OutOfcpu" in failure["message"] and "OutOfcpu" in event["message"]
    assert (failure["reason"], event["type"]) == ("PodsRejected", "Warning")
    stays(lambda: len(space.list(POD)) <= 10, True, 30 if long else 10)
    assert len(space.list(POD)) > 3, "it must keep trying"


@pytest.mark.parametrize("kind", [REPLICA_SET, REPLICATION_CONTROLLER], ids=lambda kind: kind.name)
def test_that_delay_survives_a_restart_and_ends_with_a_new_template(bare, space, kind):
    """Stock's loop leaves enough failed pods, over enough seconds, for a delay of 24 s."""
    stock = start_only(bare, "stock", CONTROLLERS, "--kube-api-qps=10", "--kube-api-burst=1")
    space.create(kind, replicas(kind, "web", 2, pod_template(WEB, "reject")))
    eventually(lambda: len({p["metadata"]["creationTimestamp"] for p in space.list(POD)}) > 3)
    stock.kill()
    becomes(lambda: active_pods(space), [])
    before = space.names(POD)
    for _ in range(2):
        ours = start_only(bare, "trimtab", CONTROLLERS)
        eventually(lambda: condition(space.get(kind, "web"), "ReplicaFailure"))
        stays(lambda: space.names(POD), before, 0.5)
        ours.kill()
    script(space, kind, None)
    start_only(bare, "trimtab", CONTROLLERS)
    becomes(lambda: ready(space), 2, timeout=10)
    becomes(lambda: condition(space.get(kind, "web"), "ReplicaFailure"), {})
    for lost in active_pods(space):
        space.delete(POD, lost, grace=0)
    becomes(lambda: ready(space), 2, timeout=10)


def test_a_lifted_quota_is_noticed_at_once(bare, space, protected):
    noticed = protected("--retry-on-quota-change")
    limit_pods(space, 0)
    eventually(lambda: space.is_refused(POD, pod("probe")))
    mark = bare.audit.mark()
    space.create(REPLICA_SET, replicas(REPLICA_SET, "web", 1))

    def refusals():
        return len(bare.audit.writes(mark, namespace=space.namespace, code=403))

    def backed_off():
        """After a silence of 3 s, and the attempt that ends it, the next is over 6 s away."""
        stays(refusals, count := refusals(), 3)
        return count

    count = eventually(backed_off)
    eventually(lambda: refusals() > count)
    space.delete(RESOURCE_QUOTA, "pods")
    (becomes if noticed else stays)(lambda: len(space.list(POD)), int(noticed), 4)


def zones(api):
    return dict(Counter(found["spec"]["nodeName"] for found in active_pods(api)))


def test_scaling_down_keeps_the_spread(space, protected):
    spreads = protected("--spread-on-scale-down")
    constraint = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    spec = {"topologySpreadConstraints": [constraint | {"labelSelector": {"matchLabels": WEB}}]}
    body = rollouts.deployment(9)
    body["spec"]["template"] = pod_template(WEB, spec=spec)
    space.create(DEPLOYMENT, body)
    rollouts.rolls_out(space)
    assert zones(space) == {"node-1": 3, "node-2": 3, "node-3": 3}
    # One zone's pods are much older, as after the other zones' nodes were replaced.
    for found in space.list(POD, fields="spec.nodeName=node-3"):
        conditions = [condition(found, "Ready") | {"lastTransitionTime": "2020-01-01T00:00:00Z"}]
        space.patch(POD, found, {"status": {"conditions": conditions}}, "status")
    rollouts.edit(space, minReadySeconds=1)
    rollouts.rolls_out(space)
    rollouts.edit(space, replicas=3)
    even = {"node-1": 1, "node-2": 1, "node-3": 1}
    becomes(lambda: zones(space), even if spreads else {"node-3": 3})


def test_a_webhook_that_changes_each_template_causes_one_replica_set(bare, space, protected):
    accepts, stamps = protected("--accept-altered-templates"), itertools.count()

    def stamp(_obj):
        path = "/spec/template/spec/containers/0/workingDir"
        return [{"op": "add", "path": path, "value": f"/{next(stamps)}"}]

    with mutating_replica_sets(bare, space, stamp):
        space.create(DEPLOYMENT, rollouts.deployment(1))
        if not accepts:
            eventually(lambda: space.get(DEPLOYMENT, "web")["status"].get("collisionCount", 0) > 3)
            return
        rollouts.rolls_out(space)
        altered = condition(space.get(DEPLOYMENT, "web"), "TemplateAltered")
        assert altered["message"].endswith("at spec.containers[0].workingDir")
        for step in (
            rollouts.template_change("v2"),
            {"spec": {"replicas": 2}},
            rollouts.template_change("app"),
        ):
            space.patch(DEPLOYMENT, "web", step)
            rollouts.rolls_out(space)
        assert (len(space.list(REPLICA_SET)), rollouts.sizes(space)) == (2, {"app": 2, "v2": 0})
        assert "collisionCount" not in space.get(DEPLOYMENT, "web")["status"]


@pytest.mark.parametrize("asked", ["true", None])
def test_terminating_pods_can_count_against_the_surge(api, manager, asked):
    given = {"trimtab.dev/count-terminating-pods": asked} if asked else {}
    rollouts.deploy(api, 3, "stop-after=1s", annotations=given, strategy=rollouts.rolling(1, 0))
    with rollouts.history_of(api, POD) as history:
        rollouts.change(api, "v2")
        rollouts.rolls_out(api)
    assert (max(map(len, history)) == 4) == bool(asked and manager == "trimtab")


def test_a_webhook_that_changes_only_updates_causes_one_collision(bare, space):
    def patch_for(obj):
        path = "/spec/template/spec/containers/0/workingDir"
        updated = "resourceVersion" in obj["metadata"]
        return [{"op": "add", "path": path, "value": "/changed"}] if updated else []

    start_only(bare, "trimtab", CONTROLLERS)
    with mutating_replica_sets(bare, space, patch_for):
        rollouts.deploy(space, 1)
        for count in (2, 3):
            rollouts.edit(space, replicas=count)
            rollouts.rolls_out(space)
        assert len(space.list(REPLICA_SET)) == 2


def test_a_deployment_shows_that_its_pods_are_rejected_until_it_is_mended(api, manager):
    api.create(DEPLOYMENT, rollouts.deployment(2, "reject"))
    if manager == "trimtab":
        becomes(lambda: rollouts.verdict(api, "ReplicaFailure"), ("True", "PodsRejected"))
    rollouts.change(api, "v2")
    rollouts.rolls_out(api)
    becomes(lambda: rollouts.verdict(api, "ReplicaFailure"), (None, None))
