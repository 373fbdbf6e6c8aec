"""Deployments: manifests, and answers about their ReplicaSets."""

import contextlib

from tests.support.objects import SIMULATE, condition, pod_template, replicas
from tests.support.waiting import eventually
from trimtab.model.kinds import DEPLOYMENT, REPLICA_SET

REVISION = "deployment.kubernetes.io/revision"
UNDER_WAY = [
    ("True", "ReplicaSetUpdated"),
    ("True", "NewReplicaSetCreated"),
    ("True", "FoundNewReplicaSet"),
    ("Unknown", "DeploymentResumed"),
]
"""Which of these stock leaves on a rollout that stalls early depends on a race with its cache."""
RECREATE = {"type": "Recreate"}


def rolling(surge, unavailable):
    return {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}


def deployment(count, script=None, name="web", annotations=None, **spec):
    body = replicas(REPLICA_SET, name, count, pod_template({"app": name}, script), **spec)
    body["metadata"]["annotations"] = annotations
    return body


def deploy(api, count, script=None, **more):
    api.create(DEPLOYMENT, deployment(count, script, **more))
    rolls_out(api)


def template_change(image, script=None):
    containers = [{"name": "main", "image": image}]
    template = {"metadata": {"annotations": {SIMULATE: script}}, "spec": {"containers": containers}}
    return {"spec": {"template": template}}


def change(api, image, script=None):
    api.patch(DEPLOYMENT, "web", template_change(image, script))


def edit(api, **spec):
    api.patch(DEPLOYMENT, "web", {"spec": spec})


def image_of(obj):
    spec = obj["spec"]
    return spec.get("template", obj)["spec"]["containers"][0]["image"]


def sets(api):
    """By image."""
    return {image_of(found): found for found in api.list(REPLICA_SET)}


def sizes(api):
    return {image: found["spec"]["replicas"] for image, found in sets(api).items()}


def annotations(obj):
    return obj["metadata"].get("annotations", {})


def verdict(api, type_="Progressing"):
    found = condition(api.get(DEPLOYMENT, "web"), type_)
    return found.get("status"), found.get("reason")


def has_rolled_out(found):
    status, count = found["status"], found["spec"]["replicas"]
    counts = [status.get(name, 0) for name in ("replicas", "updatedReplicas", "availableReplicas")]
    done = condition(found, "Progressing").get("reason") == "NewReplicaSetAvailable"
    observed = status.get("observedGeneration") == found["metadata"]["generation"]
    return observed and done and counts == [count] * 3


def rolls_out(api):
    eventually(lambda: has_rolled_out(api.get(DEPLOYMENT, "web")), timeout=60)


@contextlib.contextmanager
def history_of(api, kind):
    """Afterwards the list holds the namespace's objects as they were after each single change."""
    listing = api.request("GET", kind.path(api.namespace))
    history = []
    yield history
    objects = {found["metadata"]["uid"]: found for found in listing["items"]}
    for event in api.changes(kind, listing["metadata"]["resourceVersion"]):
        objects[uid := event["object"]["metadata"]["uid"]] = event["object"]
        if event["type"] == "DELETED" or event["object"]["status"].get("phase") == "Failed":
            del objects[uid]
        history.append(list(objects.values()))
