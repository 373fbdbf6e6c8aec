"""Runs the pods of all simulated nodes, as one controller."""

import ipaddress
import itertools
from datetime import datetime

from trimtab.model.actions import Plan
from trimtab.model.kinds import POD
from trimtab.model.objects import Key, Whole
from trimtab.model.pods import PodSpec
from trimtab.model.view import Index, Source
from trimtab.runtime.controller import Planner, Wiring
from trimtab.sandbox.nodes.node import SIMULATED_NODES, state_of
from trimtab.sandbox.nodes.plan import Placement, plan

_POD_RANGES = (ipaddress.ip_network("10.128.0.0/9"), ipaddress.ip_network("fd00:10:128::/64"))


class _WholePod(Whole, frozen=True):
    spec: PodSpec


_BOUND_PODS = Source(POD, _WholePod, field_selector="spec.nodeName!=")


_BY_NODE = Index[_WholePod]("node", lambda pod: [pod.spec.node_name])


def wire_kubelet(wiring: Wiring[Key]) -> Planner[Key]:
    pods = wiring.subject(_BOUND_PODS, _BY_NODE)
    nodes = wiring.read(SIMULATED_NODES)
    placements: dict[str, Placement] = {}
    numbers = itertools.count(1)

    def forget(old: _WholePod | None, new: _WholePod | None) -> list[Key]:
        if old and not new:
            placements.pop(old.uid, None)
        return []

    def pods_of(old: Whole | None, new: Whole | None) -> list[Key]:
        if new is None or state_of(old) == state_of(new):
            return []
        return [pod.key for pod in pods.find(_BY_NODE, new.metadata.name)]

    def plan_pod(key: Key, now: datetime) -> Plan:
        pod = pods.get(key)
        if pod is None or state_of(nodes.get(Key("", pod.spec.node_name))) in (None, "silent"):
            return Plan()
        if pod.uid not in placements:
            number = next(numbers)
            placements[pod.uid] = Placement([str(block[number]) for block in _POD_RANGES], now)
        placement = placements[pod.uid]
        if pod.terminating and placement.stopping_since is None:
            placement.stopping_since = now
        return plan(pod, placement, now)

    wiring.on_change(_BOUND_PODS, forget)
    wiring.on_change(SIMULATED_NODES, pods_of)
    return plan_pod
