"""Serves the gang with the least size times length first, and gangs that have waited long by their age."""

from muster.framework import Arguments, Gang, Plugin, Precedence, Rank, View
from muster.model.resources import Tally

_DEFAULT_WAIT = 12 * 3600.0
_UNKNOWN_LENGTH = 3600.0
"""It stands for the length of work that states none, and of whose kind nothing has ended yet."""
_SHORTEST = 1.0


class SmallestFirst(Plugin):
    def __init__(self, arguments: Arguments) -> None:
        stated = arguments.duration("smallest-first.max-wait")
        self._max_wait = _DEFAULT_WAIT if stated is None else stated

    def gang_rank(self, gang: Gang, view: View) -> Rank:
        return view.memo((self, "rank", gang.key, gang.revision), lambda: self.precedence(gang, view).value)

    def precedence(self, gang: Gang, view: View) -> Precedence:
        """It is negative for a gang that has waited long, and lowest for the oldest."""
        if view.now >= (old_at := gang.waiting_since + self._max_wait):
            return Precedence(-1 / max(old_at, 1))
        pods = [entry.pod for entry in gang.waiting.values()]
        size = view.size(Tally.of(pod.shape.requests for pod in pods) or gang.min_resources)
        length = view.predicted_length(gang, pods) if pods else None
        return Precedence(size * max(_UNKNOWN_LENGTH if length is None else length, _SHORTEST), old_at)
