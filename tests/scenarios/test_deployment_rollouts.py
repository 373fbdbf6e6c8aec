"""How a Deployment moves its pods from one template to the next."""

import pytest

from tests.support.objects import (
    condition,
    is_ready,
    limit,
    rescript,
    terminating,
)
from tests.support.rollouts import (
    RECREATE,
    UNDER_WAY,
    annotations,
    change,
    deploy,
    deployment,
    edit,
    history_of,
    image_of,
    rolling,
    rolls_out,
    sets,
    sizes,
    verdict,
)
from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import DEPLOYMENT, POD, REPLICA_SET, RESOURCE_QUOTA


def counts(api):
    status = api.get(DEPLOYMENT, "web")["status"]
    names = ("replicas", "updatedReplicas", "availableReplicas", "unavailableReplicas")
    return [status.get(name, 0) for name in names]


def stalls(api, expected):
    becomes(lambda: sizes(api), expected)
    becomes(lambda: counts(api)[0], sum(expected.values()))
    stays(lambda: sizes(api), expected, 0.3)


@pytest.mark.parametrize(("surge", "unavailable"), [(1, 0), (0, 2), (2, 1)])
def test_a_rolling_update_keeps_within_its_bounds(api, surge, unavailable):
    deploy(api, 4, strategy=rolling(surge, unavailable))
    with history_of(api, POD) as pods, history_of(api, REPLICA_SET) as replica_sets:
        change(api, "v2")
        rolls_out(api)
    assert sizes(api) == {"app": 0, "v2": 4}
    assert max(sum(s["spec"]["replicas"] for s in then) for then in replica_sets) == 4 + surge
    serving = [sum(is_ready(p) and not terminating(p) for p in then) for then in pods]
    assert min(serving) >= 4 - unavailable


@pytest.mark.parametrize(
    ("strategy", "old", "new"),
    [(rolling("25%", "25%"), 4, 3), (rolling(0, "1%"), 4, 1), (rolling(1, 9), 0, 5)],
    ids=["surge-rounds-up", "never-both-zero", "capped"],
)
def test_new_pods_that_are_not_available_stop_it(api, strategy, old, new):
    deploy(api, 5, strategy=strategy)
    change(api, "v2", "never-ready")
    stalls(api, {"app": old, "v2": new})
    becomes(lambda: counts(api), [old + new, new, old, new])
    assert verdict(api) in UNDER_WAY
    assert verdict(api, "Available") == ("True", "MinimumReplicasAvailable")


def test_an_edit_in_mid_rollout_removes_unhealthy_pods_first(api):
    deploy(api, 4, strategy=rolling(1, 1))
    change(api, "v2", "never-ready")
    stalls(api, {"app": 3, "v2": 2})
    change(api, "v3", "never-ready")
    stalls(api, {"app": 3, "v2": 0, "v3": 2})
    change(api, "v4")
    rolls_out(api)
    assert sizes(api) == {"app": 0, "v2": 0, "v3": 0, "v4": 4}


def test_scaling_in_mid_rollout_is_proportional(api):
    deploy(api, 10, strategy=rolling(3, 2))
    change(api, "v2", "never-ready")
    stalls(api, {"app": 8, "v2": 5})
    edit(api, paused=True)
    for count, old, new in [(15, 11, 7), (4, 4, 3), (0, 0, 0)]:
        edit(api, replicas=count)
        stalls(api, {"app": old, "v2": new})
        for found in sets(api).values():
            noted = annotations(found)
            assert noted["deployment.kubernetes.io/desired-replicas"] == str(count)
            assert noted["deployment.kubernetes.io/max-replicas"] == str(count + 3)


def test_recreate_waits_for_terminating_pods(api):
    deploy(api, 2, "stop-after=30s", strategy=RECREATE)
    change(api, "v2")
    stalls(api, {"app": 0})
    assert verdict(api, "Available") == ("False", "MinimumReplicasUnavailable")
    with history_of(api, POD) as history:
        for old in api.list(POD):
            rescript(api, old, None)
        rolls_out(api)
    assert all(len(set(map(image_of, pods))) <= 1 for pods in history)
    assert sizes(api) == {"app": 0, "v2": 2}


def test_paused_it_scales_and_does_not_roll(api):
    deploy(api, 1)
    edit(api, paused=True)
    becomes(lambda: verdict(api), ("Unknown", "DeploymentPaused"))
    change(api, "v2")
    edit(api, replicas=2)
    stalls(api, {"app": 2})
    edit(api, paused=False)
    rolls_out(api)
    assert sizes(api) == {"app": 0, "v2": 2}


def test_the_reasons_on_the_way(api):
    with history_of(api, DEPLOYMENT) as history:
        deploy(api, 2)
        change(api, "v2", "never-ready")
        stalls(api, {"app": 2, "v2": 1})
        rescript(api, next(found for found in api.list(POD) if image_of(found) == "v2"), None)
        stalls(api, {"app": 1, "v2": 2})
        # A count that arrived later would be progress, and replace the reasons below.
        becomes(lambda: counts(api), [3, 2, 2, 1])
        becomes(lambda: verdict(api), ("True", "ReplicaSetUpdated"))
    reasons = [condition(found, "Progressing").get("reason") for [found] in history]
    assert next(filter(None, reasons)) == "NewReplicaSetCreated"
    edit(api, paused=True)
    becomes(lambda: verdict(api), ("Unknown", "DeploymentPaused"))
    edit(api, paused=False)
    becomes(lambda: verdict(api), ("Unknown", "DeploymentResumed"))
    api.patch(DEPLOYMENT, "web", {"status": {"conditions": None}}, "status")
    becomes(lambda: verdict(api), ("True", "FoundNewReplicaSet"))


def test_created_paused_it_makes_no_replica_set(api):
    api.create(DEPLOYMENT, deployment(1, paused=True))
    becomes(lambda: verdict(api), ("Unknown", "DeploymentPaused"))
    assert api.list(REPLICA_SET) == []


def test_the_deadline_passes_without_an_event_and_rolls_nothing_back(api):
    deploy(api, 1)
    edit(api, progressDeadlineSeconds=2)
    change(api, "v2", "never-ready")
    becomes(lambda: verdict(api), ("False", "ProgressDeadlineExceeded"))
    assert sizes(api) == {"app": 1, "v2": 1}
    change(api, "v3")
    rolls_out(api)
    # Once complete, it is not timed: neither for lost pods nor for more of them.
    limit(api, "pods", {"pods": "0"})
    edit(api, replicas=2)
    becomes(lambda: verdict(api, "ReplicaFailure"), ("True", "FailedCreate"))
    stays(lambda: verdict(api), ("True", "NewReplicaSetAvailable"), 3.5)
    api.delete(RESOURCE_QUOTA, "pods")
    edit(api, replicas=1)
    becomes(lambda: verdict(api, "ReplicaFailure"), (None, None))


def test_without_a_deadline_there_is_no_progress_condition(api):
    api.create(DEPLOYMENT, deployment(1, progressDeadlineSeconds=2**31 - 1))
    becomes(lambda: counts(api), [1, 1, 1, 0])
    assert verdict(api) == (None, None)


def test_a_refused_replica_set_is_reported(api):
    limit(api, "sets", {"count/replicasets.apps": "0"})
    probe = deployment(0, name="probe")
    eventually(lambda: api.is_refused(REPLICA_SET, probe))
    api.create(DEPLOYMENT, deployment(1))
    becomes(lambda: verdict(api), ("False", "ReplicaSetCreateError"))
    assert "exceeded quota" in condition(api.get(DEPLOYMENT, "web"), "Progressing")["message"]
    eventually(lambda: api.events("web", "ReplicaSetCreateError"))
    api.delete(RESOURCE_QUOTA, "sets")
    rolls_out(api)
