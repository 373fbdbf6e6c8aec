"""node-lifecycle, taint-eviction, node-ipam, ttl and pod-garbage-collector."""

import pytest

from tests.support import nodes
from tests.support.networking import extra_node
from tests.support.nodes import (
    NEVER_SILENT,
    NOT_READY,
    QUICK_CHECKS,
    UNREACHABLE,
    being_emptied,
    disruption,
    leaving,
    manual_node,
    no_execute,
    node_events,
    pod_on,
    purging_pods,
    report,
    set_taints,
    simulate,
    simulated_node,
    taints,
    tolerating,
)
from tests.support.objects import HOLD, NOWHERE, condition, is_ready, named, pod
from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import NODE, POD
from trimtab.model.nodes import ZONE
from trimtab.model.times import parse_time

fleet = nodes.fleet

TTL = "node.alpha.kubernetes.io/ttl"
PRESSURES = ("MemoryPressure", "DiskPressure", "PIDPressure")
UNPLUGGED = {"type": "NetworkUnavailable", "status": "True"}


def test_a_nodes_taints_labels_and_ttl_follow_its_state(api):
    def barred():
        return {key.rpartition("/")[2] for key in taints(api, node, "NoSchedule")}

    def metadata(field):
        return api.get(NODE, node)["metadata"].get(field, {})

    labels = {"kubernetes.io/os": "plan9", "kubernetes.io/arch": "mips"}
    with extra_node(api, labels | {"beta.kubernetes.io/arch": "old"}) as node:
        becomes(barred, {"unschedulable"})
        becomes(lambda: metadata("labels"), labels | {f"beta.{k}": v for k, v in labels.items()})
        becomes(lambda: metadata("annotations").get(TTL), "0")
        api.patch(NODE, node, {"metadata": {"annotations": {TTL: "7"}}})
        becomes(lambda: metadata("annotations").get(TTL), "0")

        set_taints(api, node, {"key": "example.com/theirs", "effect": "NoSchedule"})
        report(
            api, node, Ready="True", NetworkUnavailable="True", **dict.fromkeys(PRESSURES, "True")
        )
        pressures = {"memory-pressure", "disk-pressure", "pid-pressure"}
        becomes(barred, {"theirs", "unschedulable", "network-unavailable", *pressures})
        report(api, node, Ready="True", **dict.fromkeys(PRESSURES, "False"))
        api.patch(NODE, node, {"spec": {"unschedulable": False}})
        becomes(barred, {"theirs"})


def test_pods_leave_a_tainted_node_as_their_tolerations_say(api):
    key = "example.com/leave"
    with extra_node(api, {}) as node, purging_pods(api):
        pod_on(api, node, "intolerant")
        pod_on(api, node, "brief", tolerating(2, key))
        pod_on(api, node, "patient", tolerating(3600, key), tolerating(1))
        pod_on(api, node, "for-ever", tolerating(None, key))
        set_taints(api, node, no_execute(key))
        becomes(lambda: leaving(api), ["brief", "intolerant"])
        assert disruption(api, "brief") == "DeletionByTaintManager"
        assert api.get(POD, "brief")["metadata"]["deletionGracePeriodSeconds"] == 30
        [event, *_] = eventually(lambda: api.events("brief", "TaintManagerEviction"))
        assert event["source"] == {"component": "taint-eviction-controller"}
        pod_on(api, node, "late")
        becomes(lambda: leaving(api), ["brief", "intolerant", "late"])
        set_taints(api, node)
        [event] = eventually(lambda: api.events("patient", "TaintManagerEviction"))
        assert event["message"].startswith("Cancelling")


def test_a_silent_node_is_emptied_and_recovers(bare, fleet, manager):
    def conditions(node):
        found = fleet.get(NODE, node)["status"].get("conditions", [])
        return {each["type"]: (each["status"], each.get("reason")) for each in found}

    for name in ("alive", "dying"):
        simulated_node(fleet, name)
    fleet.create(NODE, named("mute") | {"status": {"conditions": [UNPLUGGED]}})
    pod_on(fleet, "dying", "brief", tolerating(1))
    pod_on(fleet, "dying", "patient", tolerating(None))
    eventually(lambda: all(map(is_ready, fleet.list(POD))))
    simulate(fleet, "dying", "silent")
    graces = "--node-monitor-grace-period=3s", "--node-startup-grace-period=2s"
    bare.start(manager, QUICK_CHECKS, *graces, "--node-eviction-rate=100")

    reported = ("Ready", *PRESSURES)
    becomes(lambda: conditions("dying"), dict.fromkeys(reported, ("Unknown", "NodeStatusUnknown")))
    never = dict.fromkeys(reported, ("Unknown", "NodeStatusNeverUpdated"))
    becomes(lambda: conditions("mute"), never | {"NetworkUnavailable": ("True", None)})
    becomes(lambda: list(taints(fleet, "dying", "NoSchedule")), [UNREACHABLE])
    assert eventually(lambda: taints(fleet, "dying", "NoExecute"))[UNREACHABLE]["timeAdded"]
    becomes(lambda: leaving(fleet), ["brief"])
    becomes(lambda: is_ready(fleet.get(POD, "patient")), False)
    [event, *_] = eventually(lambda: fleet.events("patient", "NodeNotReady"))
    assert (event["type"], event["source"]) == ("Warning", {"component": "node-controller"})
    eventually(lambda: node_events(fleet, "dying", "NodeNotReady"))

    simulate(fleet, "dying", "not-ready")
    becomes(lambda: list(taints(fleet, "dying", "NoExecute")), [NOT_READY])
    simulate(fleet, "dying", "ready")
    becomes(lambda: fleet.get(NODE, "dying")["spec"].get("taints"), None)
    becomes(lambda: [is_ready(found) for found in fleet.list(POD)], [True])


def test_zones_limit_the_eviction_and_it_stops_when_all_are_down(bare, fleet, manager):
    def settles(expected):
        eventually(lambda: stays(lambda: being_emptied(fleet), expected) is None)

    def ready_pod(name, spec):
        fleet.create(POD, pod(name, spec=spec | {"tolerations": [tolerating(None)]}))
        fleet.patch(
            POD, name, {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}, "status"
        )

    # They report only once the manager has found all down. Before that, stock may taint one.
    lost, ailing = ([f"{zone}-{n}" for n in range(k)] for zone, k in [("lost", 3), ("ailing", 4)])
    for name in lost + ailing:
        fleet.create(NODE, named(name, labels={ZONE: name.partition("-")[0]}))
    manual_node(fleet, "excluded", "True", "lost", {"node.kubernetes.io/exclude-disruption": ""})
    patience = NEVER_SILENT, "--node-startup-grace-period=1h"
    # At a rate of exactly 1, stock never takes up evicting again.
    bare.start(manager, QUICK_CHECKS, *patience, "--node-eviction-rate=2")
    fleet.create(NODE, named("newcomer", labels={ZONE: "ailing"}))
    eventually(lambda: node_events(fleet, "newcomer", "RegisteredNode"))
    fleet.delete(NODE, "newcomer")
    eventually(lambda: node_events(fleet, "newcomer", "RemovingNode"))
    for name in lost + ailing:
        report(fleet, name, Ready="False")
    settles([])

    ready_pod("looked-after", {"nodeName": "excluded"})
    ready_pod("bound-later", {"schedulerName": "absent"})
    binding = named("bound-later") | {"target": {"name": "lost-0"}}
    fleet.request("POST", POD.path(fleet.namespace, "bound-later", "binding"), binding)
    becomes(lambda: is_ready(fleet.get(POD, "bound-later")), False)
    report(fleet, "excluded", Ready="False")

    report(fleet, "ailing-0", Ready="True")
    settles(emptied := ["excluded", *lost])
    added = [parse_time(taints(fleet, n, "NoExecute")[NOT_READY]["timeAdded"]) for n in emptied]
    assert max(added) > min(added)
    assert is_ready(fleet.get(POD, "looked-after"))
    report(fleet, "ailing-0", Ready="False")
    becomes(lambda: being_emptied(fleet), [])


def test_ranges_are_given_out_and_taken_back(bare, fleet, manager):
    def ranges(node):
        return fleet.get(NODE, node)["spec"].get("podCIDRs")

    own = ["10.0.2.0/24", "fd00::/64"]
    manual_node(fleet, "old", podCIDR=own[0], podCIDRs=own)
    manual_node(fleet, "first")
    bare.start(
        manager,
        NEVER_SILENT,
        "--allocate-node-cidrs=true",
        "--cluster-cidr=10.0.0.0/22,fd00::/48",
        "--service-cluster-ip-range=10.0.0.64/26",
    )
    becomes(lambda: ranges("first"), ["10.0.1.0/24", "fd00:0:0:1::/64"])
    assert fleet.get(NODE, "first")["spec"]["podCIDR"] == "10.0.1.0/24"
    manual_node(fleet, "second")
    # Stock may skip an IPv6 range while its cache does not yet show its own write.
    assert eventually(lambda: ranges("second"))[0] == "10.0.3.0/24"
    manual_node(fleet, "third")
    [event, *_] = eventually(lambda: node_events(fleet, "third", "CIDRNotAvailable"))
    assert (event["source"], ranges("third")) == ({"component": "cidrAllocator"}, None)
    fleet.delete(NODE, "first")
    assert eventually(lambda: ranges("third"))[0] == "10.0.1.0/24"
    assert len({ranges(node)[1] for node in ("old", "second", "third")}) == 3
    assert ranges("old") == own


@pytest.mark.timeout(300)
def test_pods_that_nobody_will_finish_are_collected(bare, fleet, manager, long):
    def phases():
        found = fleet.list(POD)
        return {
            each["metadata"]["name"]: each["status"]["phase"]
            for each in found
            if each["metadata"].get("deletionGracePeriodSeconds") == 0
        }

    out_of_service = {"key": "node.kubernetes.io/out-of-service", "effect": "NoSchedule"}
    manual_node(fleet, "off", "False", taints=[out_of_service])
    manual_node(fleet, "on", taints=[out_of_service])
    manual_node(fleet, "down", "False")
    for node in ("off", "on", "down"):
        fleet.delete(POD, pod_on(fleet, node, f"leaving-{node}", finalizers=[HOLD]))
    pod_on(fleet, "off", "staying")
    pod_on(fleet, "missing", "orphan", finalizers=[HOLD])
    for name, reason in [("a-old", ""), ("b-young", ""), ("c-evicted", "Evicted")]:
        fleet.create(POD, pod(name, spec=NOWHERE, finalizers=[HOLD]))
        fleet.patch(POD, name, {"status": {"phase": "Failed", "reason": reason}}, "status")
    fleet.delete(POD, fleet.create(POD, pod("unscheduled", spec=NOWHERE, finalizers=[HOLD])))
    bare.start(manager, NEVER_SILENT, "--terminated-pod-gc-threshold=2")
    collected = dict.fromkeys(["c-evicted", "leaving-off", "unscheduled"], "Failed")
    eventually(lambda: phases().items() >= collected.items())
    assert not phases().keys() & {"leaving-on", "leaving-down", "staying"}
    assert disruption(fleet, "leaving-off") is None
    # A minute, which no flag shortens. tests/faults has it on a shorter scale.
    if long:
        becomes(lambda: phases().get("orphan"), "Failed", timeout=120)
        assert (
            condition(fleet.get(POD, "orphan"), "DisruptionTarget")["reason"] == "DeletionByPodGC"
        )
