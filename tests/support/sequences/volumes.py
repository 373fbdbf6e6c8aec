"""Claims, their volumes and the pods that use them.

Which of several claims gets a volume is a race, so a volume is offered only while none waits.
"""

from functools import partial

from tests.support.objects import terminating
from tests.support.sequences.core import delete, identity
from tests.support.sets import BOUND
from tests.support.storage import (
    BY_CONTROLLER,
    COMPLETED,
    PROVISIONER,
    Storage,
    annotations,
    ephemeral,
    mounting,
)
from trimtab.model.kinds import POD, STORAGE_CLASS, VOLUME, VOLUME_CLAIM

KINDS = [VOLUME_CLAIM, VOLUME, POD]
NEEDS = [
    "ephemeral-volume",
    "persistentvolume-binder",
    "persistentvolume-protection",
    "persistentvolumeclaim-protection",
]


def picture(api):
    storage = Storage(api)
    claims = storage.all(VOLUME_CLAIM)
    living = {claim["metadata"]["uid"]: name for name, claim in claims.items()}
    return {
        "classes": list(storage.all(STORAGE_CLASS)),
        "claims": {name: _claim(storage, found) for name, found in claims.items()},
        "volumes": {name: _volume(found, living) for name, found in storage.all(VOLUME).items()},
        "pods": {name: _pod(found) for name, found in storage.all(POD).items()},
    }


def _claim(storage, found):
    volume, marks = storage.short(found["spec"].get("volumeName", "")), annotations(found)
    return identity(found) | {
        "volume": volume,
        "status": found["status"],
        "marks": [marks.get(mark) for mark in (COMPLETED, BY_CONTROLLER)],
        # A cache that lags may have asked for a volume just before it showed one.
        "asked": not volume and PROVISIONER in marks,
    }


def _volume(found, living):
    pointer = found["spec"].get("claimRef")
    return {
        "terminating": terminating(found),
        "finalizers": found["metadata"].get("finalizers"),
        "marks": annotations(found),
        "claim": pointer and living.get(pointer["uid"], "gone"),
        "phase": found["status"]["phase"],
    }


def _pod(found):
    name, volume = found["metadata"]["name"], found["spec"]["volumes"][0]
    own = "ephemeral" in volume
    running = found["status"]["phase"] == "Running" and not terminating(found)
    return {"claim": f"{name}-data" if own else volume["name"], "own": own, "running": running}


def is_settled(seen):
    claims, volumes, pods = seen["claims"], seen["volumes"].values(), seen["pods"].values()
    used, offered = {pod["claim"] for pod in pods}, {volume["claim"] for volume in volumes}

    def claim_rests(name, claim):
        waits = claim["asked"] and not offered & {name, None}
        held = name in used or not (claim["terminating"] or claim["owners"])
        return held and (waits or claim["status"]["phase"] == "Bound")

    def volume_rests(volume):
        phase = {None: "Available", "gone": "Released"}.get(volume["claim"], "Bound")
        return volume["phase"] == phase and (phase == "Bound" or not volume["terminating"])

    return (
        all(claim_rests(*each) for each in claims.items())
        and all(map(volume_rests, volumes))
        and all(pod["running"] and pod["claim"] in claims for pod in pods)
    )


def choose(random, seen):
    if not seen["classes"]:
        return partial(add_class)
    claims, volumes, pods = seen["claims"], seen["volumes"], seen["pods"]
    fresh = f"{random.getrandbits(32):x}"
    waiting = sorted(name for name, claim in claims.items() if not claim["volume"])
    options = [partial(add_claim, f"c{fresh}"), partial(add_pod, f"p{fresh}", None)]
    options = options if len(waiting) < 2 and len(claims) < 5 else []
    if waiting:
        options += [partial(provision, random.choice(waiting), f"v{fresh}")] * 3
    elif all(volume["claim"] for volume in volumes.values()):
        released = sorted(name for name, volume in volumes.items() if volume["claim"] == "gone")
        options += [
            partial(add_volume, f"v{fresh}"),
            *(partial(reuse, n) for n in released[:1]),
        ] * 2
    if plain := sorted(n for n, c in claims.items() if not (c["terminating"] or c["owners"])):
        options.append(partial(add_pod, f"p{fresh}", random.choice(plain)))
        # What becomes of a claim that is deleted while it waits differs on purpose.
        used = {pod["claim"] for pod in pods.values()}
        if doomed := [name for name in plain if name not in waiting or name not in used]:
            options += [partial(delete, VOLUME_CLAIM, random.choice(doomed), "Background")] * 2
    if pods:
        options += [partial(delete, POD, random.choice(sorted(pods)), "Background")] * 2
    if volumes:
        options.append(partial(delete_volume, random.choice(sorted(volumes))))
    return random.choice(options)


def add_class(api):
    Storage(api).add_class()


def add_claim(name, api):
    Storage(api).add_claim(name)


def add_volume(name, api):
    Storage(api).add_volume(name)


def provision(claim, name, api):
    Storage(api).provision(claim, name)


def reuse(name, api):
    Storage(api).point(name, None)


def delete_volume(name, api):
    api.delete(VOLUME, Storage(api).full(name))


def add_pod(name, claim, api):
    storage = Storage(api)
    volume = mounting(claim) if claim else ephemeral("data", storageClassName=storage.full("main"))
    storage.add_pod(name, volume, **BOUND)


def remove_volumes(api):
    Storage(api).remove_all()


STORY = [
    partial(add_class),
    partial(add_volume, "static"),
    partial(add_claim, "data"),
    partial(add_pod, "user", "data"),
    partial(add_pod, "app", None),
    partial(provision, "app-data", "made"),
    partial(delete_volume, "static"),
    partial(delete, VOLUME_CLAIM, "data", "Background"),
    partial(delete, POD, "user", "Background"),
    partial(delete, POD, "app", "Background"),
]
EPILOGUE = [partial(remove_volumes)]
