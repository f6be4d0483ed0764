"""Tells the daemon's parts that a watch, a Lease or the configuration has changed state."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

_T = TypeVar("_T")


class ChangeNotifier:
    """Calls its subscribers at once, so that no task runs on the old state, and then wakes the tasks that wait."""

    def __init__(self) -> None:
        self._subscribers: list[Callable[[], None]] = []
        self._notified = asyncio.Event()

    def subscribe(self, subscriber: Callable[[], None]) -> None:
        self._subscribers.append(subscriber)

    def notify(self) -> None:
        for subscriber in self._subscribers:
            subscriber()
        self._notified.set()
        self._notified = asyncio.Event()

    async def wait_for(self, condition: Callable[[], _T | None]) -> _T:
        while not (value := condition()):
            await self._notified.wait()
        return value
