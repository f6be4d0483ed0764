"""Logs a lasting trouble once, however often it is met."""

import time

import structlog

_REPEAT_S = 60.0
_REMEMBERED = 256

log = structlog.get_logger()
_said: dict[str, float] = {}


def complain(trouble: str, **details: object) -> None:
    """A warning, unless the same words were logged within the last minute."""
    now = time.monotonic()
    if len(_said) >= _REMEMBERED:
        for old in [text for text, until in _said.items() if until <= now]:
            del _said[old]
    if _said.get(trouble, 0.0) <= now and len(_said) < _REMEMBERED:
        _said[trouble] = now + _REPEAT_S
        log.warning(trouble, **details)
