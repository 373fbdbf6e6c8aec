"""A DaemonSet. The nodes are shared, so it is the template that moves between their zones."""

from functools import partial

from tests.support.networking import ZONE
from tests.support.objects import SIMULATE, is_ready, pod_template
from tests.support.sequences.core import POLICIES, as_text, delete, identity
from tests.support.sets import (
    REVISION,
    WEB,
    daemon_set,
    edit,
    image_of,
    node_of,
    rolling,
    set_image,
)
from trimtab.model.kinds import CONTROLLER_REVISION, DAEMON_SET, POD

KINDS = [DAEMON_SET, POD, CONTROLLER_REVISION]
STRATEGIES = [
    {"updateStrategy": {"type": "OnDelete"}},
    rolling(maxSurge=0, maxUnavailable=1),
    rolling(maxSurge=0, maxUnavailable="50%"),
    rolling(maxSurge=1, maxUnavailable=0),
    rolling(maxSurge="100%", maxUnavailable=0),
]


def picture(api):
    revisions = api.list(CONTROLLER_REVISION)
    numbers = {found["metadata"]["labels"][REVISION]: found["revision"] for found in revisions}

    def numbered(found):
        """The managers' hashes differ."""
        labels = found["metadata"]["labels"]
        return identity(found) | {"labels": labels | {REVISION: numbers.get(labels[REVISION])}}

    def look(found):
        spec = {field: found["spec"][field] for field in ("affinity", "tolerations")}
        state = {"node": node_of(found), "image": image_of(found), "ready": is_ready(found)}
        script = found["metadata"].get("annotations", {}).get(SIMULATE)
        return numbered(found) | spec | state | {"script": script}

    return {
        "sets": [
            identity(found)
            | {"generation": found["metadata"]["generation"]}
            | {"spec": found["spec"], "status": found["status"]}
            for found in api.list(DAEMON_SET)
        ],
        "pods": sorted(map(look, api.list(POD)), key=as_text),
        "revisions": sorted((numbered(r) | {"data": r["data"]} for r in revisions), key=as_text),
    }


def is_settled(seen):
    objects = [each for part in seen.values() for each in part]
    if any(each["terminating"] for each in objects) or not all(p["ready"] for p in seen["pods"]):
        return False
    if any(pod["script"] for pod in seen["pods"]):
        return False
    if not seen["sets"]:
        return not any(each["owners"] for each in objects)
    [found] = seen["sets"]
    status, rolls = found["status"], found["spec"]["updateStrategy"]["type"] == "RollingUpdate"
    fields = ["desiredNumberScheduled", "numberAvailable", *["updatedNumberScheduled"] * rolls]
    counts = {status.get(field, 0) for field in fields}
    observed = status.get("observedGeneration") == found["generation"]
    return observed and counts == {sum(bool(pod["owners"]) for pod in seen["pods"])}


def choose(random, seen):
    zone, strategy = random.choice([None, None, "zone-a", "zone-b"]), random.choice(STRATEGIES)
    if not seen["sets"]:
        return partial(create, zone, strategy)
    options = [
        *[partial(change_image, random.choice(["app", "v2", "v3"]))] * 3,
        *[partial(change, {"template": {"spec": {"nodeSelector": {ZONE: zone}}}})] * 2,
        *[partial(change, strategy)] * 2,
        partial(delete, DAEMON_SET, "web", random.choice(POLICIES)),
    ]
    if nodes := [pod["node"] for pod in seen["pods"] if pod["owners"]]:
        changes = [None, {"labels": {"app": "none"}}, {"annotations": {SIMULATE: "reject"}}]
        options += [partial(change_pod, random.choice(nodes), each) for each in changes]
    return random.choice(options)


def create(zone, strategy, api):
    template = pod_template(WEB, spec={"nodeSelector": {ZONE: zone} if zone else None})
    api.create(DAEMON_SET, daemon_set(template, revisionHistoryLimit=3, **strategy))


def change(spec, api):
    edit(api, DAEMON_SET, **spec)


def change_image(image, api):
    set_image(api, DAEMON_SET, image)


def change_pod(node, metadata, api):
    chosen = next(found for found in api.list(POD, "app=web") if node_of(found) == node)
    if metadata is None:
        api.delete(POD, chosen)
    else:
        api.patch(POD, chosen, {"metadata": metadata})


STORY = [
    partial(create, "zone-a", rolling(maxSurge=1, maxUnavailable=0)),
    partial(change_image, "v2"),
    partial(change, rolling(maxSurge=0, maxUnavailable=1)),
    partial(change_image, "app"),
    partial(delete, DAEMON_SET, "web", "Background"),
]
