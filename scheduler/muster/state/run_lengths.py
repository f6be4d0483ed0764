"""How long work has run lately. A reservation judges by this whether a pod of unknown length is worth waiting for."""

import heapq
from collections import defaultdict

from muster.model.objects import Time
from muster.state.entries import GangKey

_DAY = 24 * 3600.0
_DAYS_REMEMBERED = 7
_OUTLIERS = 2
"""This many of the longest runs are not taken as ordinary."""
_WITHOUT_HISTORY = 12 * 3600.0
_SHORTEST = 3600.0


class RunLengths:
    """It keeps the few longest runs that ended on each day. A new leader starts with none."""

    def __init__(self) -> None:
        self._longest: defaultdict[int, dict[GangKey, float]] = defaultdict(dict)

    def note(self, gang: GangKey, length: float, now: Time) -> None:
        today = int(now // _DAY)
        runs = self._longest[today]
        runs[gang] = max(length, runs.get(gang, 0.0))
        if len(runs) > _OUTLIERS + 1:
            del runs[min(runs, key=runs.__getitem__)]
        # Days are dropped only as others are added, so that a quiet week forgets nothing.
        if len(self._longest) > _DAYS_REMEMBERED:
            del self._longest[min(self._longest)]

    def unusual_age(self) -> float:
        """The age past which a pod may never end: twice the longest ordinary run."""
        lengths = heapq.nlargest(_OUTLIERS + 1, (each for runs in self._longest.values() for each in runs.values()))
        if len(lengths) <= _OUTLIERS:
            return max([_WITHOUT_HISTORY, *(2 * length for length in lengths)])
        return max(2 * lengths[-1], _SHORTEST)
