"""Turns on the cluster, for gangs that are larger than their queue's share.

Judged by use of shares, such a gang always comes last, and could wait for ever. So one of them at a time claims the
turn, and its reservation then goes first. Once the gang runs, it is not reclaimed until its turn is over.
"""

from typing import NamedTuple

from muster.model.objects import Time
from muster.model.resources import Resources
from muster.state.entries import GangKey
from muster.state.gangs import Gang

LONGEST_TURN = 24 * 3600.0
DEFAULT_TURN = 3600.0
"""The turn of a gang that states no length."""

_BETWEEN_TURNS = 300.0
"""After a turn nobody has the next for this long, so that the work which waited through it starts first."""
_MOST_OVERDRAWN = 10.0


class Turn(NamedTuple):
    began: Time
    until: Time
    size: float = 0.0
    """The part of the cluster that the gang takes."""
    overdrawn: float = 0.0
    """How many times its share the queue uses with this gang. It is 0 if the gang was within the share at its start."""


class Turns:
    def __init__(self) -> None:
        self.claimant: Gang | None = None
        self.applicants: dict[str, tuple[Gang, Resources]] = {}
        """For each queue, the first gang that has asked for a reservation, and how much it asks for."""
        self._running: dict[GangKey, Turn] = {}
        self._last_ended = float("-inf")
        self._repaid_at: dict[str, Time] = {}

    def of(self, gang: Gang) -> Turn | None:
        return self._running.get(gang.key)

    def is_free(self, now: Time) -> bool:
        """A small gang that runs long keeps the next from its turn only for its part of a day."""
        busy = any(turn.overdrawn and now < turn.began + turn.size * LONGEST_TURN for turn in self._running.values())
        return self.claimant is None and not busy and now >= self._last_ended + _BETWEEN_TURNS

    def repaid_at(self, queue: str) -> Time:
        """When the queue's use, averaged from the start of its last turn, is back at its share."""
        return self._repaid_at.get(queue, 0.0)

    def apply(self, gang: Gang, asked: Resources) -> None:
        """The gang takes the place of its queue's applicant, and of that one's claim."""
        if self.claimant and self.claimant.queue == gang.queue:
            self.claimant = None
        self.applicants[gang.queue] = gang, asked

    def revise(self, gang: Gang, asked: Resources) -> None:
        """An applicant may come to need more or less, as when it lacked one member and is then restarted."""
        if gang.queue in self.applicants and self.applicants[gang.queue][0] is gang:
            self.applicants[gang.queue] = gang, asked

    def begin(self, gang: Gang, began: Time, size: float = 0.0, overdrawn: float = 0.0) -> None:
        limits = [gang.run_limit(entry.pod) for entry in gang.placed.values()]
        length = DEFAULT_TURN if None in limits else min(max(filter(None, limits), default=0.0), LONGEST_TURN)
        self._running[gang.key] = Turn(began, began + length, size, min(overdrawn, _MOST_OVERDRAWN))

    def end(self, gang: Gang, now: Time) -> None:
        """The gang has no member on a node any more."""
        if (turn := self._running.pop(gang.key, None)) and turn.overdrawn:
            self._last_ended = now
            self._repaid_at[gang.queue] = turn.began + min(now - turn.began, LONGEST_TURN) * turn.overdrawn

    def withdraw(self, gang: Gang) -> None:
        """The gang no longer asks for a turn."""
        if any(applicant is gang for applicant, _ in self.applicants.values()):
            self.applicants = {queue: each for queue, each in self.applicants.items() if each[0] is not gang}
        if self.claimant is gang:
            self.claimant = None
