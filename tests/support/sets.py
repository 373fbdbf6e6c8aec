"""Manifests of StatefulSets and DaemonSets, and answers about their pods and revisions."""

import contextlib
import json

from tests.support.api import name_of, unique
from tests.support.networking import ZONE, extra_node
from tests.support.objects import (
    SIMULATE,
    is_ready,
    named,
    owner_names,
    pod_template,
    rescript,
    terminating,
)
from tests.support.waiting import becomes, eventually
from trimtab.model.kinds import (
    CONTROLLER_REVISION,
    DAEMON_SET,
    NODE,
    POD,
    STATEFUL_SET,
    VOLUME_CLAIM,
)

WEB = {"app": "web"}
NODES = ["node-1", "node-2", "node-3"]
REVISION = "controller-revision-hash"
PARALLEL = {"podManagementPolicy": "Parallel"}
ON_DELETE = {"updateStrategy": {"type": "OnDelete"}}
ON_ONE_NODE = {"nodeSelector": {ZONE: "zone-a"}}
BOUND = {"nodeName": "node-1"}
"""Fields of a pod's spec that let it run although nothing binds its claims."""
AWKWARD = {
    "containers": [
        {
            "name": "main",
            "image": "app",
            "args": ["a<b && c>d", "grüß 日本 🚀", "\u2028\u2029", '"\\u003c/\b\f\n\t\x01\x7f'],
            "resources": {"requests": {"cpu": "0.1", "memory": "1024Ki"}},
        }
    ],
    "tolerations": [{"key": "a", "effect": "NoExecute", "tolerationSeconds": 10**17 - 1}],
}
"""Fields of a pod's spec that Go and Python do not encode alike."""


def stateful_set(count, template=None, name="web", **spec):
    labels = {"app": name}
    basics = {"selector": {"matchLabels": labels}, "template": template or pod_template(labels)}
    return named(name) | {"spec": {"replicas": count, "serviceName": "peers", **basics, **spec}}


def daemon_set(template=None, name="web", **spec):
    labels = {"app": name}
    basics = {"selector": {"matchLabels": labels}, "template": template or pod_template(labels)}
    return named(name) | {"spec": basics | spec}


def three_pods(kind, template=None, **spec):
    if kind == STATEFUL_SET:
        return stateful_set(len(NODES), template, **spec)
    return daemon_set(template, **spec)


def claim_template(name="data", **metadata):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return named(name, **metadata) | {"spec": spec}


def retention(deleted="Retain", scaled="Retain"):
    return {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": deleted, "whenScaled": scaled}}


def with_claims(count, script=None, name="web", **spec):
    template = pod_template({"app": name}, script, BOUND)
    return stateful_set(
        count, template, name, **{"volumeClaimTemplates": [claim_template()]} | spec
    )


def rolling(**limits):
    return {"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": limits}}


def edit(api, kind, name="web", **spec):
    return api.patch(kind, name, {"spec": spec})


def set_image(api, kind, image, script=None, name="web"):
    template = {
        "metadata": {"annotations": {SIMULATE: script}},
        "spec": {"containers": [{"name": "main", "image": image}]},
    }
    edit(api, kind, name, template=template)


def make_unready(api, pod):
    rescript(api, pod, "never-ready")
    eventually(lambda: not is_ready(api.get(POD, pod)))


def status(api, kind, *fields):
    """Some of its fields, once it is about the latest spec."""
    found = api.get(kind, "web")
    assert found["status"].get("observedGeneration") == found["metadata"]["generation"]
    return tuple(found["status"].get(field, 0) for field in fields)


def is_complete(found):
    """Whether a set has just the pods that it should have: updated and available."""
    state = found["status"]
    if "desiredNumberScheduled" in state:
        wanted = state["desiredNumberScheduled"]
        fields = ("currentNumberScheduled", "updatedNumberScheduled", "numberAvailable")
    else:
        wanted = found["spec"]["replicas"]
        fields = ("replicas", "updatedReplicas", "availableReplicas")
    observed = state.get("observedGeneration") == found["metadata"]["generation"]
    return observed and all(state.get(field, 0) == wanted for field in fields)


def completes(api, kind):
    def complete():
        found = api.get(kind, "web")
        assert is_complete(found), found["status"]
        count = found["status"]["replicas" if kind == STATEFUL_SET else "desiredNumberScheduled"]
        assert sum("web" in owner_names(pod) for pod in api.list(POD)) == count
        return found

    return eventually(complete)


def start(api, kind, body):
    api.create(kind, body)
    return completes(api, kind)


def image_of(pod):
    return pod["spec"]["containers"][0]["image"]


def images(api):
    """Of the pods that are not terminating, by the pods' names."""
    return [image_of(pod) for pod in api.list(POD) if not terminating(pod)]


def uids(api):
    return {pod["metadata"]["uid"] for pod in api.list(POD) if not terminating(pod)}


def replace_pod(api, name):
    """Deletes a StatefulSet's pod, and returns its successor."""
    old = api.get(POD, name)["metadata"]["uid"]
    api.delete(POD, name)
    return eventually(lambda: (new := api.get(POD, name)) and new["metadata"]["uid"] != old and new)


def history(api):
    """Each revision's image, by its number."""
    found = api.list(CONTROLLER_REVISION)
    return {each["revision"]: image_of(each["data"]["spec"]["template"]) for each in found}


def store_revision(cluster, api, body):
    """In Go's encoding: the server keeps the bytes as they are sent, and can patch no others."""
    file = cluster.processes.directory / f"{api.namespace}.json"
    file.write_text(json.dumps(body, separators=(",", ":"), sort_keys=True))
    cluster.kubectl("create", "--raw", CONTROLLER_REVISION.path(api.namespace), "-f", file)


def leave_as_1_33(cluster, api, kind, defaults=True):
    """Pods and a revision as 1.33 would have made them, with no set. Returns the set's manifest."""
    spec = start(api, kind, three_pods(kind))["spec"]
    api.delete(kind, "web", "Orphan")
    becomes(lambda: api.get(kind, "web"), None)
    [revision] = api.list(CONTROLLER_REVISION)
    api.delete(CONTROLLER_REVISION, revision)
    revision["data"]["spec"]["template"]["metadata"]["creationTimestamp"] = None
    if not defaults:
        revision["data"]["spec"]["template"]["spec"] = three_pods(kind)["spec"]["template"]["spec"]
    labels = dict.fromkeys(revision["metadata"]["labels"], "old") | WEB
    store_revision(cluster, api, revision | named("web-old", labels=labels))
    mark = {REVISION: "web-old" if kind == STATEFUL_SET else "old"}
    for pod in api.list(POD):
        api.patch(POD, pod, {"metadata": {"labels": mark}})
    return named("web") | {"spec": spec}


def claims(api):
    """Each claim's owners. Deleted claims are left out: some managers here never let go of them."""
    return {name_of(c): owner_names(c) for c in api.list(VOLUME_CLAIM) if not terminating(c)}


def node_of(pod):
    required = pod["spec"]["affinity"]["nodeAffinity"]
    [term] = required["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
    return term["matchFields"][0]["values"][0]


def nodes_served(api):
    return sorted(node_of(pod) for pod in api.list(POD) if not terminating(pod))


def nodes_bound(api):
    return sorted(pod["spec"].get("nodeName", "") for pod in api.list(POD) if not terminating(pod))


@contextlib.contextmanager
def own_node(api):
    """A node that takes only daemon pods, and fields of a pod's spec that select it alone."""
    labels = {"pool": unique("pool")}
    with extra_node(api, labels) as node:
        api.patch(NODE, node, {"status": {"allocatable": {"pods": "9"}}}, "status")
        taint(api, node)
        try:
            yield node, {"nodeSelector": labels}
        finally:
            # No kubelet finishes the deletion of its pods.
            api.delete(DAEMON_SET, "web")
            api.purge(POD)


def taint(api, node, *effects):
    taints = [{"key": "example.com/a", "value": "b", "effect": effect} for effect in effects]
    # The node controller would only put it back.
    cordon = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
    api.patch(NODE, node, {"spec": {"taints": [cordon, *taints]}})


def counts_become(api, **expected):
    becomes(lambda: status(api, DAEMON_SET, *expected), tuple(expected.values()))


def pod_writes(cluster, api, mark):
    """The manager's successful ones, in order."""
    writes = cluster.audit.writes(mark, namespace=api.namespace, resource="pods")
    done = sorted((write for write in writes if write.code < 300), key=lambda write: write.received)
    return [f"{write.verb} {write.name}" for write in done]
