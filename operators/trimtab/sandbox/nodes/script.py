"""The annotation with which a pod says how it wants to be simulated."""

from dataclasses import dataclass
from typing import Any

from trimtab.model.times import parse_duration

ANNOTATION = "trimtab.dev/simulate"


@dataclass(frozen=True)
class Script:
    start_after: float = 0
    never_ready: bool = False
    exit: int | None = None
    run_for: float = 0
    stop_after: float = 0
    reject: str = ""


def parse_script(text: str) -> Script:
    """From terms such as `start-after=2s, exit=1`. Raises ValueError."""
    values: dict[str, Any] = {}
    for term in filter(None, map(str.strip, text.replace("\n", ",").split(","))):
        name, _, value = (part.strip() for part in term.partition("="))
        field = name.replace("-", "_")
        if name in ("start-after", "run-for", "stop-after"):
            try:
                values[field] = parse_duration(value)
            except ValueError as error:
                raise ValueError(f"{term!r}: {error}") from None
        elif name == "exit" and value.isdecimal() and int(value) <= 255:
            values[field] = int(value)
        elif name == "reject":
            values[field] = value or "OutOfcpu"
        elif term == "never-ready":
            values[field] = True
        else:
            raise ValueError(
                f"{term!r} is not one of start-after=DURATION, never-ready, exit=0..255, "
                "run-for=DURATION, stop-after=DURATION, reject=REASON"
            )
    if "run_for" in values:
        values.setdefault("exit", 0)
    return Script(**values)
