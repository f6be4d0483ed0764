"""Handles SIGTERM and SIGINT. kopf installs handlers of its own whenever it starts, so ours must be put back."""

import asyncio
import contextvars
import signal
import sys

_stop: contextvars.ContextVar[asyncio.Event | None] = contextvars.ContextVar("stop", default=None)


def termination() -> asyncio.Event:
    """Returns an event that either signal sets. Call it before starting the tasks that watch."""
    stop = asyncio.Event()
    _stop.set(stop)
    reinstall()
    return stop


def reinstall() -> None:
    if sys.platform == "win32":  # Its event loop has no signal handlers, so Ctrl-C interrupts the command instead.
        return
    loop, stop = asyncio.get_running_loop(), _stop.get()
    for number in signal.SIGINT, signal.SIGTERM:
        if stop:
            loop.add_signal_handler(number, stop.set)
        else:
            loop.remove_signal_handler(number)
