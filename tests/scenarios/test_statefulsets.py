"""StatefulSets: identity, order, scaling and updates."""

import pytest

from tests.support.objects import (
    HOLD,
    owner_names,
    pod,
    pod_template,
    reference,
    rescript,
    terminating,
)
from tests.support.sets import (
    ON_DELETE,
    PARALLEL,
    REVISION,
    WEB,
    completes,
    edit,
    history,
    image_of,
    images,
    make_unready,
    pod_writes,
    replace_pod,
    rolling,
    set_image,
    start,
    stateful_set,
    status,
    uids,
)
from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import POD, STATEFUL_SET
from trimtab.model.times import parse_time

POD_NAME = "statefulset.kubernetes.io/pod-name"
POD_INDEX = "apps.kubernetes.io/pod-index"
BRIEFLY = 0.5


def counts_become(api, **expected):
    becomes(lambda: status(api, STATEFUL_SET, *expected), tuple(expected.values()))


def names_settle(api, *ordinals):
    expected = [f"web-{ordinal}" for ordinal in ordinals]
    becomes(lambda: api.names(POD), expected)
    stays(lambda: api.names(POD), expected, BRIEFLY)


def writes_become(cluster, api, mark, expected):
    def written():
        writes = pod_writes(cluster, api, mark)
        # Stock asks again for a deletion that its cache does not show yet.
        return [*dict.fromkeys(writes)] if cluster.manager == "stock" else writes

    becomes(written, expected)


def test_each_pod_has_an_identity(api):
    template = pod_template(WEB, spec={"hostname": "h", "subdomain": "s"}, annotations={"a": "b"})
    owner = start(api, STATEFUL_SET, stateful_set(2, template))
    revision = owner["status"]["updateRevision"]
    for ordinal, made in enumerate(api.list(POD)):
        name, metadata = f"web-{ordinal}", made["metadata"]
        identity = {POD_NAME: name, POD_INDEX: str(ordinal), REVISION: revision}
        assert (metadata["name"], metadata["generateName"]) == (name, "web-")
        assert (metadata["labels"], metadata["annotations"]) == (WEB | identity, {"a": "b"})
        controller = reference(owner, controller=True, blockOwnerDeletion=True)
        assert metadata["ownerReferences"] == [controller]
        assert (made["spec"]["hostname"], made["spec"]["subdomain"]) == (name, "peers")
    counted = ("replicas", "readyReplicas", "availableReplicas", "currentReplicas")
    assert owner["status"] == dict.fromkeys([*counted, "updatedReplicas"], 2) | {
        "observedGeneration": 1,
        "collisionCount": 0,
        "currentRevision": revision,
        "updateRevision": revision,
    }


def test_a_drifted_identity_is_repaired(api):
    start(api, STATEFUL_SET, stateful_set(1))
    before = api.get(POD, "web-0")["metadata"]
    api.patch(POD, "web-0", {"metadata": {"labels": {POD_NAME: "other", POD_INDEX: None}}})
    becomes(lambda: api.get(POD, "web-0")["metadata"]["labels"], before["labels"])
    assert uids(api) == {before["uid"]}
    eventually(lambda: api.events("web", "SuccessfulUpdate"))


def test_pods_start_upwards_and_stop_downwards(cluster, api):
    mark = cluster.audit.mark()
    start(api, STATEFUL_SET, stateful_set(3))
    edit(api, STATEFUL_SET, replicas=0)
    completes(api, STATEFUL_SET)
    expected = [*(f"create web-{n}" for n in "012"), *(f"delete web-{n}" for n in "210")]
    writes_become(cluster, api, mark, expected)


def test_a_pod_waits_for_its_predecessor_to_be_available(api):
    api.create(STATEFUL_SET, stateful_set(2, pod_template(WEB, "never-ready"), minReadySeconds=99))
    names_settle(api, 0)
    rescript(api, "web-0", None)
    counts_become(api, readyReplicas=1, availableReplicas=0)
    edit(api, STATEFUL_SET, minReadySeconds=2)
    second = eventually(lambda: api.get(POD, "web-1"))
    [ready] = [c for c in api.get(POD, "web-0")["status"]["conditions"] if c["type"] == "Ready"]
    times = ready["lastTransitionTime"], second["metadata"]["creationTimestamp"]
    assert (parse_time(times[1]) - parse_time(times[0])).total_seconds() >= 2
    counts_become(api, replicas=2, availableReplicas=1)


def test_a_terminating_pod_blocks_and_is_counted_but_not_as_current(api):
    start(api, STATEFUL_SET, stateful_set(3))
    rescript(api, "web-2", "stop-after=30s")
    edit(api, STATEFUL_SET, replicas=1)
    counts_become(api, replicas=3, currentReplicas=2, updatedReplicas=2)
    stays(lambda: images(api), ["app"] * 2, BRIEFLY)
    rescript(api, "web-2", None)
    becomes(lambda: api.names(POD), ["web-0"])


def test_scaling_down_waits_for_the_pods_that_stay(api):
    start(api, STATEFUL_SET, stateful_set(2))
    make_unready(api, "web-0")
    counts_become(api, readyReplicas=1)
    edit(api, STATEFUL_SET, replicas=1)
    counts_become(api, replicas=2)
    names_settle(api, 0, 1)
    rescript(api, "web-0", None)
    becomes(lambda: api.names(POD), ["web-0"])


def test_an_unready_surplus_pod_goes_only_if_it_is_the_lowest_such(api):
    start(api, STATEFUL_SET, stateful_set(3))
    for name in ("web-1", "web-2"):
        make_unready(api, name)
    counts_become(api, readyReplicas=1)
    edit(api, STATEFUL_SET, replicas=1)
    counts_become(api, replicas=3)
    names_settle(api, 0, 1, 2)
    rescript(api, "web-2", None)
    becomes(lambda: api.names(POD), ["web-0"])


def test_parallel_pods_do_not_wait(api):
    template = pod_template(WEB, "never-ready, stop-after=30s")
    api.create(STATEFUL_SET, stateful_set(5, template, **PARALLEL))
    counts_become(api, replicas=5, readyReplicas=0)
    edit(api, STATEFUL_SET, replicas=1)
    becomes(lambda: [*map(terminating, api.list(POD))], [False, *[True] * 4])
    edit(api, STATEFUL_SET, replicas=0)
    counts_become(api, currentReplicas=0)
    api.purge(POD)


@pytest.mark.parametrize("script", ["reject", None], ids=["Failed", "Succeeded"])
def test_a_finished_pod_is_replaced_once_it_is_gone(api, script):
    start(api, STATEFUL_SET, stateful_set(1))
    before = uids(api)
    api.patch(POD, "web-0", {"metadata": {"finalizers": [HOLD]}})
    if script:
        rescript(api, "web-0", script)
    else:
        api.patch(POD, "web-0", {"status": {"phase": "Succeeded"}}, "status")
    eventually(lambda: terminating(api.get(POD, "web-0")))
    api.release(POD, "web-0")
    eventually(lambda: uids(api) - before)
    completes(api, STATEFUL_SET)


def test_ordinals_count_from_their_start(cluster, api):
    start(api, STATEFUL_SET, stateful_set(2, ordinals={"start": 5}))
    assert [made["metadata"]["labels"][POD_INDEX] for made in api.list(POD)] == ["5", "6"]
    mark = cluster.audit.mark()
    edit(api, STATEFUL_SET, ordinals={"start": 6})
    writes_become(cluster, api, mark, ["create web-7", "delete web-5"])


def test_only_pods_with_a_members_name_are_adopted(api):
    for name in ("web-0", "web-x", "webs-0"):
        api.create(POD, pod(name, WEB))
    before = uids(api)
    api.create(STATEFUL_SET, stateful_set(1, **ON_DELETE))
    counts_become(api, replicas=1, readyReplicas=1, updatedReplicas=0)
    assert [*map(owner_names, api.list(POD))] == [["web"], [], []]
    assert uids(api) == before


def test_a_released_pod_keeps_its_name_until_it_goes(api):
    start(api, STATEFUL_SET, stateful_set(1))
    before = uids(api)
    api.patch(POD, "web-0", {"metadata": {"labels": {"app": "other"}}})
    becomes(lambda: owner_names(api.get(POD, "web-0")), [])
    stays(lambda: uids(api), before, BRIEFLY)
    assert owner_names(replace_pod(api, "web-0")) == ["web"]


@pytest.mark.parametrize(
    "spec",
    [{}, PARALLEL, {"updateStrategy": {"type": "RollingUpdate"}}],
    ids=["ordered", "parallel", "without a partition"],
)
def test_an_update_goes_downwards_one_pod_at_a_time(cluster, api, spec):
    old = start(api, STATEFUL_SET, stateful_set(3, **spec))["status"]["currentRevision"]
    mark = cluster.audit.mark()
    set_image(api, STATEFUL_SET, "v2", "start-after=200ms")
    state = completes(api, STATEFUL_SET)["status"]
    assert state["currentRevision"] == state["updateRevision"] != old
    expected = [f"{verb} web-{n}" for n in "210" for verb in ("delete", "create")]
    # Stock may ask twice for one deletion.
    assert [*dict.fromkeys(pod_writes(cluster, api, mark))] == expected


def test_scaling_precedes_updating(cluster, api):
    start(api, STATEFUL_SET, stateful_set(1))
    mark = cluster.audit.mark()
    edit(api, STATEFUL_SET, replicas=2, template=pod_template(WEB, "start-after=1ms"))
    completes(api, STATEFUL_SET)
    assert pod_writes(cluster, api, mark)[:2] == ["create web-1", "delete web-0"]


def test_pods_below_the_partition_keep_the_current_revision(api):
    body = stateful_set(3, ordinals={"start": 4}, **rolling(partition=2))
    old = start(api, STATEFUL_SET, body)["status"]["currentRevision"]
    set_image(api, STATEFUL_SET, "v2")
    counts_become(api, currentReplicas=2, updatedReplicas=1, readyReplicas=3, currentRevision=old)
    again = replace_pod(api, "web-5")
    assert (image_of(again), again["metadata"]["labels"][REVISION]) == ("app", old)
    assert images(api) == ["app", "app", "v2"]
    edit(api, STATEFUL_SET, **rolling(partition=0))
    completes(api, STATEFUL_SET)
    assert images(api) == ["v2"] * 3


def test_scaling_the_updated_pods_away_does_not_end_the_rollout(api):
    old = start(api, STATEFUL_SET, stateful_set(2, **rolling(partition=1)))["status"]
    set_image(api, STATEFUL_SET, "v2")
    counts_become(api, updatedReplicas=1, readyReplicas=2)
    edit(api, STATEFUL_SET, replicas=1)
    counts_become(api, replicas=1, currentRevision=old["currentRevision"])


def test_a_pod_that_is_never_ready_stalls_even_a_rollback(api):
    start(api, STATEFUL_SET, stateful_set(2))
    set_image(api, STATEFUL_SET, "bad", "never-ready")
    becomes(lambda: images(api), ["app", "bad"])
    set_image(api, STATEFUL_SET, "app")
    becomes(lambda: history(api), {2: "bad", 3: "app"})
    stays(lambda: images(api), ["app", "bad"], BRIEFLY)
    assert image_of(replace_pod(api, "web-1")) == "app"


def test_a_parallel_rollback_replaces_the_pod_that_is_never_ready(api):
    start(api, STATEFUL_SET, stateful_set(2, **PARALLEL))
    set_image(api, STATEFUL_SET, "bad", "never-ready")
    becomes(lambda: images(api), ["app", "bad"])
    stays(lambda: images(api), ["app", "bad"], BRIEFLY)
    set_image(api, STATEFUL_SET, "app")
    becomes(lambda: images(api), ["app", "app"])


def test_on_delete_updates_only_what_is_deleted_and_never_advances(api):
    old = start(api, STATEFUL_SET, stateful_set(2, **ON_DELETE))["status"]["currentRevision"]
    set_image(api, STATEFUL_SET, "v2")
    counts_become(api, currentReplicas=2, updatedReplicas=0)
    stays(lambda: images(api), ["app"] * 2, BRIEFLY)
    for name in ("web-0", "web-1"):
        assert image_of(replace_pod(api, name)) == "v2"
    counts_become(api, readyReplicas=2, currentReplicas=0, updatedReplicas=2, currentRevision=old)


@pytest.mark.parametrize(("limit", "unused"), [(1, {3: "v3"}), (-1, {2: "v2", 3: "v3"})])
def test_the_history_limit_counts_only_unused_revisions(api, limit, unused):
    start(api, STATEFUL_SET, stateful_set(1, revisionHistoryLimit=limit, **ON_DELETE))
    for image in ("v2", "v3", "v4"):
        set_image(api, STATEFUL_SET, image)
        counts_become(api, replicas=1)
    becomes(lambda: history(api), {1: "app", **unused, 4: "v4"})
