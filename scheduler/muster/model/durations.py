"""Durations, in Go's syntax."""

import re

from muster.model.errors import InputError
from muster.model.limits import LONGEST_DURATION

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_PART = re.compile(rf"([0-9]+\.?[0-9]*|\.[0-9]+)({'|'.join(_SECONDS)})")
_LONGEST_TEXT = 64


def parse_duration(text: object) -> float:
    """The seconds in a duration such as `1h30m`. It is never negative."""
    if isinstance(text, str) and 0 < len(digits := text.strip().removeprefix("+")) <= _LONGEST_TEXT:
        if digits == "0":
            return 0.0
        parts = _PART.findall(digits)
        seconds: float = sum(float(number) * _SECONDS[unit] for number, unit in parts)
        if "".join(map("".join, parts)) == digits:
            if seconds > LONGEST_DURATION:
                raise InputError(f"{digits} is past the limit of {LONGEST_DURATION // 3600:.0f}h")
            return seconds
    raise InputError(f"{str(text)[:_LONGEST_TEXT]!r} is not a duration such as 90s or 1h30m")


def format_duration(seconds: float) -> str:
    """A duration as `parse_duration` reads it, such as `1h30m`."""
    minutes, rest = divmod(seconds, 60)
    parts = zip((*divmod(minutes, 60), rest), "hms", strict=True)
    return "".join(f"{round(number, 3):g}{unit}" for number, unit in parts if number) or "0s"
