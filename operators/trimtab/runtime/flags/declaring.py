"""How a field becomes a flag."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from trimtab.runtime.flags.values import integer

V = TypeVar("V")


@dataclass(frozen=True)
class Flag:
    default: str
    parse: Callable[[str], Any]
    help: str


def flag(default: str, parse: Callable[[str], V], help_: str) -> V:
    field: V = dataclasses.field(
        default=parse(default), metadata={"flag": Flag(default, parse, help_)}
    )
    return field


def workers(default: int, what: str) -> int:
    return flag(str(default), integer(), f"How many {what} are reconciled at once.")


@dataclass(frozen=True)
class Group:
    def __post_init__(self) -> None:
        """A group overrides this to refuse flags that contradict each other, and calls `super`."""
