"""One look at a cluster: what every rule is given."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime

from trimtab.diagnosis.findings import Step
from trimtab.diagnosis.shapes import Event
from trimtab.diagnosis.snapshot import Snapshot
from trimtab.model.kinds import EVENT, Kind
from trimtab.model.objects import Object
from trimtab.model.view import Source


@dataclass
class Look:
    snapshot: Snapshot
    now: datetime
    patience: float
    """The seconds for which something may wait before it counts as stuck."""
    rule: Callable[["Look", Kind, Object], Step]
    _done: dict[tuple[Kind, str], Step] = field(default_factory=dict)
    _path: set[tuple[Kind, str]] = field(default_factory=set)

    def step(self, kind: Kind, obj: Object) -> Step:
        """The diagnosis of one object, and of all that it waits for."""
        identity = kind, obj.uid or str(obj.key)
        if identity in self._path:
            return Step(kind, obj, "as above: they wait for each other")
        if identity not in self._done:
            self._path.add(identity)
            try:
                self._done[identity] = self.rule(self, kind, obj)
            finally:
                self._path.remove(identity)
        return self._done[identity]

    def troubled(self, kind: Kind, objects: Iterable[Object]) -> list[Step]:
        steps = (self.step(kind, obj) for obj in objects)
        return sorted((step for step in steps if step.finding), key=lambda step: not step.stuck)

    def age(self, since: datetime | None) -> float:
        return (self.now - since).total_seconds() if since else float("inf")

    def overdue(self, since: datetime | None, allowance: float = 0) -> bool:
        return self.age(since) >= self.patience + allowance

    def warning(self, obj: Object, *reasons: str) -> Event | None:
        """The latest about an object, with one of these reasons if any are given."""
        namespace = obj.metadata.namespace
        found = self.snapshot.read(Source(EVENT, Event, namespace, field_selector="type=Warning"))
        events = [e for e in found.by(_subject, obj.uid) if e.reason in reasons or not reasons]
        return max(events, key=lambda event: (event.time, event.version), default=None)


def _subject(event: Event) -> list[str]:
    return [event.involved_object.uid]
