"""Where the endpoint controllers differ from stock: see docs/differences.md."""

from tests.support.networking import (
    AUTO,
    ZONE,
    extra_node,
    listed,
    only_slice,
    run_pods,
    service,
    sizes,
    stray_pod,
)
from tests.support.objects import HOLD
from tests.support.waiting import becomes, eventually, stays
from trimtab.model.kinds import ENDPOINT_SLICE, NODE, SERVICE


def settles(read, expected):
    """Stock may reconcile once more, a second after its own write."""
    becomes(read, expected)
    stays(read, expected, 2)


def test_a_nodes_new_zone_reaches_its_endpoints_at_once(api, manager):
    """Stock leaves the former zone until the Service or one of its pods changes."""
    with extra_node(api, {ZONE: "zone-x"}) as node:
        stray_pod(api, "a", node, "10.1.0.1")
        api.create(SERVICE, service())
        settles(lambda: listed(api, "zone"), {"a": "zone-x"})
        api.patch(NODE, node, {"metadata": {"labels": {ZONE: "zone-y"}}})
        if manager == "stock":
            stays(lambda: listed(api, "zone"), {"a": "zone-x"})
        else:
            becomes(lambda: listed(api, "zone"), {"a": "zone-y"})


def test_auto_hints_return_as_soon_as_the_nodes_allow(api, manager):
    """Stock looks again only at Services that have hints."""

    def hinted():
        return [hints is not None for hints in listed(api, "hints").values()]

    run_pods(api, *"abc")
    api.create(SERVICE, service(metadata={"annotations": AUTO}))
    becomes(hinted, [True] * 3)
    with extra_node(api, {}):
        settles(hinted, [False] * 3)
    if manager == "stock":
        stays(hinted, [False] * 3)
    else:
        becomes(hinted, [True] * 3)


def test_a_slice_that_a_finalizer_holds_is_replaced(api, manager):
    """Stock takes its cache for stale, and updates nothing of the Service until the slice goes."""
    api.create(SERVICE, service())
    held = eventually(lambda: only_slice(api))
    api.patch(ENDPOINT_SLICE, held, {"metadata": {"finalizers": [HOLD]}})
    api.delete(ENDPOINT_SLICE, held)
    run_pods(api, "a")
    settles(lambda: sizes(api), [0] if manager == "stock" else [0, 1])
    api.release(ENDPOINT_SLICE, held)
    becomes(lambda: sizes(api), [1])
