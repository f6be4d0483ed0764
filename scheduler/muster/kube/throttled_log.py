"""Logs a lasting trouble once, however often it is met."""

import time
import traceback
from collections import Counter
from collections.abc import Hashable

import structlog

_REPEAT_S = 60.0

log = structlog.get_logger()
_said: dict[Hashable, float] = {}

failures: Counter[str] = Counter()
"""How many exceptions have been logged, by what was being done. The keys are labels of a metric."""


def complain(trouble: str, topic: Hashable = None, **details: object) -> None:
    """A warning, unless there was one on that topic within the last minute. The words are the default topic."""
    now = time.monotonic()
    while _said and _said[oldest := next(iter(_said))] <= now:
        del _said[oldest]
    if (topic := topic or trouble) not in _said:
        _said[topic] = now + _REPEAT_S
        log.warning(trouble, **details)


def survive(doing: str, error: BaseException, **details: object) -> None:
    """Reports a defect that costs only the work in hand."""
    failures[doing] += 1
    trace = "".join(traceback.format_exception(error))
    complain(f"{type(error).__name__} while {doing}", exception=trace, **details)
