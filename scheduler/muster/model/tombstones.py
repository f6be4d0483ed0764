"""The uids of the objects that were deleted lately, so that a late event or reply does not bring one back."""

from collections import OrderedDict

from muster.model.objects import Time

TOMBSTONE_SECONDS = 600.0
MOST_TOMBSTONES = 20_000


class Tombstones:
    def __init__(self) -> None:
        self._deleted_at: OrderedDict[str, Time] = OrderedDict()

    def __contains__(self, uid: object) -> bool:
        return uid in self._deleted_at

    def add(self, uid: str, now: Time) -> None:
        deleted_at = self._deleted_at
        deleted_at[uid] = now
        while len(deleted_at) > MOST_TOMBSTONES or next(iter(deleted_at.values())) < now - TOMBSTONE_SECONDS:
            deleted_at.popitem(last=False)
