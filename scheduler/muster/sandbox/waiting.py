"""Polling for something to come true, or to stay true."""

import asyncio
import inspect
import time
from collections.abc import Callable
from typing import Any

import aiohttp

from muster.model.errors import MusterError
from muster.sandbox.api import ApiError

Check = Callable[[], Any]

_NOT_YET = (AssertionError, LookupError, ApiError, aiohttp.ClientError)
_PAUSE = 0.05


class UnmetError(MusterError):
    """What was waited for did not happen."""


async def eventually(check: Check, *, within: float = 30, what: str = "") -> Any:
    """Calls `check`, plain or async, until its result is true, and returns that.

    A failed assertion, a missing key and a failed request all mean "not yet".
    """
    deadline = time.monotonic() + within
    while True:
        cause = None
        try:
            if result := await _ask(check):
                return result
        except _NOT_YET as error:
            cause = error
        if time.monotonic() > deadline:
            last = repr(cause or result)
            raise UnmetError(f"waited {within:g} s for {what or _source(check)}; last saw {last}") from cause
        await asyncio.sleep(_PAUSE)


async def consistently(check: Check, *, seconds: float = 1, what: str = "") -> None:
    """Fails as soon as `check` is false during that time."""
    deadline = time.monotonic() + seconds
    while await _ask(check):
        if time.monotonic() > deadline:
            return
        await asyncio.sleep(_PAUSE)
    raise UnmetError(f"this did not hold for {seconds:g} s: {what or _source(check)}")


async def _ask(check: Check) -> Any:
    result = check()
    return await result if inspect.isawaitable(result) else result


def _source(check: Check) -> str:
    return " ".join(inspect.getsource(check).split())[:300] if inspect.isfunction(check) else repr(check)
