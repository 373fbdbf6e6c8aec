"""DaemonSets: rolling updates and their history."""

import pytest

from tests.support.objects import pod_template, rescript, terminating
from tests.support.sets import (
    ON_DELETE,
    ON_ONE_NODE,
    REVISION,
    WEB,
    completes,
    counts_become,
    daemon_set,
    history,
    image_of,
    images,
    make_unready,
    node_of,
    nodes_served,
    rolling,
    set_image,
    start,
    uids,
)
from tests.support.waiting import becomes, stays
from trimtab.model.kinds import DAEMON_SET, POD

SURGE = rolling(maxSurge=1, maxUnavailable=0)


def images_settle(api, *expected):
    becomes(lambda: sorted(images(api)), sorted(expected))
    stays(lambda: sorted(images(api)), sorted(expected), 0.5)


@pytest.mark.parametrize(("limit", "replaced"), [(1, 1), ("34%", 2)])
def test_an_update_keeps_within_max_unavailable(api, limit, replaced):
    start(api, DAEMON_SET, daemon_set(**rolling(maxUnavailable=limit)))
    set_image(api, DAEMON_SET, "bad", "never-ready")
    images_settle(api, *["app"] * (3 - replaced), *["bad"] * replaced)
    counts_become(api, updatedNumberScheduled=replaced, numberUnavailable=replaced)
    set_image(api, DAEMON_SET, "v3")
    completes(api, DAEMON_SET)
    assert images(api) == ["v3"] * 3


def test_unavailable_old_pods_are_replaced_at_once(api):
    api.create(DAEMON_SET, daemon_set(pod_template(WEB, "never-ready")))
    counts_become(api, currentNumberScheduled=3)
    set_image(api, DAEMON_SET, "bad", "never-ready")
    becomes(lambda: images(api), ["bad"] * 3)


@pytest.mark.parametrize(("limit", "extra"), [(1, 1), ("34%", 2)])
def test_a_surge_keeps_the_old_pod_until_the_new_is_available(api, limit, extra):
    start(api, DAEMON_SET, daemon_set(**rolling(maxSurge=limit, maxUnavailable=0)))
    set_image(api, DAEMON_SET, "v2", "never-ready")
    images_settle(api, *["app"] * 3, *["v2"] * extra)
    new = next(found for found in api.list(POD) if image_of(found) == "v2")
    rescript(api, new, None)
    images_settle(api, *["app"] * 2, *["v2"] * (extra + 1))
    assert nodes_served(api).count(node_of(new)) == 1


def test_a_surge_replaces_an_unready_old_pod_beyond_its_limit(api):
    start(api, DAEMON_SET, daemon_set(**SURGE))
    set_image(api, DAEMON_SET, "v2", "never-ready")
    becomes(lambda: len(images(api)), 4)
    served = nodes_served(api)
    alone = next(found for found in api.list(POD) if served.count(node_of(found)) == 1)
    rescript(api, alone, "never-ready")
    images_settle(api, "app", "app", "v2", "v2")


def test_a_surge_does_not_wait_for_a_terminating_pod(api):
    start(api, DAEMON_SET, daemon_set(pod_template(WEB, spec=ON_ONE_NODE), **SURGE))
    [old] = api.names(POD)
    rescript(api, old, "stop-after=30s")
    api.delete(POD, old)
    becomes(lambda: sorted(map(terminating, api.list(POD))), [False, True])
    rescript(api, old, None)


def test_on_delete_updates_only_what_is_deleted(api):
    start(api, DAEMON_SET, daemon_set(**ON_DELETE))
    make_unready(api, api.names(POD)[0])
    set_image(api, DAEMON_SET, "v2")
    counts_become(api, updatedNumberScheduled=0)
    api.delete(POD, api.names(POD)[1])
    images_settle(api, "app", "app", "v2")


def test_a_pod_is_current_by_its_hash_or_by_its_generation(api):
    start(api, DAEMON_SET, daemon_set())
    before, (first, second, third) = uids(api), api.list(POD)
    changes = [{REVISION: "other"}, {"pod-template-generation": "7"}]
    for each, labels in zip(
        [first, second, third], [*changes, changes[0] | changes[1]], strict=True
    ):
        api.patch(POD, each, {"metadata": {"labels": labels}})
    becomes(lambda: before - uids(api), {third["metadata"]["uid"]})
    completes(api, DAEMON_SET)
    assert len(before & uids(api)) == 2


def test_revisions_in_use_survive_pruning_but_count(api):
    start(api, DAEMON_SET, daemon_set(revisionHistoryLimit=2, **ON_DELETE))
    for image in ("v2", "v3", "v4"):
        set_image(api, DAEMON_SET, image)
        counts_become(api, updatedNumberScheduled=0)
    becomes(lambda: history(api), {1: "app", 3: "v3", 4: "v4"})
