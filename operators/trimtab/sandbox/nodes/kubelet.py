"""Runs the pods of all simulated nodes, as one controller."""

import ipaddress
import itertools
from collections.abc import Collection
from datetime import datetime

from trimtab.model.actions import Plan
from trimtab.model.kinds import POD
from trimtab.model.objects import Key, Whole
from trimtab.model.pods import PodSpec
from trimtab.model.view import Source
from trimtab.runtime.controller import Planner, Wiring
from trimtab.sandbox.nodes.plan import Placement, plan

_POD_RANGES = (ipaddress.ip_network("10.128.0.0/9"), ipaddress.ip_network("fd00:10:128::/64"))


class _WholePod(Whole, frozen=True):
    spec: PodSpec


_BOUND_PODS = Source(POD, _WholePod, field_selector="spec.nodeName!=")


def wire_kubelet(nodes: Collection[str], wiring: Wiring[Key]) -> Planner[Key]:
    pods = wiring.subject(_BOUND_PODS)
    placements: dict[str, Placement] = {}
    numbers = itertools.count(1)

    def forget(old: _WholePod | None, new: _WholePod | None) -> list[Key]:
        if old and not new:
            placements.pop(old.uid, None)
        return []

    def plan_pod(key: Key, now: datetime) -> Plan:
        pod = pods.get(key)
        if pod is None or pod.spec.node_name not in nodes:
            return Plan()
        if pod.uid not in placements:
            number = next(numbers)
            placements[pod.uid] = Placement([str(block[number]) for block in _POD_RANGES], now)
        placement = placements[pod.uid]
        if pod.terminating and placement.stopping_since is None:
            placement.stopping_since = now
        return plan(pod, placement, now)

    wiring.on_change(_BOUND_PODS, forget)
    return plan_pod
