"""Installing, changing and uninstalling releases with the real Helm."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests.support.chart import (
    MONITORED,
    Helm,
    HelmFailed,
    container,
    of_kind,
    only,
    start_manager,
    user_of,
    with_hook,
)
from tests.support.commands import ROOT
from tests.support.crds import not_current
from tests.support.finalizer_policies import Policy, cleanup
from tests.support.objects import (
    CLUSTER_ROLE_BINDING,
    HOLD,
    SIMULATE,
    active_pods,
    config_map,
    is_ready,
    named,
    pod,
    terminating,
)
from tests.support.secure_port import SecurePort
from tests.support.waiting import becomes, eventually
from trimtab.model.kinds import (
    ACCESS_REVIEW,
    CLUSTER_ROLE,
    CONFIG_MAP,
    DEPLOYMENT,
    GUARDED_DEPLOYMENT,
    LEASE,
    NAMESPACE,
    PEERING,
    POD,
    SERVICE_ACCOUNT,
)

CONFIG_MAPS = {"apiGroup": "", "resources": ["configmaps"]}


def deployment_of(cluster, helm):
    selector = f"app.kubernetes.io/instance={helm.release}"
    [found] = cluster.api.within(helm.namespace).list(DEPLOYMENT, selector)
    return found


def may(cluster, user, verb, resource, namespace=""):
    """The resource is written as GROUP/PLURAL[/SUBRESOURCE]."""
    attributes = dict(zip(("group", "resource", "subresource"), resource.split("/"), strict=False))
    attributes |= {"verb": verb, "namespace": namespace}
    review = {"spec": {"user": user, "resourceAttributes": attributes}}
    return cluster.api.create(ACCESS_REVIEW, review)["status"]["allowed"]


def test_no_values_give_two_replicas_of_which_one_can_be_evicted(cluster, helm):
    helm.install()
    own = cluster.api.within(helm.namespace)
    becomes(lambda: [is_ready(found) for found in own.list(POD)], [True, True])
    assert len({found["spec"]["nodeName"] for found in own.list(POD)}) == 2
    allowed = ["get", "pdb", "-n", helm.namespace, "-o=jsonpath={..disruptionsAllowed}"]
    becomes(lambda: cluster.kubectl(*allowed), "1")

    helm.upgrade(values={"replicaCount": 1, "leaderElection": {"enabled": False}})
    assert deployment_of(cluster, helm)["spec"]["strategy"] == {"type": "Recreate"}
    helm.upgrade("--reset-values")
    assert deployment_of(cluster, helm)["spec"]["strategy"]["type"] == "RollingUpdate"


def test_the_restricted_level_admits_every_pod(cluster, api):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    api.patch(NAMESPACE, api.namespace, {"metadata": {"labels": labels}})
    eventually(lambda: api.is_refused(POD, pod("ordinary")))
    manifests = Helm(namespace=api.namespace).render()
    workloads = [only(manifests, "Deployment"), *of_kind(manifests, "Job")]
    assert len(workloads) == 3
    for workload in workloads:
        spec = workload["spec"]["template"]["spec"]
        api.create(SERVICE_ACCOUNT, named(spec["serviceAccountName"]))
        api.create(POD, named(workload["metadata"]["name"]) | {"spec": spec})


@pytest.mark.parametrize("name", ["9." + "x" * 51, "x" * 36, "123"])
def test_the_server_accepts_the_objects_of_any_release_name(cluster, name):
    cluster.api.ensure(NAMESPACE, named("456"))
    manifests = Helm(namespace="456", release=name).render(MONITORED)
    built_in = [each for each in manifests if "coreos" not in each["apiVersion"]]
    given = json.dumps({"apiVersion": "v1", "kind": "List", "items": built_in})
    cluster.kubectl("create", "--dry-run=server", "-f", "-", given=given)


def test_the_probes_pass_and_the_roles_give_what_is_listed_and_no_more(cluster, releases, api):
    helm = releases()
    accounts = [{"namespace": api.namespace, "name": name} for name in ("a", "b")]
    helm.install(values={"finalizerPolicy": {"resources": [CONFIG_MAPS], "accounts": accounts}})
    deployment = deployment_of(cluster, helm)
    assert (
        f"--cleanup-accounts={api.namespace}/a,{api.namespace}/b" in container(deployment)["args"]
    )
    [declared] = container(deployment)["ports"]
    assert f"--secure-port={declared['containerPort']}" in container(deployment)["args"]
    port, mark = SecurePort(cluster), cluster.audit.mark()
    start_manager(cluster, deployment, *port.flags)
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        asks = container(deployment)[probe]["httpGet"]
        assert (asks["scheme"], asks["port"]) == ("HTTPS", declared["name"])
        eventually(lambda asks=asks: port.get(asks["path"]).ok)

    user = user_of(deployment)
    assert cluster.audit.requests(mark, user=user, code=403) == []
    assert may(cluster, user, "patch", "/configmaps")
    assert may(cluster, user, "create", "batch/jobs", api.namespace)
    assert not may(cluster, user, "delete", "/configmaps")
    assert not may(cluster, user, "create", "batch/jobs", "default")
    assert not may(cluster, user, "list", "/secrets", helm.namespace)
    assert not may(cluster, user, "create", "coordination.k8s.io/leases", "kube-system")
    assert not may(cluster, user, "patch", "apiextensions.k8s.io/customresourcedefinitions")

    for role in ("view", "edit"):
        binding = [role, f"--clusterrole={role}", f"--user={role}", "-n", api.namespace]
        cluster.kubectl("create", "rolebinding", *binding)
    for plural in ("guardeddeployments", "guardedreplicasets", "endpointgroups"):
        kind = f"trimtab.dev/{plural}"
        for role, verb in (("view", "list"), ("edit", "list"), ("edit", "create")):
            eventually(partial(may, cluster, role, verb, kind, api.namespace))
        assert not may(cluster, "view", "create", kind, api.namespace)
        assert not may(cluster, "edit", "update", f"{kind}/status", api.namespace)
    assert may(cluster, "edit", "patch", "trimtab.dev/guardeddeployments/scale", api.namespace)
    for plural in ("namespacepolicies", "finalizerpolicies"):
        assert not may(cluster, "edit", "create", f"trimtab.dev/{plural}", api.namespace)


def test_two_releases_of_one_name_split_the_controllers_and_cannot_share_one(cluster, releases):
    first, second = releases(3), releases(4)
    first.install(values={"controllers": ["trimtab", "-endpointgroup"]})
    with pytest.raises(HelmFailed, match=f"namespace {first.namespace} already runs"):
        second.install()
    second.install(values={"controllers": ["endpointgroup"]})
    for helm in (first, second):
        manager = start_manager(cluster, deployment_of(cluster, helm))
        assert "WARNING" not in manager.output()
        [name] = cluster.api.within(helm.namespace).names(LEASE)
        eventually(lambda name=name: cluster.api.get(PEERING, name).get("status"))


def test_uninstalling_releases_our_finalizers_and_deletes_no_workload(cluster, helm, api):
    jobs = api.new_namespace()
    accounts = [{"namespace": jobs.namespace, "name": "cleaner"}]
    rights = {"resources": [CONFIG_MAPS], "accounts": accounts}
    helm.install(values={"finalizerPolicy": rights, "podAnnotations": {SIMULATE: "stop-after=30s"}})
    manager = start_manager(cluster, deployment_of(cluster, helm))
    cluster.kubectl("apply", "-n", api.namespace, "-f", ROOT / "examples/guardeddeployment.yaml")
    policy = Policy(api, cleanup=cleanup(jobs.namespace))
    policy.reaches("Watching")
    held = config_map(api, "held", labels=policy.labels, finalizers=[HOLD])
    becomes(lambda: len(api.get(CONFIG_MAP, held)["metadata"]["finalizers"]), 2)
    becomes(lambda: len(active_pods(api)), 3)
    pods, own = api.names(POD), api.within(helm.namespace)

    def replicas():
        return own.list(POD, "app.kubernetes.io/component=manager")

    # Only a pod that has started takes its time to stop, and so keeps the hook waiting.
    becomes(lambda: list(map(is_ready, replicas())), [True, True])

    def stop_with_its_pods():
        becomes(lambda: deployment_of(cluster, helm)["spec"]["replicas"], 0, timeout=90)
        manager.process.terminate()
        manager.process.wait(30)
        assert len(api.get(CONFIG_MAP, held)["metadata"]["finalizers"]) == 2
        # Any sooner, and their ReplicaSet would replace them.
        eventually(lambda: all(map(terminating, replicas())))
        for replica in replicas():
            own.delete(POD, replica, grace=0)

    with ThreadPoolExecutor() as pool:
        stopped = pool.submit(stop_with_its_pods)
        with_hook(cluster, helm, helm.uninstall)
        stopped.result()

    assert api.get(CONFIG_MAP, held)["metadata"]["finalizers"] == [HOLD]
    assert "finalizers" not in policy.get()["metadata"]
    becomes(lambda: own.list(POD), [])
    left = [*api.names(CLUSTER_ROLE), *api.names(CLUSTER_ROLE_BINDING)]
    assert [name for name in left if helm.namespace in name] == []
    assert not_current(api) == []
    assert api.names(GUARDED_DEPLOYMENT) == ["shop"]
    assert sorted(found["metadata"]["name"] for found in active_pods(api)) == pods
    api.release(CONFIG_MAP, held)
    policy.delete()
    api.delete(NAMESPACE, jobs.namespace)
