"""Where the controllers of nodes differ from stock: see docs/differences.md."""

import time

from tests.support import nodes
from tests.support.jobs import ago
from tests.support.nodes import (
    NEVER_SILENT,
    QUICK_CHECKS,
    UNREACHABLE,
    leaving,
    manual_node,
    no_execute,
    pod_on,
    simulate,
    simulated_node,
    taints,
    tolerating,
)
from tests.support.objects import condition, is_ready
from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import NODE, POD
from trimtab.model.times import parse_time

fleet = nodes.fleet

TOLERATED = 3
INTERVAL = 1


def test_a_restart_does_not_reset_an_eviction(bare, fleet, manager):
    def added():
        return taints(fleet, "dead-1", "NoExecute").get(UNREACHABLE, {}).get("timeAdded")

    taint = no_execute(UNREACHABLE, timeAdded=ago(7200))
    for node, ready in [("dead-1", "Unknown"), ("dead-2", "Unknown"), ("back", "True")]:
        manual_node(fleet, node, ready, taints=[taint])
        last = pod_on(fleet, node, f"on-{node}", tolerating(TOLERATED))
    pod_on(fleet, "dead-1", "bound-lately", tolerating(3600))
    due = parse_time(last["metadata"]["creationTimestamp"]).timestamp() + TOLERATED
    eventually(lambda: time.time() > due)
    mark = bare.audit.mark()
    flags = QUICK_CHECKS, NEVER_SILENT, f"--node-eviction-rate={1 / INTERVAL}"
    if manager == "stock":
        bare.start(manager, *flags)
        eventually(lambda: added() not in (None, taint["timeAdded"]))
        return
    # Without node-lifecycle at first, so that the taint stays on the node that is back.
    first = bare.start_trimtab(*flags, controllers=["taint-eviction"])
    becomes(lambda: leaving(fleet), ["on-dead-1", "on-dead-2"])
    stays(lambda: leaving(fleet), ["on-dead-1", "on-dead-2"], 1.5 * INTERVAL)
    requests = bare.audit.requests(mark)
    listed = min(r.received for r in requests if r.matches(verb="list", resource="nodes"))
    reads = {r.name: r for r in requests if r.matches(verb="get", resource="nodes")}
    deletions = [r for r in requests if r.matches(verb="delete", resource="pods")]
    assert len(deletions) == 2
    for turn, deletion in enumerate(sorted(deletions, key=lambda r: r.received), start=1):
        assert (deletion.received - listed).total_seconds() >= turn * INTERVAL
        assert deletion.name.removeprefix("on-") in reads
    first.kill()
    bare.start_trimtab(*flags, controllers=["node-lifecycle"])
    becomes(lambda: taints(fleet, "back", "NoExecute"), {})
    stays(added, taint["timeAdded"])


def test_the_pods_of_a_sick_node_that_goes_silent_are_not_ready(bare, fleet, manager):
    """Stock's side is a race with the simulator, which keeps putting the pod right."""
    simulated_node(fleet, "sick")
    pod_on(fleet, "sick", "web")
    eventually(lambda: is_ready(fleet.get(POD, "web")))
    bare.start(manager, QUICK_CHECKS, "--node-monitor-grace-period=2s")
    simulate(fleet, "sick", "not-ready")
    eventually(lambda: taints(fleet, "sick", "NoSchedule"))
    simulate(fleet, "sick", "silent")
    becomes(lambda: condition(fleet.get(NODE, "sick"), "Ready")["status"], "Unknown")
    if manager == "trimtab":
        becomes(lambda: is_ready(fleet.get(POD, "web")), False)
