"""Reads single fields of an object, with errors that name the field."""

import functools
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, TypeVar

from muster.model.durations import parse_duration
from muster.model.errors import InputError
from muster.model.limits import LATEST_TIME, LONGEST_DURATION
from muster.model.objects import Time

Json = dict[str, Any]
EMPTY: Json = {}

_T = TypeVar("_T")
_TRUE = frozenset({"1", "t", "T", "true", "TRUE", "True"})
_AFTER_YEAR_9999 = re.compile(r"[1-9][0-9]{4,}-")


def named(field: str, read: Callable[[Any], _T], value: object) -> _T:
    """Reads a value, and puts the field's name in front of the message of any `InputError`."""
    try:
        return read(value)
    except InputError as error:
        raise InputError(f"{field}: {error}") from None


def identity(body: Json) -> Json:
    """Returns the fields that every `Object` has."""
    meta = body["metadata"]
    return {
        "name": meta["name"],
        "namespace": meta.get("namespace", ""),
        "uid": meta.get("uid", ""),
        "version": int(meta.get("resourceVersion") or 0),
        "created": parse_time(meta.get("creationTimestamp")) or 0.0,
    }


def labels_and_annotations(body: Json) -> Json:
    """Merges an object's labels and annotations. If both have a key, the annotation wins."""
    meta = body["metadata"]
    return {**(meta.get("labels") or EMPTY), **(meta.get("annotations") or EMPTY)}


def controller_of(body: Json) -> Json:
    """Returns the reference to the owner that controls an object. It is empty if there is none."""
    owners: list[Json] = body["metadata"].get("ownerReferences") or []
    for owner in owners:
        if owner.get("controller"):
            return owner
    return EMPTY


@functools.lru_cache(maxsize=1024)
def parse_time(text: str | None) -> Time | None:
    """Reads a time. One that is before 1970 or after the year 3000 reads as that limit."""
    if text and _AFTER_YEAR_9999.match(text):
        return LATEST_TIME
    try:
        return clamp_time(datetime.fromisoformat(text).timestamp()) if text else None
    except (ValueError, OverflowError):
        raise InputError(f"{text!r:.60} is not a time such as 2026-01-31T12:00:00Z") from None


def clamp_time(time: Time) -> Time:
    return min(max(time, 0.0), LATEST_TIME)


def clamp_seconds(seconds: float) -> float:
    """Limits a number of seconds, for which the API server takes any 64-bit integer."""
    return min(max(seconds, 0), LONGEST_DURATION)


def format_time(time: Time) -> str:
    return datetime.fromtimestamp(int(clamp_time(time)), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def whole_number(field: str, value: object, default: int, least: int = 0) -> int:
    if value is None:
        return default
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise InputError(f"{field}: {value!r:.60} is not a whole number of at least {least}")
    if value >= 2**63:
        raise InputError(f"{field}: is past the limit of {2**63 - 1}")
    return value


def duration(annotations: Json, *keys: str) -> float | None:
    """Parses the first of these annotations that is present as a duration, in seconds."""
    for key in keys:
        if key in annotations:
            return named(key, parse_duration, annotations[key])
    return None


def flag(annotations: Json, key: str, default: bool) -> bool:
    """Reads a boolean annotation. As in Volcano, any text that Go does not read as true is false."""
    return annotations[key] in _TRUE if key in annotations else default
