"""Kopf's commands, other Kopf operators, other installations, and stock."""

import os
import signal
import subprocess

import pytest

from tests.support.cluster import MANAGERS_OWN, OWN, start_cluster
from tests.support.commands import KOPF, last_words
from tests.support.objects import named, replicas
from tests.support.proxy import TRUNCATE, calls
from tests.support.replicas import QUICK, SLOW, KopfReplica, Replica, lease, priorities, writers
from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import CRD, PEERING, POD, REPLICA_SET
from trimtab.rbac import declared_permissions

STOCK = "kube-controller-manager"
ALONE = "electing by the Lease alone"


def serve(api, name):
    api.create(REPLICA_SET, replicas(REPLICA_SET, name, 1))
    becomes(lambda: api.get(REPLICA_SET, name)["status"].get("readyReplicas"), 1, timeout=60)


def kopf(bare, *arguments):
    variables = os.environ | {"KUBECONFIG": str(bare.plane.kubeconfig)}
    subprocess.run([*KOPF, *arguments, "-A", "-P", "trimtab"], env=variables, check=True)


def test_kopf_freeze_pauses_the_leader_and_whoever_starts_meanwhile(bare, space):
    leader = Replica(bare, *SLOW).leads()
    kopf(bare, "freeze", "--lifetime=600", "--id=me")
    becomes(lambda: lease(bare)["spec"]["holderIdentity"], "")
    Replica(bare).says("paused by a peer")
    space.create(REPLICA_SET, replicas(REPLICA_SET, "web", 1))
    stays(lambda: space.list(POD), [], seconds=3)
    kopf(bare, "resume", "--id=me")
    becomes(lambda: len(space.list(POD)), 1)
    assert "Traceback" not in leader.child.output()


def test_a_freeze_runs_out(bare, space):
    leader = Replica(bare, *SLOW).leads()
    kopf(bare, "freeze", "--lifetime=4")
    leader.says("paused by a peer")
    serve(space, "web")


def test_kopf_run_dev_takes_over_and_hands_back(bare, space):
    mark, name = bare.audit.mark(), "mine"
    resident = Replica(bare, *SLOW, f"--leader-elect-resource-name={name}").leads()
    serve(space, "before")
    laptop = KopfReplica(bare, "--dev", "-P", name).leads()
    serve(space, "during")
    becomes(lambda: priorities(bare, name), [0, 666])
    assert laptop.stop() == 0
    serve(space, "after")
    assert writers(bare, mark) == [resident.user, laptop.user, resident.user]


def test_a_deleted_peering_object_comes_back(bare, space):
    leader, _ = Replica(bare, *SLOW).leads(), Replica(bare).stands_by()
    bare.api.delete(PEERING, "trimtab")
    eventually(lambda: bare.api.get(PEERING, "trimtab"))
    leader.stop()
    serve(space, "web")


@pytest.mark.parametrize("fault", [409, 500, "cut"])
def test_faults_on_the_peering_object_end_nothing(bare, space, proxy, fault):
    leader = Replica(bare, server=proxy.url).leads()
    eventually(lambda: proxy.watching(PEERING.plural))
    refused = proxy.inject(lambda call: call.resource == PEERING.plural, 409, times=4)
    proxy.break_watches(fault, PEERING.plural)
    becomes(lambda: refused.hits, 4)
    serve(space, "web")
    assert leader.child.process.poll() is None


def test_an_answer_to_kopf_that_is_cut_short_ends_nothing(bare, space, proxy):
    faults = [
        proxy.inject(matches, TRUNCATE, times=1)
        for matches in (
            calls("patch", PEERING.plural),
            lambda call: call.query.get("resourceVersionMatch") == "Exact",
        )
    ]
    leader = Replica(bare, server=proxy.url).leads()
    eventually(lambda: all(fault.hits for fault in faults))
    serve(space, "web")
    becomes(lambda: priorities(bare), [50])
    assert leader.child.process.poll() is None


@pytest.mark.parametrize("name", ["default", "trimtab"])
def test_another_operators_peering_is_left_alone(bare, space, name):
    peer = {"priority": 0, "lifetime": 10**9, "lastseen": "2020-01-01T00:00:00+00:00"}
    theirs = bare.api.create(PEERING, named(name) | {"status": {"someone": peer}})
    ours = KopfReplica(bare).leads()
    serve(space, "web")
    stays(lambda: bare.api.get(PEERING, name), theirs)
    assert ours.child.output().count(ALONE) == (name == "trimtab")


def test_without_the_right_to_peer_the_lease_does_alone(bare, space):
    rights = [p for p in MANAGERS_OWN if p.resource != PEERING.plural]
    account = bare.account([*declared_permissions(["replicaset"]), *rights])
    arguments = {"controllers": ["replicaset"], "kubeconfig": bare.kubeconfig_of(account)}
    leader = bare.start_trimtab("--leader-elect", *SLOW, **arguments)
    standby = bare.start_trimtab("--leader-elect", wait=False, **arguments)
    standby.wait_until(lambda: "standing by" in standby.output())
    leader.process.terminate()
    serve(space, "web")
    assert [line.endswith(f"no right to list {PEERING}") for line in complaints(standby)] == [True]


def complaints(child):
    lines = child.output().splitlines()
    return [x for x in lines if ("[WARNING" in x or "[ERROR" in x) and "there is no Lease" not in x]


def test_without_the_crd_the_lease_does_alone():
    with start_cluster(nodes=0) as cluster:
        doomed = Replica(cluster, *QUICK).leads()
        cluster.api.delete(CRD, str(PEERING))
        assert doomed.child.process.wait(30) == 1
        assert "was deleted: start again" in last_words(doomed.child.output())
        replica = KopfReplica(cluster, "-P", "trimtab").leads()
        stays(lambda: ["is not installed" in line for line in complaints(replica.child)], [True])


def test_installations_may_not_overlap(bare, space):
    Replica(bare, controllers=["replicaset", "namespace"]).leads()
    other = "--leader-elect-resource-name=other"
    for flags, controllers in [([other], ["namespace"]), (["--leader-elect=false"], ["*"])]:
        rival = Replica(bare, *flags, controllers=controllers).child
        assert rival.process.wait(30) == 1
        assert "kube-system/trimtab already runs namespace" in last_words(rival.output())
    assert lease(bare, "other") is None
    Replica(bare, other, controllers=["serviceaccount"]).leads()
    Replica(bare, controllers=["endpoints"]).says("pass another --leader-elect-resource-name")


def test_an_installation_that_was_away_finds_its_place_taken(bare, space):
    away = Replica(bare, *QUICK).leads()
    away.signal(signal.SIGSTOP)
    successor = Replica(bare, *QUICK, "--leader-elect-resource-name=other").leads()
    mark = bare.audit.mark()
    away.signal(signal.SIGCONT)
    serve(space, "web")
    assert away.child.process.wait(30) == 1
    assert "kube-system/other already runs replicaset" in last_words(away.child.output())
    assert writers(bare, mark) == [successor.user]


def test_with_all_controllers_stock_waits_for_our_lease(bare, space):
    ours = Replica(bare, *SLOW, controllers=["*"]).leads()
    mark = bare.audit.mark()
    bare.start_stock("--leader-elect-retry-period=200ms")
    eventually(lambda: len(bare.audit.requests(mark, user="stock", resource="leases")) > 10)
    serve(space, "ours")
    assert lease(bare, STOCK)["spec"]["holderIdentity"].startswith("trimtab:")
    assert ours.stop() == 0
    serve(space, "stocks")
    assert writers(bare, mark) == [ours.user, "stock"]
    late = Replica(bare, controllers=["*"]).child
    assert late.process.wait(30) == 1
    assert "would fight" in last_words(late.output())


def test_dev_with_no_controller_and_a_lease_with_no_namespace_are_refused(bare):
    nothing = ["trimtab", *(f"-{name}" for name in OWN)]
    for replica, words in [
        (KopfReplica(bare, "--dev", controllers=nothing), "set TRIMTAB_CONTROLLERS"),
        (Replica(bare, "--leader-elect-resource-namespace=nope"), "no namespace 'nope'"),
    ]:
        assert replica.child.process.wait(30) == 1
        assert words in last_words(replica.child.output())
