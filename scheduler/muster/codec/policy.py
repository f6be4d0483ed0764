"""Reads a queue's policy from its annotations, and shows one in the same terms."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from muster.codec import annotations as keys
from muster.codec.fields import Json, named
from muster.model.durations import format_duration, parse_duration
from muster.model.errors import InputError
from muster.model.policy import NO_POLICY, QueuePolicy

ALWAYS, WITHIN_SHARE = "always", "within-share"

_PRIORITY = re.compile(r"[+-]?[0-9]{1,10}")


def _protect(text: str) -> bool:
    if text not in (ALWAYS, WITHIN_SHARE):
        raise InputError(f"{text!r:.60} is neither {ALWAYS} nor {WITHIN_SHARE}")
    return text == WITHIN_SHARE


def _priority(text: str) -> int:
    if not _PRIORITY.fullmatch(text):
        raise InputError(f"{text!r:.60} is not a whole number of at most 10 digits")
    return int(text)


def _time_limit(text: str) -> float:
    if (seconds := parse_duration(text)) < 1:
        raise InputError(f"{text} would stop every gang as soon as it starts")
    return seconds


class _Setting(NamedTuple):
    field: str
    parse: Callable[[str], object]
    format: Callable[[Any], str]


_SETTINGS = {
    keys.PROTECT: _Setting("protects_within_share", _protect, lambda _: WITHIN_SHARE),
    keys.MAX_GRACE_PERIOD: _Setting("max_grace_period", parse_duration, format_duration),
    keys.MAX_PRIORITY: _Setting("max_priority", _priority, str),
    keys.MIN_RUN_TIME: _Setting("min_run_time", parse_duration, format_duration),
    keys.MAX_RUN_TIME: _Setting("max_run_time", _time_limit, format_duration),
}


def decode_policy(annotations: Json) -> tuple[QueuePolicy, tuple[str, ...]]:
    """Returns the policy, and an error for each value that is left out of it.

    A bad value does not make the Queue invalid, since one on `root` would then stop the whole cluster.
    """
    fields: Json = {}
    errors = []
    for key, setting in _SETTINGS.items():
        try:
            if key in annotations:
                fields[setting.field] = named(key, setting.parse, str(annotations[key]).strip())
        except InputError as error:
            errors.append(str(error))
    return QueuePolicy(**fields), tuple(errors)


def encode_policy(policy: QueuePolicy) -> dict[str, str]:
    """Returns the annotations that would state this policy, without those that have their default."""
    return {key: _SETTINGS[key].format(value) for key, value in policy_values(policy).items()}


def policy_values(policy: QueuePolicy) -> dict[str, float]:
    """Returns the values that are not the default, by annotation."""
    return {
        key: value
        for key, setting in _SETTINGS.items()
        if (value := getattr(policy, setting.field)) != getattr(NO_POLICY, setting.field)
    }
