"""Runs a group of tasks that must end together."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import Any


async def run_until(tasks: Iterable[asyncio.Task[Any]], until: Awaitable[Any]) -> None:
    """Ends all the tasks when one of them ends, or `until` is done."""
    try:
        await asyncio.wait([*tasks, asyncio.ensure_future(until)], return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
