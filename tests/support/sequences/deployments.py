"""Deployments."""

from functools import partial

from tests.support import rollouts
from tests.support.objects import is_ready, terminating
from tests.support.sequences.core import POLICIES, delete, identity
from trimtab.model.kinds import DEPLOYMENT, POD, REPLICA_SET

KINDS = [POD, REPLICA_SET, DEPLOYMENT]
SCRIPTS = {"app": None, "v2": None, "v3": None, "broken": "never-ready"}
STRATEGIES = [
    {"type": "RollingUpdate"} | rollouts.rolling(*bounds)
    for bounds in [(1, 0), (0, 1), ("25%", "25%"), (2, "50%")]
] + [{"type": "Recreate", "rollingUpdate": None}]
_ALIKE = dict.fromkeys(rollouts.UNDER_WAY, rollouts.UNDER_WAY[0])


def picture(api):
    found = api.get(DEPLOYMENT, "web")
    return {
        "deployment": found and _deployment(found),
        "sets": {image: _set(each) for image, each in rollouts.sets(api).items()},
        "pods": sorted(
            (rollouts.image_of(p), p["status"]["phase"], is_ready(p), terminating(p))
            for p in api.list(POD)
        ),
    }


def _deployment(found):
    status = dict(found["status"])
    verdicts = {c["type"]: (c["status"], c["reason"]) for c in status.pop("conditions", [])}
    conditions = [(type_, *_ALIKE.get(verdict, verdict)) for type_, verdict in verdicts.items()]
    observed = status.pop("observedGeneration", 0) == found["metadata"]["generation"]
    return identity(found) | {
        "spec": found["spec"],
        "annotations": rollouts.annotations(found),
        "status": status,
        "conditions": sorted(conditions),
        "observed": observed,
    }


def _set(found):
    noted = rollouts.annotations(found)
    if not found["spec"]["replicas"]:
        noted = {name: text for name, text in noted.items() if "-replicas" not in name}
    status = dict(found["status"])
    observed = status.pop("observedGeneration", 0) == found["metadata"]["generation"]
    return identity(found) | {
        "labels": sorted(found["metadata"]["labels"]),
        "annotations": noted,
        "size": found["spec"]["replicas"],
        "status": status,
        "observed": observed,
    }


def is_settled(seen):
    owners = filter(None, [seen["deployment"], *seen["sets"].values()])
    return (
        all(owner["observed"] and not owner["terminating"] for owner in owners)
        and all(phase == "Running" and not going for _, phase, _, going in seen["pods"])
        and sum(each["size"] for each in seen["sets"].values()) == len(seen["pods"])
    )


def choose(random, seen):
    count, strategy = random.randint(0, 6), random.choice(STRATEGIES)
    if seen["deployment"] is None:
        return partial(create, count)
    spec = seen["deployment"]["spec"]
    # Stock never again acts on a Recreate Deployment that is scaled with two sets in use.
    single = sum(bool(each["size"]) for each in seen["sets"].values()) < 2
    options = [
        *[partial(change, random.choice(list(SCRIPTS)))] * 5,
        *[partial(edit, {"replicas": count})] * 3,
        *[partial(edit, {"paused": not spec.get("paused")})] * (4 if spec.get("paused") else 1),
        partial(edit, {"revisionHistoryLimit": random.randint(0, 3)}),
        partial(annotate, str(count)),
        partial(delete, DEPLOYMENT, "web", random.choice(POLICIES)),
        *[partial(edit, {"strategy": strategy})] * (2 * single),
    ]
    if seen["pods"]:
        options.append(partial(lose_pod, random.choice(seen["pods"])[0]))
    return random.choice(options)


def create(count, api):
    api.create(DEPLOYMENT, rollouts.deployment(count))


def change(image, api):
    rollouts.change(api, image, SCRIPTS[image])


def edit(spec, api):
    rollouts.edit(api, **spec)


def annotate(text, api):
    api.patch(DEPLOYMENT, "web", {"metadata": {"annotations": {"note": text}}})


def lose_pod(image, api):
    api.delete(POD, next(found for found in api.list(POD) if rollouts.image_of(found) == image))


STORY = [
    partial(create, 1),
    partial(change, "v2"),
    partial(change, "app"),
    partial(edit, {"revisionHistoryLimit": 0}),
]
