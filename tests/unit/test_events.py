import pytest

from trimtab.controllers.disruption import keeper as disruption
from trimtab.controllers.horizontal_pod_autoscaler.scaler import Scaler
from trimtab.controllers.resourcequota import keeper as resourcequota
from trimtab.model.actions import Event
from trimtab.model.autoscalers import AUTOSCALERS
from trimtab.model.budgets import BUDGETS
from trimtab.model.kinds import REPLICA_SET
from trimtab.model.objects import Metadata, Object
from trimtab.model.pods import PODS
from trimtab.model.quotas import QUOTAS
from trimtab.runtime.cache import Cache
from trimtab.runtime.controller import Services, Wiring
from trimtab.runtime.events import Recorder
from trimtab.runtime.options import Options


def test_only_a_deletion_makes_it_forget_an_objects_events():
    recorder = Recorder(client=None, component="test", is_busy=bool)
    kept, deleted = (Object(Metadata(name, "ns", name)) for name in ("kept", "deleted"))
    for obj in (kept, deleted):
        recorder.record(Event(REPLICA_SET, obj, "Reason", "message"))
    recorder.forget_if_deleted(kept, kept)
    recorder.forget_if_deleted(deleted, None)
    assert list(recorder._histories) == ["kept"]
    assert len(recorder._waiting) == 2


@pytest.mark.parametrize(
    ("name", "wire", "source"),
    [
        ("disruption", disruption.Keeper, BUDGETS),
        ("horizontal-pod-autoscaler", Scaler, AUTOSCALERS),
        ("resourcequota", resourcequota.Keeper, QUOTAS),
    ],
)
def test_a_controller_that_queues_its_own_keys_still_names_its_subject(name, wire, source):
    # Kopf's feeds start nothing by themselves.
    cache = Cache(None, None, fed_by_kopf=[source, PODS, *disruption.WORKLOADS])
    wiring = Wiring(name, Services(Options(), None, cache, None, None, None, "", lambda _: None))
    wire(wiring)
    assert [store.source for store in wiring.subjects] == [source]
