"""How the daemon's parts learn that a watch, a Lease or the configuration has changed state."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

_T = TypeVar("_T")


class ChangeNotifier:
    """Listeners hear it at once, before any task runs on the old state. Waiters look again soon after."""

    def __init__(self) -> None:
        self._listeners: list[Callable[[], None]] = []
        self._rung = asyncio.Event()

    def listen(self, listener: Callable[[], None]) -> None:
        self._listeners.append(listener)

    def ring(self) -> None:
        for listener in self._listeners:
            listener()
        self._rung.set()
        self._rung = asyncio.Event()

    async def until(self, condition: Callable[[], _T | None]) -> _T:
        while not (value := condition()):
            await self._rung.wait()
        return value
