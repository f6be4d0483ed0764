"""Logs a recurring problem once a minute, however often it happens."""

import time
import traceback
from collections import Counter
from collections.abc import Hashable

import structlog

_REPEAT_S = 60.0

log = structlog.get_logger()
_silenced_until: dict[Hashable, float] = {}

exception_counts: Counter[str] = Counter()
"""How many exceptions have been logged, by what was being done. The keys are labels of a metric."""


def warn_throttled(message: str, topic: Hashable = None, **details: object) -> None:
    """Logs a warning, unless one on the same topic was logged in the last minute. The default topic is the message."""
    now = time.monotonic()
    while _silenced_until and _silenced_until[oldest := next(iter(_silenced_until))] <= now:
        del _silenced_until[oldest]
    if (topic := topic or message) not in _silenced_until:
        _silenced_until[topic] = now + _REPEAT_S
        log.warning(message, **details)


def log_exception(doing: str, error: BaseException, **details: object) -> None:
    """Logs and counts an unexpected exception, after which the caller drops its current work and carries on."""
    exception_counts[doing] += 1
    trace = "".join(traceback.format_exception(error))
    warn_throttled(f"{type(error).__name__} while {doing}", exception=trace, **details)
