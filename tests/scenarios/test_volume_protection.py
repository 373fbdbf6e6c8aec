"""Claims and volumes stay while they are in use, and ephemeral claims come and go with a pod."""

import pytest

from tests.support.objects import HOLD, NOWHERE, reference, terminating
from tests.support.sets import BOUND
from tests.support.storage import Storage, claim_spec, ephemeral, mounting
from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import POD, VOLUME, VOLUME_CLAIM


@pytest.fixture
def storage(api):
    with Storage(api) as made:
        yield made


def finalizers(obj):
    return obj["metadata"].get("finalizers")


def test_a_claim_stays_while_a_scheduled_pod_uses_it(api, storage):
    names = ["finished", "idle", "running", "unscheduled"]
    for name in names:
        storage.add_claim(name)
    storage.add_pod("running", mounting("running"), **BOUND)
    storage.add_pod(
        "finished", mounting("finished"), script="exit=0", restartPolicy="Never", **BOUND
    )
    storage.add_pod("unscheduled", mounting("unscheduled"), **NOWHERE)
    becomes(lambda: api.get(POD, "finished")["status"]["phase"], "Succeeded")
    for name in names:
        api.delete(VOLUME_CLAIM, name)
    becomes(lambda: api.names(VOLUME_CLAIM), ["finished", "running"])
    stays(lambda: api.names(VOLUME_CLAIM), ["finished", "running"], 0.5)
    for name in ("finished", "running"):
        api.delete(POD, name)
    becomes(lambda: api.names(VOLUME_CLAIM), [])


def test_protection_is_restored_and_keeps_a_volume_while_it_is_bound(api, storage):
    storage.add_bound("used")
    storage.add_volume("unused")
    becomes(storage.outcomes, {"used": "used"})
    api.release(VOLUME_CLAIM, "used")
    api.release(VOLUME, storage.full("used"))
    becomes(lambda: finalizers(storage.claim("used")), ["kubernetes.io/pvc-protection"])
    becomes(lambda: finalizers(storage.volume("used")), ["kubernetes.io/pv-protection"])
    for name in ("used", "unused"):
        api.delete(VOLUME, storage.full(name))
    becomes(lambda: storage.phases(VOLUME), {"used": "Bound"})
    stays(lambda: storage.phases(VOLUME), {"used": "Bound"}, 0.3)
    api.delete(VOLUME_CLAIM, "used")
    becomes(lambda: storage.phases(VOLUME), {})


def test_an_ephemeral_claim_comes_and_goes_with_its_pod(api, storage):
    given = {"labels": {"a": "b"}, "annotations": {"c": "d"}}
    owner = storage.add_pod("waiting", ephemeral("one", given), ephemeral("two"), **NOWHERE)
    becomes(lambda: api.names(VOLUME_CLAIM), ["waiting-one", "waiting-two"])
    first = storage.claim("waiting-one")
    assert first["metadata"].items() >= given.items()
    assert first["spec"] == claim_spec(volumeMode="Filesystem")
    controller = reference(owner, controller=True, blockOwnerDeletion=True)
    assert first["metadata"]["ownerReferences"] == [controller]
    api.delete(VOLUME_CLAIM, first)
    eventually(
        lambda: (
            (storage.claim("waiting-one") or first)["metadata"]["uid"] != first["metadata"]["uid"]
        )
    )
    api.delete(POD, "waiting")
    becomes(lambda: api.names(VOLUME_CLAIM), [])


def test_an_ephemeral_claim_is_freed_once_its_pod_has_stopped(api, storage):
    storage.add_pod("held", ephemeral("data"), **BOUND)
    api.patch(POD, "held", {"metadata": {"finalizers": [HOLD]}})
    eventually(lambda: storage.claim("held-data"))
    api.delete(VOLUME_CLAIM, "held-data")
    stays(lambda: terminating(storage.claim("held-data")), True, 0.5)
    api.delete(POD, "held")
    becomes(lambda: api.names(VOLUME_CLAIM), [])
    stays(lambda: api.names(VOLUME_CLAIM), [], 0.3)
    api.release(POD, "held")


def test_a_strangers_claim_is_never_adopted(api, storage):
    storage.add_claim("app-data")
    storage.add_pod("app", ephemeral("data"), **BOUND)
    [event, *_] = eventually(lambda: api.events("app", "FailedBinding"))
    assert (event["type"], event["source"]["component"]) == ("Warning", "ephemeral_volume")
    assert "ownerReferences" not in storage.claim("app-data")["metadata"]
    api.delete(VOLUME_CLAIM, "app-data")
    eventually(lambda: [c for c in api.list(VOLUME_CLAIM) if "ownerReferences" in c["metadata"]])
