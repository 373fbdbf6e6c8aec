"""Start-up time and peak memory on a settled cluster, as ratios to stock."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from tests.bench.tables import print_header, print_row, ratio, spread
from tests.support.api import Api, unique
from tests.support.cluster import start_cluster
from tests.support.objects import pod_template, replicas
from tests.support.waiting import eventually
from trimtab.model.kinds import POD, REPLICA_SET

NODES = 10
SETS = 1000
PODS_PER_SET = 10
MANAGERS = {
    "stock, all its controllers": lambda c: c.start_stock("--leader-elect=false", controllers=None),
    "stock, the same controllers": lambda c: c.start_stock("--leader-elect=false"),
    "trimtab": lambda c: c.start_trimtab("-v=0", wait=False),
}


def populate(cluster, sets):
    manager = cluster.start_trimtab("-v=0", "--kube-api-qps=-1")
    api = cluster.api.new_namespace()

    def create(numbers):
        own = Api(cluster.plane.kubeconfig).within(api.namespace)
        for number in numbers:
            name, spec = f"set-{number}", {"nodeName": f"node-{number % NODES + 1}"}
            template = pod_template({"app": name}, spec=spec)
            own.create(REPLICA_SET, replicas(REPLICA_SET, name, PODS_PER_SET, template))

    with ThreadPoolExecutor() as pool:
        list(pool.map(create, [range(first, sets, 4) for first in range(4)]))
    while any(s["status"].get("readyReplicas") != PODS_PER_SET for s in api.list(REPLICA_SET)):
        manager.check()
        time.sleep(5)
    manager.kill()
    return api


def measure(cluster, settled, start):
    """Seconds from the start of the process to its first pod, and its peak memory in MB."""
    cluster.forget_managers()
    api, name = cluster.api.new_namespace(wait_for_account=False), unique("probe")
    api.create(REPLICA_SET, replicas(REPLICA_SET, name, 1))
    mark = cluster.audit.mark()
    manager = start(cluster)
    began = time.time()
    query = {"namespace": api.namespace, "resource": "pods", "verb": "create"}
    [first, *_] = eventually(lambda: cluster.audit.writes(mark, **query), timeout=120)
    process = psutil.Process(manager.process.pid)
    eventually(lambda: process.cpu_percent(interval=3) < 5, timeout=300)
    peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    manager.kill()
    assert len(api.list(POD)) == 1
    touched = cluster.audit.writes(mark, namespace=settled.namespace)
    return first.received.timestamp() - began, int(peak[1]) / 1024, len(touched)


def report(rounds):
    results = {name: [] for name in MANAGERS}
    with start_cluster(nodes=NODES) as cluster:
        print(f"Creating {SETS * PODS_PER_SET} pods...", flush=True)
        settled = populate(cluster, SETS)
        for _ in range(rounds):
            for name, start in MANAGERS.items():
                results[name].append(measure(cluster, settled, start))
    our_seconds, our_memory, _ = zip(*results["trimtab"], strict=True)
    print_header(
        "Manager",
        "First action, s",
        "Trimtab's ratio",
        "Peak memory, MB",
        "Trimtab's ratio",
        "Writes to settled objects",
    )
    for name, rows in results.items():
        seconds, memory, writes = zip(*rows, strict=True)
        speed = [spread(seconds), ratio(our_seconds, seconds)]
        print_row(name, *speed, spread(memory, 0), ratio(our_memory, memory), max(writes))
