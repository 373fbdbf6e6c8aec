"""A StatefulSet or a DaemonSet deletes nothing on the word of a cache that lags."""

from tests.support.objects import rescript
from tests.support.sets import (
    claims,
    completes,
    edit,
    make_unready,
    retention,
    rolling,
    set_image,
    start,
    status,
    three_pods,
    uids,
    with_claims,
)
from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import DAEMON_SET, POD, STATEFUL_SET


def start_manager(bare, proxy, kind):
    child = bare.start_trimtab(controllers=[kind.name.lower()], server=proxy.url)
    eventually(lambda: proxy.watching(kind.plural))
    return child


def test_scaling_down_that_was_taken_back_costs_no_pod_and_no_claim(bare, proxy, space):
    child = start_manager(bare, proxy, STATEFUL_SET)
    start(space, STATEFUL_SET, with_claims(2, **retention(scaled="Delete")))
    before = uids(space), claims(space)
    make_unready(space, "web-0")
    becomes(lambda: status(space, STATEFUL_SET, "readyReplicas"), (1,))
    edit(space, STATEFUL_SET, replicas=1)
    becomes(lambda: status(space, STATEFUL_SET, "replicas"), (2,))
    with proxy.holding("statefulsets"):
        edit(space, STATEFUL_SET, replicas=2)
        rescript(space, "web-0", None)
        eventually(lambda: "has been edited" in child.output())
    completes(space, STATEFUL_SET)
    assert (uids(space), claims(space)) == before


def test_a_rollout_that_was_stopped_replaces_no_more_pods(bare, proxy, space):
    start_manager(bare, proxy, DAEMON_SET)
    start(space, DAEMON_SET, three_pods(DAEMON_SET, **rolling(maxUnavailable=1)))
    old = space.names(POD)
    set_image(space, DAEMON_SET, "v2", "never-ready")
    [new] = eventually(lambda: set(space.names(POD)) - set(old))
    before = uids(space)
    with proxy.holding("daemonsets"):
        edit(space, DAEMON_SET, updateStrategy={"type": "OnDelete"})
        rescript(space, new, None)
        stays(lambda: uids(space), before)
    becomes(lambda: status(space, DAEMON_SET, "numberReady"), (3,))
    assert uids(space) == before
