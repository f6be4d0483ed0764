"""Finds expected starts within a budget of processor time, in the form that the commands print."""

import time
from collections.abc import Collection

from msgspec import Struct

from muster.codec.fields import format_time
from muster.engine.engine import Engine
from muster.model.errors import MusterError
from muster.model.objects import Time
from muster.sim.replay.projection import Basis, expected_starts
from muster.state.entries import GangKey


class Start(Struct):
    time: str
    basis: Basis


def find_starts(
    engine: Engine, now: Time, budget: float, only: Collection[GangKey] | None = None
) -> tuple[dict[GangKey, Start], list[str]]:
    """Returns the starts that it found in that many seconds, and a note if it had to leave some out."""
    deadline = time.thread_time() + budget
    try:
        found = expected_starts(engine, now, only, should_stop=lambda: time.thread_time() > deadline)
    except MusterError as error:
        return {}, [f"No start is expected, because the engine could not be run forward: {error.line()}"]
    late = [f"Starts that took over {budget:g} s to work out are left out."] if time.thread_time() > deadline else []
    return {key: Start(format_time(each.time), each.basis) for key, each in found.items()}, late
