"""Whether memory stays level under lasting change."""

import itertools
import re
import statistics
import time
from collections import defaultdict
from functools import partial

from tests.bench import probes, settled
from tests.bench.deletion import add_small_namespace
from tests.bench.figures import TRIMTAB, Figure, Work
from tests.bench.trial import PATIENCE
from tests.support import rollouts
from tests.support.etcd import Etcd
from tests.support.networking import service
from tests.support.objects import ask_for
from tests.support.waiting import becomes
from trimtab.model.kinds import DEPLOYMENT, NAMESPACE, POD, REPLICA_SET, SERVICE

PODS, UPDATES, WARM_UP = 2000, 100_000, 10_000
CYCLES, SETS_PER_CYCLE, PODS_EACH = 12, 100, 5
MINUTES, NAMESPACES_A_MINUTE, NAMESPACES_ALIVE, NAMESPACES_ENDING = 30, 134, 20, 20
# Without the pages of program files: the kernel takes those back, which could hide a leak.
_OWN = "RssAnon"

UPDATED = Figure("Memory after 100,000 more pod updates, as a ratio to before")
CHURNED = Figure("Memory after 5,000 more pods have come and gone, as a ratio to before")
NAMESPACES = Figure("Namespaces that come and go in 30 minutes")
PEAK = Figure("... peak memory, MB")
DRIFT = Figure("... memory at the end, as a ratio to ten minutes before")


def updates(trial):
    settled.add_pods(trial, PODS)
    trial.api.create(SERVICE, service(selector={"half": "half-0"}))
    trial.start()
    etcd = Etcd(trial.cluster.plane, trial.api.namespace)
    stored = {name: etcd.stored(POD, name) for name in map(settled.pod_name, range(PODS))}

    def memory_after(count):
        for number in range(count // PODS):
            image = f"{number:064}".encode()
            etcd.put(POD, ((name, data.replace(64 * b"0", image)) for name, data in stored.items()))
        # Its answer shows that it has been through all of them.
        probes.replacement_delays(trial, [stored.popitem()[0]])
        trial.wait_until_idle()
        return trial.megabytes(_OWN)

    before, lists = memory_after(WARM_UP), trial.cluster.audit.mark()
    yield UPDATED, memory_after(UPDATES) / before
    listed = trial.cluster.audit.requests(lists, user=TRIMTAB, verb="list", resource="pods")
    # A list of one item only asks how far the server is.
    relisted = [each.uri for each in listed if not re.search(r"\blimit=1\b", each.uri)]
    assert not relisted, f"the watch fell behind, so it did not carry every update: {relisted}"


def churn(trial):
    trial.start()
    memory = []
    for cycle in range(CYCLES):
        log, pods = trial.log(), SETS_PER_CYCLE * PODS_EACH
        names = [f"set-{cycle}-{number}" for number in range(SETS_PER_CYCLE)]
        trial.in_parallel(lambda api, name: ask_for(api, PODS_EACH, name), names)
        log.wait_for(pods, resource="pods", verb="create")
        trial.api.request("DELETE", REPLICA_SET.path(trial.api.namespace))
        log.wait_for(pods, resource="pods", verb="delete")
        memory.append(trial.megabytes(_OWN))
    yield CHURNED, memory[-1] / memory[1]
    assert not trial.api.list(POD)


def namespace_churn(trial):
    trial.start()
    api, began_at = trial.cluster.api, time.monotonic()
    samples = defaultdict(list)
    for number in itertools.count():
        time.sleep(max(0, began_at + 60 * number / NAMESPACES_A_MINUTE - time.monotonic()))
        if (minute := int(time.monotonic() - began_at) // 60) >= MINUTES:
            break
        # On a machine that cannot keep the pace, a backlog would grow, and look like a leak.
        overdue = f"small-{number - NAMESPACES_ALIVE - NAMESPACES_ENDING}"
        becomes(partial(api.get, NAMESPACE, overdue), None, PATIENCE)
        inside = add_small_namespace(api, f"small-{number}")
        inside.create(DEPLOYMENT, rollouts.deployment(1, name="front"))
        if number >= NAMESPACES_ALIVE:
            api.delete(NAMESPACE, f"small-{number - NAMESPACES_ALIVE}")
        samples[minute].append(trial.megabytes(_OWN))
    becomes(lambda: len(api.list(NAMESPACE, "size=small")), NAMESPACES_ALIVE, PATIENCE)
    yield NAMESPACES, number
    yield PEAK, trial.megabytes()
    yield DRIFT, statistics.median(samples[MINUTES - 1]) / statistics.median(samples[MINUTES - 11])


WORKS = [
    Work("updates", updates, (TRIMTAB,), is_long=True),
    Work("churn", churn, (TRIMTAB,), is_long=True),
    Work("namespace-churn", namespace_churn, is_long=True, side_by_side=True),
]
