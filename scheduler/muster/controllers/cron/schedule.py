"""Reads a CronJob's schedule and time zone, and finds the times at which it is due."""

import functools
import re
import zoneinfo
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo

from cronsim import CronSim, CronSimError

from muster.codec.fields import named
from muster.framework.plugin import suggestion
from muster.model.durations import parse_duration
from muster.model.errors import InputError
from muster.model.objects import Time

_LONGEST_TEXT = 1000
_SHORTEST_INTERVAL = 60
"""A run's Job is named after its minute, so no two runs can share one."""
_DESCRIPTORS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}


@dataclass(frozen=True)
class Calendar:
    """A schedule of five fields."""

    expression: str
    zone: tzinfo

    def following(self, after: Time) -> Time | None:
        return next((time for time in self._times(after) if time > after), None)

    def latest(self, after: Time, now: Time) -> Time | None:
        """Returns the last time that is later than `after`, and not later than `now`."""
        latest = max(after, next((time for time in self._times(now, reverse=True) if time <= now), after))
        # The search backwards goes by the wall clock, so it can miss a time in an hour that is repeated.
        while (later := self.following(latest)) is not None and later <= now:
            latest = later
        return latest if latest > after else None

    def _times(self, start: Time, reverse: bool = False) -> Iterator[Time]:
        return (
            each.timestamp() for each in CronSim(self.expression, datetime.fromtimestamp(start, self.zone), reverse)
        )


@dataclass(frozen=True)
class Interval:
    """A schedule such as `@every 2h`, which counts from the previous run."""

    seconds: int

    def following(self, after: Time) -> Time:
        return after + self.seconds

    def latest(self, after: Time, now: Time) -> Time | None:
        return now - (now - after) % self.seconds if now >= after + self.seconds else None


Schedule = Calendar | Interval


def parse_schedule(text: str, zone: tzinfo) -> Schedule:
    if len(text) > _LONGEST_TEXT:
        raise InputError(f"is past the limit of {_LONGEST_TEXT} characters")
    match _DESCRIPTORS.get(text.strip(), text).replace("?", "*").split():
        case ["@every", duration]:
            return Interval(max(int(named("@every", parse_duration, duration)), _SHORTEST_INTERVAL))
        case [first, *_] if "TZ=" in first:
            raise InputError("cannot name a time zone: use spec.timeZone")
        case [minute, hour, day, month, weekday]:
            expression = f"{minute} {hour} {_with_ranges(day, 1, 31)} {month} {_with_ranges(weekday, 0, 6)}"
        case _:
            raise InputError(f"{text!r:.80} is neither five fields, such as '30 2 * * *', nor a name such as @daily")
    try:
        CronSim(expression, datetime.fromtimestamp(0, UTC))
    except CronSimError as error:
        raise InputError(f"{text!r:.80} has a {str(error).lower()}") from None
    return Calendar(expression, zone)


def _with_ranges(field: str, first: int, last: int) -> str:
    """Writes out the range of each step, so that a field of days means what it does in Kubernetes.

    There `*/2` restricts the days as a list would, and a week ends on day 6. In Debian's cron, neither is so.
    """
    field = re.sub(r"\*/1\b", "*", field).replace("*/", f"{first}/")
    return re.sub(r"(^|,)(\w+)/", rf"\1\2-{last}/", field)


def parse_zone(name: str | None) -> tzinfo:
    if name is None:
        return UTC
    if name not in _zone_names():
        raise InputError(f"{name!r:.80} is not a time zone such as Europe/Paris.{suggestion(name, _zone_names())}")
    return zoneinfo.ZoneInfo(name)


@functools.cache
def _zone_names() -> set[str]:
    return zoneinfo.available_timezones() - {"localtime"}
