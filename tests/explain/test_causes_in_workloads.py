import re
import socket

import pytest

from tests.explain.asking import AT_ONCE, PATIENT, codes, nodes
from tests.explain.world import (
    BY_HAND,
    VALIDATING,
    claim,
    dead_webhook,
    job_spec,
    service,
    warn,
    workload,
)
from tests.support.api import Refused
from tests.support.objects import NOWHERE, named, pod, reference
from tests.support.waiting import eventually
from trimtab.model.kinds import CRON_JOB, DEPLOYMENT, JOB, LEASE, POD, SERVICE, VOLUME_CLAIM, Kind


def path(report):
    return [node["kind"] for node in nodes(report["objects"])]


def write_waiting(world, app, reason, message):
    state = {"waiting": {"reason": reason, "message": message}}
    container = {"name": "main", "image": "app", "imageID": "", "ready": False, "state": state}
    status = {"status": {"containerStatuses": [container]}}
    world.api.within("work").patch(POD, world.pod_of("work", app), status, "status")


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
    assert "Unschedulable" in codes(explain.stuck("ClaimUnbound", "pod/needy", "-nwork"))
    # Its later pods wait for the first, which is no fault of the controller's.
    assert codes(explain.stuck("CrashLoop", "sts/db", "-nwork")) == {"CrashLoop"}


def test_a_rollout_past_its_deadline_is_stuck_however_patient_we_are(explain):
    report = explain.until("stuck", "DeadlineExceeded", "deploy/late", "-nwork", PATIENT)
    assert path(report) == ["Deployment", "ReplicaSet", "Pod"]


def test_the_nearest_labels_come_first(explain):
    message = explain.stuck("NoPodMatches", "svc/typo", "-nnet")["cause"]["message"]
    assert message.endswith("app=shpo,tier=front; the nearest are app=shop,tier=front on pod/shop")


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


def test_a_webhook_at_a_url_that_does_not_answer(world, explain):
    api = world.space()
    dead_webhook(api, "pods", "CREATE")
    [webhook] = api.get(VALIDATING, api.namespace)["webhooks"]
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        webhook["clientConfig"] = {"url": f"https://127.0.0.1:{deaf.getsockname()[1]}"}
        api.patch(VALIDATING, api.namespace, {"webhooks": [webhook]})
        try:
            eventually(lambda: "connection refused" in refusal_of_a_pod(api))
            api.create(DEPLOYMENT, workload("web"))
            report = explain.stuck("WebhookUnavailable", "deploy/web", "-n", api.namespace)
            assert "connection refused" in report["cause"]["message"]
            assert webhook["clientConfig"]["url"] in world.follow(report)
        finally:
            api.delete(VALIDATING, api.namespace)


def refusal_of_a_pod(api):
    try:
        api.request("POST", POD.path(api.namespace), pod("probe"), dryRun="All")
    except Refused as error:
        return str(error)
    return ""


def test_what_was_turned_off_is_explained_but_not_listed(world, explain):
    api = world.space()
    here, template = f"-n{api.namespace}", {"spec": job_spec(pod_spec=NOWHERE)}
    api.create(DEPLOYMENT, workload("web", 0))
    api.create(SERVICE, service("web", {"app": "web"}))
    spec = {"schedule": "@yearly", "suspend": True, "jobTemplate": template}
    off = api.create(CRON_JOB, named("off") | {"spec": spec})
    explain.healthy("deploy/web", here)
    explain.stuck("NoPodMatches", "svc/web", here, saying="is scaled to 0")
    explain.healthy(here, AT_ONCE)
    api.create(JOB, named("begun", ownerReferences=[reference(off, controller=True)]) | template)
    assert path(explain.stuck("Unschedulable", here)) == ["CronJob", "Job", "Pod"]


def test_a_pending_claim_that_nothing_warns_of(world, explain):
    api = world.space()
    here, classes = (
        f"-n{api.namespace}",
        Kind("storage.k8s.io", "v1", "StorageClass", "storageclasses", False),
    )
    for name, mode in (("eager", "Immediate"), ("lazy", "WaitForFirstConsumer")):
        api.create(
            classes, named(name) | {"provisioner": "example.com/gone", "volumeBindingMode": mode}
        )
    api.create(VOLUME_CLAIM, claim("classless"))
    explain.stuck("ClaimUnbound", "pvc/classless", here, saying="no storage class")
    for name in ("lazy", "eager"):
        api.create(VOLUME_CLAIM, claim(name, storageClassName=name))
    explain.until("progressing", "ClaimUnbound", "pvc/eager", here, saying="example.com/gone")
    explain.healthy("pvc/lazy", here, AT_ONCE)
    with world.frozen_manager():
        api.create(VOLUME_CLAIM, claim("unseen", storageClassName="eager"))
        explain.stuck("AwaitingController", "pvc/unseen", here, saying="persistentvolume-binder")
    api.create(VOLUME_CLAIM, claim("naming", storageClassName="eager", volumeName="absent"))
    explain.stuck("ClaimUnbound", "pvc/naming", here, saying="names the volume absent")


def test_a_ready_pod_whose_node_is_gone(world, explain):
    api, ready = world.space(), [{"type": "Ready", "status": "True"}]
    api.create(POD, pod("left", spec={"nodeName": "gone"}))
    api.patch(POD, "left", {"status": {"phase": "Running", "conditions": ready}}, "status")
    explain.stuck("NodeNotReady", "po/left", "-n", api.namespace, saying="gone does not exist")


def test_a_dead_node_and_the_time_until_eviction(world, explain):
    report = explain.stuck("NodeNotReady", "deploy/stranded", "-nwork", saying="is evicted in")
    assert re.search(
        r"the node dead is not ready .* in [45]\dm(\d+s)?$", report["cause"]["message"]
    )
    api = world.space()
    tolerant = {"nodeName": "dead", "tolerations": [{"operator": "Exists"}]}
    api.create(POD, pod("tolerant", spec=tolerant))
    explain.stuck("NodeNotReady", "po/tolerant", "-n", api.namespace, saying="will not be evicted")
    with world.frozen_manager():
        ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        api.patch(POD, "tolerant", {"status": ready}, "status")
        report = explain.stuck("NodeNotReady", "po/tolerant", "-n", api.namespace)
        assert report["objects"][0]["state"] == "last reported as ready"
    api.delete(POD, "tolerant")
    explain.stuck(
        "NodeNotReady", "po/tolerant", "-n", api.namespace, saying="until the node returns"
    )


def test_the_suggested_command_resumes_a_rollout(world, explain):
    api = world.space()
    api.create(DEPLOYMENT, workload("web", paused=True))
    world.follow(explain.stuck("Paused", "deploy/web", "-n", api.namespace))
    explain.healthy("deploy/web", "-n", api.namespace)


def test_a_rollout_that_replaces_crashing_pods_is_not_stuck(world, explain):
    api = world.space()
    api.create(DEPLOYMENT, workload("web", 1, "exit=1"))
    explain.stuck("CrashLoop", "deploy/web", "-n", api.namespace)
    api.patch(DEPLOYMENT, "web", workload("web", 1, "start-after=1h"))
    explain.until("progressing", "PodStarting", "deploy/web", "-n", api.namespace)
    assert explain.json("-n", api.namespace)["verdict"] == "progressing"


def test_pods_that_their_node_rejects(world, explain):
    api = world.space()
    api.create(DEPLOYMENT, workload("web", pod_spec=BY_HAND))
    created = world.pod_of(api.namespace, "web")
    with world.frozen_manager():
        api.patch(POD, created, {"status": {"phase": "Failed", "reason": "OutOfcpu"}}, "status")
        explain.stuck("PodFailed", "deploy/web", "-n", api.namespace, saying="OutOfcpu")
    explain.until("progressing", "PodStarting", "deploy/web", "-n", api.namespace)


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
        runs = {"schedule": "@every 1s", "jobTemplate": {"spec": job_spec()}}
        api.create(CRON_JOB, named("often") | {"spec": runs | {"concurrencyPolicy": "Forbid"}})
        explain.until("progressing", "AwaitingController", "deploy/web", here, PATIENT)
        explain.stuck("AwaitingController", "svc/ready", here, saying="a manager renews the Lease")
        system.patch(LEASE, lease, {"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}})
        explain.until("stuck", "NoControllerManager", "deploy/web", here, PATIENT, saying=lease)
        explain.stuck("NoControllerManager", "cj/often", here, saying="start the run of")
        assert lease in {top["name"] for top in explain.json("-A", PATIENT)["objects"]}
        system.delete(LEASE, lease)
        # One that runs without an election has no Lease, so only time tells.
        explain.until("progressing", "AwaitingController", "deploy/web", here, PATIENT)
        explain.stuck("NoControllerManager", "deploy/web", here, saying="holds a Lease")
    explain.healthy("deploy/web", here)
    eventually(lambda: system.get(LEASE, lease))
