"""What reaches the server, and when."""

import time

from tests.support.objects import config_map, owned, owner_names, pod, replicas
from tests.support.proxy import calls
from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import CONFIG_MAP, NAMESPACE, POD, REPLICA_SET, SECRET


def start(bare, proxy, *flags, controllers=("replicaset",), wait=True):
    return bare.start_trimtab(*flags, controllers=controllers, server=proxy.url, wait=wait)


def test_retry_after_is_honoured(bare, space, proxy):
    start(bare, proxy)
    refused_at = []
    note = lambda: refused_at.append(time.monotonic())  # noqa: E731
    proxy.inject(calls("create", "pods"), 429, times=2, retry_after=2, then=note)
    space.create(REPLICA_SET, replicas(REPLICA_SET, "web", 1))
    becomes(lambda: len(space.list(POD)), 1)
    assert refused_at[1] - refused_at[0] >= 2
    assert space.events("web", "FailedCreate") == []


def test_the_rate_limit(bare, space, proxy):
    start(bare, proxy, "--kube-api-qps=20", "--kube-api-burst=1")
    mark = bare.audit.mark()
    space.create(REPLICA_SET, replicas(REPLICA_SET, "web", 41))
    becomes(lambda: len(space.list(POD)), 41)
    creates = bare.audit.writes(mark, namespace=space.namespace, resource="pods")
    assert (creates[-1].received - creates[0].received).total_seconds() > 1.5


def test_events_never_hold_up_work(bare, space, proxy):
    start(bare, proxy)
    stuck = proxy.inject(calls("create patch", "events"), 429, retry_after=60)
    space.create(REPLICA_SET, replicas(REPLICA_SET, "web", 30))
    becomes(lambda: space.get(REPLICA_SET, "web")["status"].get("readyReplicas"), 30)
    assert stuck.hits == 1


def test_nothing_is_reconciled_before_its_kinds_are_synced(bare, space, proxy):
    space.create(REPLICA_SET, replicas(REPLICA_SET, "web", 1))
    fault = proxy.inject(calls("list", "pods"), 500)
    start(bare, proxy, wait=False)
    eventually(lambda: fault.hits and proxy.watching("replicasets"))
    stays(lambda: space.list(POD), [])
    proxy.heal()
    becomes(lambda: len(space.list(POD)), 1)


def test_reconciles_read_from_the_cache(bare, space, proxy):
    start(bare, proxy)
    space.create(REPLICA_SET, replicas(REPLICA_SET, "first", 1))
    becomes(lambda: len(space.list(POD)), 1)
    mark = bare.audit.mark()
    space.create(REPLICA_SET, replicas(REPLICA_SET, "web", 5))
    becomes(lambda: space.get(REPLICA_SET, "web")["status"].get("readyReplicas"), 5)
    reads = [r for r in bare.audit.requests(mark) if r.verb in ("get", "list")]
    assert [read for read in reads if read.resource in ("pods", "replicasets")] == []


def test_while_its_writes_are_unseen_an_owner_gets_only_status(bare, space, proxy):
    start(bare, proxy)
    with proxy.holding("pods"):
        space.create(REPLICA_SET, replicas(REPLICA_SET, "web", 2))
        becomes(lambda: len(space.list(POD)), 2)
        space.patch(REPLICA_SET, "web", {"spec": {"replicas": 3}})
        becomes(lambda: space.get(REPLICA_SET, "web")["status"].get("observedGeneration"), 2)
        stays(lambda: len(space.list(POD)), 2)
    becomes(lambda: space.get(REPLICA_SET, "web")["status"].get("readyReplicas"), 3)
    assert len(space.list(POD)) == 3


def test_an_owner_that_the_cache_still_shows_adopts_nothing(bare, space, proxy):
    start(bare, proxy)
    space.create(REPLICA_SET, replicas(REPLICA_SET, "web", 0))
    eventually(lambda: space.get(REPLICA_SET, "web")["status"].get("observedGeneration"))
    mark = bare.audit.mark()
    with proxy.holding("replicasets"):
        space.delete(REPLICA_SET, "web")
        space.create(POD, pod("stray", {"app": "web"}))
        eventually(lambda: bare.audit.requests(mark, verb="get", resource="replicasets", code=404))
        stays(lambda: owner_names(space.get(POD, "stray")), [])


def test_a_dependent_that_the_cache_has_not_seen_is_orphaned(bare, space, proxy):
    start(bare, proxy, controllers=["garbage-collector"])
    owner = config_map(space, "owner")
    with proxy.holding("secrets"):
        space.create(SECRET, owned("child", owner))
        space.delete(CONFIG_MAP, owner, "Orphan")
        becomes(lambda: space.get(CONFIG_MAP, owner), None, timeout=60)
        assert owner_names(space.get(SECRET, "child")) == []
    stays(lambda: space.names(SECRET), ["child"])


def test_a_dependent_that_the_cache_has_not_seen_blocks_its_owner(bare, space, proxy):
    start(bare, proxy, controllers=["garbage-collector"])
    owner, mark = config_map(space, "owner"), bare.audit.mark()
    with proxy.holding("secrets"):
        space.create(SECRET, owned("child", owner))
        space.delete(CONFIG_MAP, owner, "Foreground")
        eventually(lambda: bare.audit.requests(mark, verb="list", resource="secrets"))
        stays(lambda: space.get(CONFIG_MAP, owner) is not None, True)
    becomes(lambda: space.get(CONFIG_MAP, owner), None)
    assert space.names(SECRET) == []


def test_a_namespace_is_checked_afresh_once_it_has_settled(bare, space, proxy):
    """Admission judges by a cache, so content can arrive after a pass has found none."""
    start(bare, proxy, "--namespace-settle=3s", controllers=["namespace"])
    mark = bare.audit.mark()
    space.delete(NAMESPACE, space.namespace)
    becomes(lambda: space.get(NAMESPACE, space.namespace), None)
    requests = bare.audit.requests(mark, namespace=space.namespace)
    [deletion] = [r for r in requests if (r.verb, r.resource) == ("delete", "namespaces")]
    for resource in ("pods", "secrets", "replicasets"):
        last = max(r.received for r in requests if (r.verb, r.resource) == ("list", resource))
        assert (last - deletion.received).total_seconds() >= 3
