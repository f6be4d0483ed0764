"""Reads the times and durations that are given on the command line."""

import re
from datetime import UTC, datetime

from muster.codec.fields import clamp_time, named
from muster.model.durations import parse_duration
from muster.model.errors import InputError
from muster.model.objects import Time

_DAYS = re.compile(r"([0-9]{1,5})d(.*)")


def duration(flag: str, text: str) -> float:
    """Reads Go's syntax, which may follow a number of days, as in `1d12h`."""
    days = _DAYS.fullmatch(text.strip())
    return int(days[1]) * 86400 + duration(flag, days[2] or "0") if days else named(flag, parse_duration, text)


def moment(flag: str, text: str) -> Time:
    """Reads a date, or a date and a time. Without a zone it is in UTC."""
    try:
        parsed = datetime.fromisoformat(text.strip())
        return clamp_time(parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp())
    except (ValueError, OverflowError):
        raise InputError(f"{flag}: {text!r:.60} is not a time such as 2026-01-31 or 2026-01-31T12:00:00Z") from None


def moment_or_age(flag: str, text: str, now: Time) -> Time:
    """Reads a time, or a duration that counts back from now."""
    return moment(flag, text) if "-" in text else now - duration(flag, text)
