"""Which nodes suit a DaemonSet, and how a pod is tied to its node."""

from collections.abc import Iterable
from enum import Enum, auto

from trimtab.model.daemonsets import DaemonSet
from trimtab.model.nodes import Node
from trimtab.model.objects import Json, Key
from trimtab.model.placement import NAME_FIELD, Toleration
from trimtab.model.pods import Pod

_ALWAYS_TOLERATED = {
    "not-ready": "NoExecute",
    "unreachable": "NoExecute",
    "disk-pressure": "NoSchedule",
    "memory-pressure": "NoSchedule",
    "pid-pressure": "NoSchedule",
    "unschedulable": "NoSchedule",
}
_TOLERATED_ON_HOST_NETWORK = {"network-unavailable": "NoSchedule"}


class Fit(Enum):
    WANTED = auto()
    KEPT = auto()
    """It gets no new pod, but one that is there may stay."""
    BARRED = auto()
    UNKNOWN = auto()
    """There is no such node, or not yet in the cache."""


class Suitability:
    def __init__(self, owner: DaemonSet) -> None:
        self._rules = owner.spec.template.spec
        self._tolerations = [*self._rules.tolerations, *_added_tolerations(owner)]

    def of(self, node: Node) -> Fit:
        rules, metadata = self._rules, node.metadata
        if not (
            rules.node_name in ("", metadata.name)
            and rules.node_selector.items() <= metadata.labels.items()
            and rules.affinity.allows(metadata)
        ):
            return Fit.BARRED
        effects = {
            taint.effect
            for taint in node.spec.taints
            if not any(each.tolerates(taint) for each in self._tolerations)
        }
        if "NoExecute" in effects:
            return Fit.BARRED
        return Fit.KEPT if "NoSchedule" in effects else Fit.WANTED


def concerned_by_node(sets: Iterable[DaemonSet], old: Node | None, new: Node | None) -> list[Key]:
    if old is None or new is None:
        return [owner.key for owner in sets]
    if (old.metadata.labels, old.spec.taints) == (new.metadata.labels, new.spec.taints):
        return []
    judges = {owner.key: Suitability(owner) for owner in sets}
    return [key for key, judge in judges.items() if judge.of(old) != judge.of(new)]


def node_of(pod: Pod) -> str:
    """The node that it is on, or is meant for. Empty if it names none."""
    return pod.spec.node_name or (pod.spec.affinity.pinned_node if pod.spec.affinity else "")


def spec_for(owner: DaemonSet, spec: Json, node: str) -> Json:
    """From the template's spec. The scheduler binds the pod."""
    tolerations = spec.get("tolerations", [])
    for added in map(Toleration.to_json, _added_tolerations(owner)):
        # One that differs only in its time limit is replaced.
        unlimited = [added if _without_limit(each) == added else each for each in tolerations]
        tolerations = unlimited if added in unlimited else [*unlimited, added]
    term = {"matchFields": [{"key": NAME_FIELD, "operator": "In", "values": [node]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    affinity = spec.get("affinity", {})
    affinity = affinity | {"nodeAffinity": affinity.get("nodeAffinity", {}) | required}
    return spec | {"tolerations": tolerations, "affinity": affinity}


def _added_tolerations(owner: DaemonSet) -> list[Toleration]:
    more = _TOLERATED_ON_HOST_NETWORK if owner.spec.template.spec.host_network else {}
    return [
        Toleration(f"node.kubernetes.io/{name}", "Exists", effect=effect)
        for name, effect in (_ALWAYS_TOLERATED | more).items()
    ]


def _without_limit(toleration: Json) -> Json:
    return {name: value for name, value in toleration.items() if name != "tolerationSeconds"}
