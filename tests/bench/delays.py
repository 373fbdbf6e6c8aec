"""How long each manager takes to notice something, on its default timings."""

import random
import signal
import subprocess
import time

from tests.bench.tables import print_header, print_row, ratio, spread
from tests.support.cluster import start_cluster
from tests.support.commands import TRIMTAB
from tests.support.objects import (
    HOLD,
    condition,
    config_map,
    define,
    limit_pods,
    named,
    new_kind,
    owned,
    pod,
    replicas,
)
from tests.support.waiting import POLL, eventually
from trimtab.model.kinds import CONFIG_MAP, CRD, NAMESPACE, POD, REPLICA_SET, RESOURCE_QUOTA

MANAGERS = {
    "stock": lambda cluster: cluster.start_stock(),
    "trimtab": lambda cluster: cluster.start_trimtab(
        "-v=0", "--leader-elect", "--namespace-settle=5s", wait=False
    ),
}
_PATIENCE = 120
_BLOCKED_FOR = 15
_QUOTA_FOR = 45


def seconds_until(check):
    began = time.monotonic()
    while not check():
        assert time.monotonic() < began + _PATIENCE
        time.sleep(POLL)
    return time.monotonic() - began


def failover(number):
    def measure(api, leader, start_standby):
        start_standby()
        # The standby has been at rest for a while, and the leader is anywhere between renewals.
        time.sleep(random.uniform(5, 7))
        leader.process.send_signal(number)
        return seconds_until(lambda: _probe(api, leader))

    return measure


def _probe(api, leader):
    if leader.process.poll() is None:
        return False
    api.ensure(REPLICA_SET, replicas(REPLICA_SET, "probe", 1))
    return api.list(POD)


def new_kind_cascades(api, _leader, _start_standby):
    kind = define(api, new_kind())
    owner = api.create(kind, named("owner"))
    api.create(kind, owned("child", owner))
    api.delete(kind, owner)
    seconds = seconds_until(lambda: not api.list(kind))
    api.delete(CRD, str(kind))
    return seconds


def namespace_goes(api, _leader, _start_standby):
    config_map(api, "blocker", finalizers=[HOLD])
    api.delete(NAMESPACE, api.namespace)
    eventually(lambda: condition(api.get(NAMESPACE, api.namespace), "NamespaceContentRemaining"))
    time.sleep(_BLOCKED_FOR)
    api.release(CONFIG_MAP, "blocker")
    return seconds_until(lambda: api.get(NAMESPACE, api.namespace) is None)


def quota_lifted(api, _leader, _start_standby):
    limit_pods(api, 0)
    eventually(lambda: api.is_refused(POD, pod("probe")))
    api.create(REPLICA_SET, replicas(REPLICA_SET, "web", 1))
    time.sleep(_QUOTA_FOR)
    api.delete(RESOURCE_QUOTA, "pods")
    return seconds_until(lambda: api.list(POD))


CASES = {
    "The leader gets SIGTERM, to the standby's first pod": failover(signal.SIGTERM),
    "The leader is killed, to the same": failover(signal.SIGKILL),
    "An owner of a new kind is deleted, to its dependent's deletion": new_kind_cascades,
    f"A blocker of {_BLOCKED_FOR} s goes, to its namespace's end": namespace_goes,
    f"A quota is lifted after {_QUOTA_FOR} s, to the first pod": quota_lifted,
}


def run(cluster, start, case):
    children = cluster.processes.children
    before, leader = len(children), start(cluster)
    seconds = case(cluster.api.new_namespace(), leader, lambda: start(cluster))
    for child in children[before:]:
        child.kill()
    cluster.forget_managers()
    cluster.remove_test_namespaces()
    return seconds


def sandbox_ready():
    began = time.monotonic()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*TRIMTAB, "sandbox"], **pipes) as sandbox:
        line, seconds = sandbox.stdout.readline(), time.monotonic() - began
        sandbox.terminate()
    assert line.startswith(b"export KUBECONFIG=")
    return seconds


def report(rounds):
    print_header("From, to", "Stock, s", "Trimtab, s", "Ratio")
    with start_cluster() as cluster:
        for name, case in CASES.items():
            pairs = [[run(cluster, s, case) for s in MANAGERS.values()] for _ in range(rounds)]
            theirs, ours = zip(*pairs, strict=True)
            print_row(name, spread(theirs), spread(ours), ratio(ours, theirs))
    print_row(
        "`trimtab sandbox`, to ready", "", spread([sandbox_ready() for _ in range(rounds)]), ""
    )
