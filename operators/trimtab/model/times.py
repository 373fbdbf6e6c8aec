"""Times and durations as Kubernetes writes them."""

import re
from datetime import UTC, datetime

_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_TERM = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|ms|s|m|h)")


def parse_duration(text: str) -> float:
    """Seconds from text such as `1m30s`."""
    text = text.strip()
    if text != "0" and (not text or _TERM.sub("", text)):
        raise ValueError("expected a duration with a unit, such as 500ms, 5s or 1h30m")
    return sum(float(number) * _UNITS[unit] for number, unit in _TERM.findall(text))


def parse_time(text: str | None) -> datetime | None:
    """None when the time is absent or unreadable."""
    try:
        return datetime.fromisoformat(text).astimezone(UTC) if text else None
    except (ValueError, OverflowError):
        return None


def format_time(time: datetime) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def format_micro_time(time: datetime) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
