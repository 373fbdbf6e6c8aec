"""Schedules as stock reads them. cronsim finds the wall-clock times; zones are applied here."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from trimtab.model.times import parse_duration

_MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_BOUNDS = ((0, 59), (0, 23), (1, 31), (1, 12), (0, 6))
_ZONE_PREFIX = re.compile(r"(?:CRON_)?TZ=(\S*) +(.*)", re.DOTALL)
_TERM = re.compile(r"(?:[*?][^/]*|\+?(?P<low>\w+)(?:-\+?(?P<high>\w+))?)(?:/\+?(?P<step>[0-9]+))?")
_HORIZON_YEARS = 8
_DAY = timedelta(days=1)
_ANY_TIME = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class Every:
    """Has no times of its own: they are counted from `since`."""

    period: timedelta

    def first_after(self, since: datetime) -> datetime | None:
        try:
            return since.replace(microsecond=0) + self.period
        except OverflowError:
            return None

    def last_between(self, since: datetime, until: datetime) -> datetime | None:
        start = since.replace(microsecond=0)
        periods = (until - start) // self.period
        return start + periods * self.period if periods > 0 else None


@dataclass(frozen=True)
class Calendar:
    """A time that the clocks skip does not come, and one that they repeat comes twice."""

    expression: str
    """In cronsim's dialect."""
    zone: tzinfo

    def first_after(self, since: datetime) -> datetime | None:
        return min(self._nearest(since, backwards=False), default=None)

    def last_between(self, since: datetime, until: datetime) -> datetime | None:
        """After `since`, and no later than `until`."""
        just_after = until.replace(microsecond=0) + timedelta(seconds=1)
        last = max(self._nearest(just_after, backwards=True), default=since)
        return last if last > since else None

    def _nearest(self, time: datetime, backwards: bool) -> Iterator[datetime]:
        """Around a change of the clocks, the nearest time may lie under either offset."""
        try:
            offsets = {(time + n * _DAY).astimezone(self.zone).utcoffset() for n in (-1, 0, 1)}
            for offset in offsets:
                start = time.astimezone(UTC).replace(tzinfo=None) + (offset or timedelta())
                for wall in CronSim(self.expression, start, backwards):
                    if abs(wall.year - start.year) > _HORIZON_YEARS:
                        break
                    instants = self._instants(wall)
                    if found := [t for t in instants if (t < time if backwards else t > time)]:
                        yield from found
                        break
        except (CronSimError, OverflowError):
            # A date such as 30 February, or the end of the calendar.
            return

    def _instants(self, wall: datetime) -> list[datetime]:
        both = (wall.replace(tzinfo=self.zone, fold=fold).astimezone(UTC) for fold in (0, 1))
        return [time for time in both if time.astimezone(self.zone).replace(tzinfo=None) == wall]


Schedule = Every | Calendar


def find_zone(name: str) -> tzinfo:
    """Raises ValueError."""
    try:
        return ZoneInfo(name) if name else UTC
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"unknown time zone {name!r}") from None


def parse_schedule(text: str, zone: tzinfo) -> Schedule:
    """A zone in the text overrides the given one. Raises ValueError."""
    if prefixed := _ZONE_PREFIX.fullmatch(text):
        zone = zone if prefixed[1] == "Local" else find_zone(prefixed[1])
        text = prefixed[2]
    text = text.strip()
    if text.startswith("@every "):
        duration = text.removeprefix("@every ")
        seconds = int(parse_duration(duration.lstrip("+-")))
        return Every(timedelta(seconds=1 if duration.startswith("-") else max(seconds, 1)))
    fields = _MACROS.get(text, text).split()
    if len(fields) != len(_BOUNDS):
        raise ValueError(f"expected {len(_BOUNDS)} fields or a macro such as @daily")
    fields = [_field(field, *bounds) for field, bounds in zip(fields, _BOUNDS, strict=True)]
    try:
        # One at a time, since a day that its month lacks is no error of syntax.
        for position, field in enumerate(fields):
            CronSim(" ".join(field if n == position else "*" for n in range(5)), _ANY_TIME)
    except CronSimError as error:
        raise ValueError(str(error)) from None
    return Calendar(" ".join(fields), zone)


def _field(text: str, lowest: int, highest: int) -> str:
    """Spells out every range.

    To cronsim `*/2` leaves a day field unrestricted, so that both day fields must match, and `1/2`
    runs on to a Sunday with the number 7. To stock, neither is so.
    """
    terms = []
    for term in filter(None, text.split(",")):
        if (parts := _TERM.fullmatch(term)) is None:
            raise ValueError(f"cannot read {term!r}")
        low, high, step = parts["low"], parts["high"], int(parts["step"] or 1)
        if low is None and step == 1:
            return "*"
        high = high or (low if low and not parts["step"] else highest)
        terms.append(f"{low or lowest}-{high}/{step}")
    return ",".join(terms)
