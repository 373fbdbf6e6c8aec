"""Status conditions, as JSON, so that fields that we do not know stay as they are."""

from collections.abc import Sequence
from datetime import datetime

from trimtab.model.objects import Json
from trimtab.model.times import format_time


def find_condition(conditions: Sequence[Json], type_: str) -> Json | None:
    return next((condition for condition in conditions if condition.get("type") == type_), None)


def with_condition(
    conditions: Sequence[Json],
    type_: str,
    holds: bool | None,
    now: datetime,
    reason: str = "",
    message: str = "",
) -> list[Json]:
    """Sets one condition in place. Its transition time moves only when its status does."""
    old = find_condition(conditions, type_)
    status = "Unknown" if holds is None else str(holds)
    new = {**(old or {}), "type": type_, "status": status, "reason": reason, "message": message}
    if old is None or old.get("status") != new["status"]:
        new["lastTransitionTime"] = format_time(now)
    new = {field: value for field, value in new.items() if value != ""}
    if old is None:
        return [*conditions, new]
    return [new if condition is old else condition for condition in conditions]


def without_condition(conditions: Sequence[Json], type_: str) -> list[Json]:
    return [condition for condition in conditions if condition.get("type") != type_]


def observed_at(conditions: Sequence[Json], generation: int) -> list[Json]:
    """For Trimtab's own kinds. `kubectl wait` ignores a condition about an earlier generation."""
    return [condition | {"observedGeneration": generation} for condition in conditions]
