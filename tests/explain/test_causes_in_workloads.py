import re
import shlex

import pytest

from tests.explain.asking import AT_ONCE, PATIENT, codes, nodes
from tests.explain.world import BY_HAND, service, workload
from tests.support.api import name_of
from tests.support.objects import named, pod
from tests.support.waiting import eventually
from trimtab.model.kinds import DEPLOYMENT, EVENT, LEASE, POD, SERVICE


def path(report):
    return [node["kind"] for node in nodes(report["objects"])]


def write_waiting(world, app, reason, message):
    state = {"waiting": {"reason": reason, "message": message}}
    container = {"name": "main", "image": "app", "imageID": "", "ready": False, "state": state}
    status = {"status": {"containerStatuses": [container]}}
    world.api.within("work").patch(POD, world.pod_of("work", app), status, "status")


def warn(api, about, reason, message):
    subject = {"kind": "Pod", **{k: about["metadata"][k] for k in ("namespace", "name", "uid")}}
    event = {"type": "Warning", "reason": reason, "message": message, "involvedObject": subject}
    api.create(EVENT, named(f"{name_of(about)}.{reason.lower()}") | event)


@pytest.mark.parametrize(
    ("namespace", "target", "code", "saying", "kinds"),
    [
        ("quota", "deploy/web", "QuotaExceeded", "exceeded quota: small", "Deployment ReplicaSet"),
        ("quota", "sts/db", "QuotaExceeded", "exceeded quota: small", "StatefulSet"),
        ("quota", "ds/agent", "QuotaExceeded", "exceeded quota: small", "DaemonSet"),
        ("quota", "job/once", "QuotaExceeded", "exceeded quota: small", "Job"),
        ("quota", "svc/web", "QuotaExceeded", "small", "Service Deployment ReplicaSet"),
        ("strict", "deploy/web", "AdmissionRefused", "PodSecurity", "Deployment ReplicaSet"),
        ("work", "deploy/nowhere", "Unschedulable", "affinity", "Deployment ReplicaSet Pod"),
        ("work", "rc/old", "Unschedulable", "affinity", "ReplicationController Pod"),
        ("work", "cj/often", "Unschedulable", "affinity", "CronJob Job Pod"),
        ("work", "pvc/unbound", "ClaimUnbound", "absent", "PersistentVolumeClaim"),
        ("work", "deploy/crash", "CrashLoop", "keeps exiting", "Deployment ReplicaSet Pod"),
        ("work", "pod/bare", "CrashLoop", "keeps exiting", "Pod"),
        ("work", "ds/agent", "NotReady", "main is not ready", "DaemonSet Pod"),
        ("work", "deploy/paused", "Paused", "paused", "Deployment"),
        ("work", "deploy/late", "DeadlineExceeded", "deadline", "Deployment ReplicaSet Pod"),
        ("work", "job/failed", "PodFailed", "exited with code 7", "Job Pod"),
        ("work", "job/overdue", "DeadlineExceeded", "deadline", "Job"),
        ("work", "job/suspended", "Paused", "suspended", "Job"),
        ("work", "cj/off", "Paused", "suspended", "CronJob"),
        ("work", "cj/never", "InvalidSchedule", "never fires", "CronJob"),
        ("work", "node/dead", "NodeNotReady", "never posted", "Node"),
        ("net", "svc/sick", "NotReady", "main is not ready", "Service Pod"),
        ("net", "svc/port", "NamedPortMissing", "https/TCP: they have http/TCP", "Service"),
        ("net", "svc/manual", "NoEndpoints", "no selector", "Service"),
    ],
)
def test_the_cause_and_the_way_to_it(explain, namespace, target, code, saying, kinds):
    def found():
        report = explain.stuck(code, target, "-n", namespace, saying=saying)
        assert path(report) == kinds.split()
        return True

    eventually(found)


def test_effects_are_shown_on_the_way_to_their_cause(explain):
    assert "JobFailed" in codes(explain.stuck("PodFailed", "job/failed", "-nwork"))
    assert "NoPodReady" in codes(explain.stuck("NotReady", "svc/sick", "-nnet"))
    assert "NoPodMatches" in codes(explain.stuck("QuotaExceeded", "svc/web", "-nquota"))
    eventually(lambda: "ClaimUnbound" in codes(explain.json("pod/needy", "-nwork")))
    # Its later pods wait for the first, which is no fault of the controller's.
    assert codes(explain.stuck("CrashLoop", "sts/db", "-nwork")) == {"CrashLoop"}


def test_the_nearest_labels_come_first(explain):
    message = explain.stuck("NoPodMatches", "svc/typo", "-nnet")["cause"]["message"]
    assert "app=shpo,tier=front; the nearest are app=shop,tier=front on pod/shop" in message


def test_what_has_reached_its_goal_is_healthy(explain):
    for target, namespace in [
        ("deploy/web", "calm"),
        ("svc/web", "calm"),
        ("svc/fine", "net"),
        ("job/done", "work"),
        ("cj/yearly", "work"),
        ("svc/kubernetes", "default"),
    ]:
        explain.healthy(target, "-n", namespace)
    assert explain("deploy/web", "-ncalm")[:2] == (
        0,
        "deployment/web  2 of 2 available\n\nHealthy.\n",
    )


def test_what_is_on_its_way_is_not_stuck(explain):
    explain.until("progressing", "PodStarting", "deploy/slow", "-nwork", PATIENT)
    explain.until("progressing", "NotReady", "deploy/unready", "-nwork", PATIENT)
    explain.until("progressing", "JobRunning", "job/running", "-nwork", AT_ONCE)
    answer = explain("deploy/slow", "-nwork", PATIENT)
    assert "In progress: PodStarting" in answer.out and "not stuck yet" in answer.out


def test_what_a_kubelet_reports(world, explain):
    write_waiting(world, "pull", "ImagePullBackOff", 'Back-off pulling image "app"')
    write_waiting(world, "config", "CreateContainerConfigError", 'secret "db" not found')
    explain.stuck("ImagePullFailed", "deploy/pull", "-nwork", saying="Back-off pulling")
    explain.stuck("CannotStart", "deploy/config", "-nwork", saying='secret "db" not found')
    api = world.api.within("work")
    warn(api, world.pod_of("work", "unready"), "Unhealthy", "Readiness probe failed: 503")
    explain.stuck("NotReady", "deploy/unready", "-nwork", saying="Readiness probe failed: 503")
    warn(api, api.create(POD, pod("mount", spec=BY_HAND)), "FailedMount", "no such ConfigMap")
    explain.stuck("CannotStart", "pod/mount", "-nwork", saying="FailedMount: no such ConfigMap")


def test_a_webhook_with_no_backend_refuses_pods(explain):
    report = explain.stuck("WebhookUnavailable", "deploy/web", "-nhooked")
    assert path(report) == ["Deployment", "ReplicaSet", "ValidatingWebhookConfiguration", "Service"]
    assert [*nodes(report["objects"])][-1]["state"] == "does not exist"


def test_a_dead_node_and_the_time_until_eviction(world, explain):
    report = explain.stuck("NodeNotReady", "deploy/stranded", "-nwork", saying="is evicted in")
    assert re.search(r"the node dead is not ready .* in [1-5]m(\d+s)?$", report["cause"]["message"])
    api = world.space()
    tolerant = {"nodeName": "dead", "tolerations": [{"operator": "Exists"}]}
    api.create(POD, pod("tolerant", spec=tolerant))
    explain.stuck("NodeNotReady", "po/tolerant", "-n", api.namespace, saying="will not be evicted")
    api.delete(POD, "tolerant")
    explain.stuck(
        "NodeNotReady", "po/tolerant", "-n", api.namespace, saying="until the node returns"
    )


def test_the_suggested_command_resumes_a_rollout(world, explain):
    api = world.space()
    api.create(DEPLOYMENT, workload("web", paused=True))
    command = explain.stuck("Paused", "deploy/web", "-n", api.namespace)["cause"]["command"]
    program, *arguments = shlex.split(command)
    assert program == "kubectl"
    world.cluster.kubectl(*(word for word in arguments if not word.startswith("--kubeconfig")))
    explain.healthy("deploy/web", "-n", api.namespace)


def test_many_pods_with_one_fault_are_counted(explain):
    eventually(lambda: "and 2 more pods like these" in explain("deploy/many", "-nwork").out)
    assert path(explain.json("deploy/many", "-nwork")).count("Pod") == 5


def test_no_live_controller_manager(world, explain):
    api, system = world.space(), world.api.within("kube-system")
    here, lease = f"-n{api.namespace}", "kube-controller-manager"
    api.create(POD, pod("ready", {"app": "ready"}))
    explain.healthy("pod/ready", here)
    explain.healthy("deploy/web", "-ncalm")
    with world.frozen_manager():
        api.create(DEPLOYMENT, workload("web"))
        api.create(SERVICE, service("ready", {"app": "ready"}))
        explain.until("progressing", "AwaitingController", "deploy/web", here, PATIENT)
        explain.stuck("AwaitingController", "svc/ready", here, saying="a manager renews the Lease")
        system.patch(LEASE, lease, {"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}})
        explain.until("stuck", "NoControllerManager", "deploy/web", here, PATIENT, saying=lease)
        assert lease in {top["name"] for top in explain.json("-A", PATIENT)["objects"]}
        system.delete(LEASE, lease)
        # One that runs without an election has no Lease, so only time tells.
        explain.until("progressing", "AwaitingController", "deploy/web", here, PATIENT)
        explain.stuck("NoControllerManager", "deploy/web", here, saying="holds a Lease")
    explain.healthy("deploy/web", here)
    eventually(lambda: system.get(LEASE, lease))
