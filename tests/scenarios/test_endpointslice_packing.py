"""How endpoints are spread over slices, and what a change costs."""

import time

from tests.support.api import unique
from tests.support.networking import (
    listed,
    run_pods,
    service,
    set_ready,
    sizes,
    slices,
    start_only,
)
from tests.support.waiting import becomes, stays
from trimtab.model.kinds import POD, SERVICE


def test_one_pod_change_costs_one_write_among_slices_of_100(cluster, api):
    run_pods(api, *(f"p{i}" for i in range(103)))
    api.create(SERVICE, service())
    becomes(lambda: sizes(api), [3, 100])

    def writes():
        found = cluster.audit.writes(mark, namespace=api.namespace, resource="endpointslices")
        return [request.verb for request in found]

    stays(lambda: sizes(api), [3, 100], 0.5)
    mark = cluster.audit.mark()
    api.patch(POD, "p1", {"metadata": {"labels": {"x": "y"}, "annotations": {"x": "y"}}})
    api.patch(SERVICE, "web", {"metadata": {"annotations": {"x": "y"}}})
    set_ready(api, "p7", False)
    becomes(writes, ["update"])
    stays(writes, ["update"], 1.5)
    assert not listed(api, "conditions")["p7"]["ready"]


def test_packing_prefers_changing_slices_then_the_tightest(bare, space, manager):
    def pods_by_slice():
        return sorted(sorted(e["targetRef"]["name"] for e in s["endpoints"]) for s in slices(space))

    def mark(layout):
        label = unique("chosen")
        for name in (name for names in layout for name in names):
            space.patch(POD, name, {"metadata": {"labels": {label: "yes"}}})
        return label

    def choose(label):
        """Through a new selector, so that all pods come and go in one reconcile."""
        former = dict.fromkeys(space.get(SERVICE, "web")["spec"]["selector"])
        space.patch(SERVICE, "web", {"spec": {"selector": former | {label: "yes"}}})

    run_pods(space, *"abcdefgh")
    run_pods(space, *"uvwxyz", labels={})
    space.create(SERVICE, service())
    start_only(bare, manager, ["endpointslice"], "--max-endpoints-per-slice=4")
    becomes(lambda: sizes(space), [4, 4])
    (a, *_), (e, f, *_) = pods_by_slice()
    layouts = (
        [[a], [e, f]],
        [[a], [e, f, "u"]],
        [[a, "v", "w"], [e, f, "u"]],
        [[a, "x"], [e, f, "u"]],
        [[a, "x"], [e, f, "u"], ["v", "w", "y"]],
        [[e, f, "u"]],
    )
    # All labels first: a selector could overtake a fresh label on the way to the manager's caches.
    labels = [mark(layout) for layout in layouts]
    for label, layout in zip(labels, layouts, strict=True):
        choose(label)
        becomes(pods_by_slice, layout)
    space.delete(SERVICE, "web")
    stays(lambda: sizes(space), [3], 0.5)  # No garbage collector runs here.


def test_the_batch_period_delays_pod_changes(bare, space, manager):
    start_only(bare, manager, ["endpointslice"], "--endpointslice-updates-batch-period=2s")
    began = time.monotonic()
    space.create(SERVICE, service())
    becomes(lambda: sizes(space), [0])
    run_pods(space, "a")
    becomes(lambda: sizes(space), [1])
    assert time.monotonic() - began >= 2
