"""Label selectors."""

from collections.abc import Iterator, Mapping

from trimtab.model.objects import Record


class Requirement(Record, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        match self.operator:
            case "In":
                return labels.get(self.key) in self.values
            case "NotIn":
                return labels.get(self.key) not in self.values
            case "Exists":
                return self.key in labels
            case "DoesNotExist":
                return self.key not in labels
        # Guessing "no match" would make a controller release its pods and create new ones.
        raise ValueError(f"unknown selector operator {self.operator!r}")

    def __str__(self) -> str:
        if self.operator in ("In", "NotIn"):
            return f"{self.key} {self.operator.lower()} ({','.join(sorted(self.values))})"
        return self.key if self.operator == "Exists" else f"!{self.key}"


class Selector(Record, frozen=True):
    """With no terms it matches everything."""

    match_labels: Mapping[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and (
            not self.match_expressions or all(r.matches(labels) for r in self.match_expressions)
        )

    def __str__(self) -> str:
        """As `kubectl --selector` takes it."""
        pairs = (f"{key}={value}" for key, value in sorted(self.match_labels.items()))
        return ",".join([*pairs, *map(str, self.match_expressions)])

    def positive_terms(self) -> Iterator[tuple[str, tuple[str, ...]]]:
        """Each label that a match must carry, with the values allowed: what an index can answer."""
        for key, value in self.match_labels.items():
            yield key, (value,)
        for requirement in self.match_expressions:
            if requirement.operator == "In":
                yield requirement.key, requirement.values
