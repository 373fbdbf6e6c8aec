"""The rules for where a pod may run: node affinity, taints and tolerations."""

import re
from collections.abc import Mapping

import msgspec

from trimtab.model.objects import Metadata, Record
from trimtab.model.selectors import Requirement

NAME_FIELD = "metadata.name"

NO_SCHEDULE = "NoSchedule"
NO_EXECUTE = "NoExecute"
NOT_READY = "node.kubernetes.io/not-ready"
UNREACHABLE = "node.kubernetes.io/unreachable"

_INTEGER = re.compile(r"[+-]?[0-9]+")


class Taint(Record, frozen=True):
    key: str = ""
    value: str = ""
    effect: str = ""
    time_added: str | None = None

    @property
    def evicts_for_health(self) -> bool:
        return self.effect == NO_EXECUTE and self.key in (NOT_READY, UNREACHABLE)


class Toleration(Record, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None

    def tolerates(self, taint: Taint) -> bool:
        applies = self.key in ("", taint.key) and self.effect in ("", taint.effect)
        return applies and (self.operator == "Exists" or self.value == taint.value)


class NodeRequirement(Requirement, frozen=True):
    def matches(self, labels: Mapping[str, str]) -> bool:
        if self.operator not in ("Gt", "Lt"):
            return super().matches(labels)
        texts = [labels.get(self.key, ""), *self.values]
        if len(texts) != 2 or not all(map(_INTEGER.fullmatch, texts)):
            return False
        actual, limit = map(int, texts)
        return actual > limit if self.operator == "Gt" else actual < limit


class NodeTerm(Record, frozen=True):
    match_expressions: tuple[NodeRequirement, ...] = ()
    match_fields: tuple[NodeRequirement, ...] = ()

    def matches(self, node: Metadata) -> bool:
        """Unlike a label selector, an empty term matches nothing."""
        return (
            bool(self.match_expressions or self.match_fields)
            and all(each.matches(node.labels) for each in self.match_expressions)
            and all(each.matches({NAME_FIELD: node.name}) for each in self.match_fields)
        )


class NodeSelector(Record, frozen=True):
    node_selector_terms: tuple[NodeTerm, ...] = ()


class NodeAffinity(Record, frozen=True):
    required: NodeSelector | None = msgspec.field(
        default=None, name="requiredDuringSchedulingIgnoredDuringExecution"
    )


class Affinity(Record, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()

    def allows(self, node: Metadata) -> bool:
        required = self.node_affinity.required
        return required is None or any(term.matches(node) for term in required.node_selector_terms)

    @property
    def pinned_node(self) -> str:
        """The node that it asks for by name, if it does."""
        for term in (self.node_affinity.required or NodeSelector()).node_selector_terms:
            for field in term.match_fields:
                if (field.key, field.operator, len(field.values)) == (NAME_FIELD, "In", 1):
                    return field.values[0]
        return ""


class _PodTerm(Record, frozen=True):
    namespaces: tuple[str, ...] = ()
    namespace_selector: Record | None = None


class _WeightedPodTerm(Record, frozen=True):
    pod_affinity_term: _PodTerm = _PodTerm()


class _PodRules(Record, frozen=True):
    required: tuple[_PodTerm, ...] = msgspec.field(
        default=(), name="requiredDuringSchedulingIgnoredDuringExecution"
    )
    preferred: tuple[_WeightedPodTerm, ...] = msgspec.field(
        default=(), name="preferredDuringSchedulingIgnoredDuringExecution"
    )


class PodAffinities(Affinity, frozen=True):
    """Adds what a quota's scope asks about a pod's affinity to other pods."""

    pod_affinity: _PodRules | None = None
    pod_anti_affinity: _PodRules | None = None

    @property
    def crosses_namespaces(self) -> bool:
        for rules in (self.pod_affinity, self.pod_anti_affinity):
            if rules is not None:
                terms = (*rules.required, *(each.pod_affinity_term for each in rules.preferred))
                if any(term.namespaces or term.namespace_selector is not None for term in terms):
                    return True
        return False
