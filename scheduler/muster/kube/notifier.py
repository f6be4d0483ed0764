"""How the daemon's parts learn that a watch, a Lease or the configuration has changed state."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

_T = TypeVar("_T")


class ChangeNotifier:
    """Listeners hear it at once, before any task runs on the old state. Waiters look again soon after."""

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
