"""Changing managers restarts nothing, with every kind of workload and some in mid-rollout."""

import pytest

from tests.support import rollouts
from tests.support.cluster import BUILT_IN
from tests.support.every_workload import ROLLING, populate, unready
from tests.support.objects import is_ready, rescript
from tests.support.waiting import becomes, stays
from trimtab.model.kinds import (
    CONTROLLER_REVISION,
    ENDPOINT_SLICE,
    JOB,
    POD,
    REPLICA_SET,
)

MADE = [POD, REPLICA_SET, CONTROLLER_REVISION, ENDPOINT_SLICE, JOB]


def identities(api):
    return {
        (kind.name, found["metadata"]["name"], found["metadata"]["uid"])
        for kind in MADE
        for found in api.list(kind)
        if "deletionTimestamp" not in found["metadata"]
    }


def await_every_controller(api):
    """Changes each workload in a way that needs no new pod, and waits until that is observed."""
    for kind in ROLLING.values():
        for found in api.list(kind):
            limit = found["spec"]["revisionHistoryLimit"] + 1
            api.patch(kind, found, {"spec": {"revisionHistoryLimit": limit}})
    for found in api.list(JOB):
        api.patch(JOB, found, {"status": {"ready": 0}}, "status")

    def lagging():
        workloads = [found for kind in ROLLING.values() for found in api.list(kind)]
        stale = [
            w for w in workloads if w["status"]["observedGeneration"] != w["metadata"]["generation"]
        ]
        return stale + [job for job in api.list(JOB) if job["status"]["ready"] != 2]

    becomes(lagging, [], timeout=60)


@pytest.mark.parametrize(
    "order",
    [("stock", "trimtab", "stock"), ("trimtab", "stock", "trimtab"), ("1.33.4", "trimtab")],
    ids="-then-".join,
)
def test_changing_managers_restarts_nothing(bare, space, order):
    def start(name):
        if name == "trimtab":
            return bare.start_trimtab()
        version = {} if name == "stock" else {"version": name}
        return bare.start_stock("--leader-elect=false", controllers=BUILT_IN, **version)

    manager = start(order[0])
    populate(space)
    await_every_controller(space)
    before = identities(space)
    for name in order[1:]:
        manager.kill()
        manager = start(name)
        await_every_controller(space)
        stays(lambda: identities(space), before, 2)

    # The last manager finishes what the first began, and can go back to the first one's revisions.
    for prefix, kind in ROLLING.items():
        selected = f"app={prefix}-rolling"

        def images(selected=selected):
            """Lets each new pod become ready."""
            for found in unready(space):
                if found["metadata"]["labels"]["app"] == selected[4:]:
                    rescript(space, found, None)
            return [rollouts.image_of(p) for p in space.list(POD, selected) if is_ready(p)]

        becomes(images, ["v2"] * 3, timeout=60)
        bare.kubectl(
            f"--namespace={space.namespace}", "rollout", "undo", f"{kind}/{prefix}-rolling"
        )
        becomes(images, ["app"] * 3, timeout=60)
    for found in space.list(POD, "app=job"):
        rescript(space, found, "exit=0")
    becomes(lambda: [job["status"].get("succeeded") for job in space.list(JOB)], [2] * 3)

    def without_pods(found):
        return {identity for identity in found if identity[0] != POD.name}

    assert without_pods(identities(space)) == without_pods(before)
