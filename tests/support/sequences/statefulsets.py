"""StatefulSets: `disks` has claims, and the pods of `plain` may never become ready."""

from functools import partial

from tests.support.api import name_of
from tests.support.objects import is_ready, rescript
from tests.support.sequences.core import POLICIES, delete, identity
from tests.support.sets import (
    edit,
    image_of,
    retention,
    rolling,
    set_image,
    stateful_set,
    with_claims,
)
from trimtab.model.kinds import CONTROLLER_REVISION, POD, STATEFUL_SET, VOLUME_CLAIM
from trimtab.model.volumes import CLAIM_PROTECTION

KINDS = [STATEFUL_SET, POD, CONTROLLER_REVISION, VOLUME_CLAIM]
NEEDS = ["persistentvolumeclaim-protection"]
_ON_DELETE = {"updateStrategy": {"type": "OnDelete", "rollingUpdate": None}}


def picture(api):
    claims = api.list(VOLUME_CLAIM)
    return {
        "sets": {
            name_of(found): identity(found)
            | {"generation": found["metadata"]["generation"]}
            | {"spec": found["spec"], "status": found["status"]}
            for found in api.list(STATEFUL_SET)
        },
        "pods": {
            name_of(found): identity(found)
            | {
                "image": image_of(found),
                "phase": found["status"]["phase"],
                "ready": is_ready(found),
            }
            for found in api.list(POD)
        },
        "revisions": {
            name_of(found): identity(found) | {"number": found["revision"], "data": found["data"]}
            for found in api.list(CONTROLLER_REVISION)
        },
        "claims": {name_of(found): identity(found) | found["spec"] for found in claims},
    }


def is_settled(seen):
    objects = [each for part in seen.values() for each in part.values()]
    owners = {name for each in objects for name, *_ in each["owners"]}
    return (
        not any(each["terminating"] for each in objects)
        and all(each["finalizers"] in (None, [CLAIM_PROTECTION]) for each in objects)
        and owners <= seen["sets"].keys()
        and all(pod["phase"] == "Running" for pod in seen["pods"].values())
        and all(_is_done(seen, name) for name in seen["sets"])
    )


def _is_done(seen, name):
    found = seen["sets"][name]
    spec, status = found["spec"], found["status"]
    pods = [pod for key, pod in seen["pods"].items() if key.startswith(name)]
    if (status.get("observedGeneration"), status["replicas"]) != (found["generation"], len(pods)):
        return False
    held_back = spec["updateStrategy"].get("rollingUpdate", {"partition": len(pods)})["partition"]
    updated = status.get("updatedReplicas", 0) >= len(pods) - held_back
    return not all(pod["ready"] for pod in pods) or (len(pods) == spec["replicas"] and updated)


def choose(random, seen):
    name, count = random.choice(["disks", "plain"]), random.randint(0, 3)
    policy = retention(*random.choices(["Retain", "Delete"], k=2))
    if name not in seen["sets"]:
        order = random.choice(["OrderedReady", "Parallel"])
        return partial(create, name, count, {"podManagementPolicy": order, **policy})
    script = "never-ready" if name == "plain" and random.random() < 0.25 else None
    strategy = random.choice([_ON_DELETE, *(rolling(partition=n) for n in (0, 0, 1, 2))])
    options = [
        *[partial(change_image, name, random.choice(["app", "v2", "v3", "v4"]), script)] * 3,
        *[partial(change, name, strategy)] * 2,
        *[partial(change, name, {"replicas": count})] * 3,
        partial(change, name, {"ordinals": {"start": random.randint(0, 2)}}),
        partial(change, name, policy),
        partial(delete, STATEFUL_SET, name, random.choice(POLICIES)),
    ]
    if pods := sorted(pod for pod in seen["pods"] if pod.startswith(name)):
        options += [
            partial(delete, POD, random.choice(pods), "Background"),
            partial(fail, random.choice(pods)),
        ]
    return random.choice(options)


def create(name, count, spec, api):
    make = with_claims if name == "disks" else stateful_set
    api.create(STATEFUL_SET, make(count, name=name, revisionHistoryLimit=2, **spec))


def change(name, spec, api):
    edit(api, STATEFUL_SET, name, **spec)


def change_image(name, image, script, api):
    set_image(api, STATEFUL_SET, image, script, name)


def fail(name, api):
    rescript(api, name, "reject")


STORY = [
    partial(create, "disks", 2, retention("Delete", "Delete")),
    partial(change, "disks", {"replicas": 1}),
    partial(change_image, "disks", "v2", None),
    partial(delete, STATEFUL_SET, "disks", "Background"),
]
