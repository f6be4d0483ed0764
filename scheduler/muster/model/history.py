"""The short history that is kept with a job."""

from collections.abc import Iterable

from msgspec import Struct

from muster.model.objects import Time

STARTED, EVICTED, RESTARTED, SUSPENDED = "started", "evicted", "restarted", "suspended"
MOST_ENTRIES = 12
LONGEST_MESSAGE = 300


class HistoryEntry(Struct, frozen=True, order=True, omit_defaults=True, gc=False):
    time: Time
    what: str
    message: str = ""


History = tuple[HistoryEntry, ...]


def merged(*histories: Iterable[HistoryEntry]) -> History:
    """Returns the latest entries of them all, each once, and the oldest first."""
    entries = {
        HistoryEntry(each.time // 1, each.what[:20], each.message[:LONGEST_MESSAGE])
        for history in histories
        for each in history
    }
    return tuple(sorted(entries, key=lambda each: (each.time, each.what != EVICTED, each))[-MOST_ENTRIES:])
