"""The writes of allocators that have been sent, and whose outcome the watch has yet to show."""

from muster.model.objects import Ref, Time
from muster.state.catalog import Catalog
from muster.state.timers import Timers


class PendingWrites:
    """A write is pending until its object has another version, or is gone, or the write can no longer land."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._versions: dict[str, int] = {}
        self._ends: Timers[str] = Timers()

    def __contains__(self, target: Ref) -> bool:
        return target.uid in self._versions

    @property
    def due(self) -> Time | None:
        return self._ends.next()

    def add(self, target: Ref) -> None:
        if obj := self._catalog.by_uid(target.uid):
            self._versions[target.uid] = obj.version
            self._ends.cancel(target.uid)

    def is_settled(self, uid: str) -> bool:
        """Whether a write to this object is pending, and the object has changed or gone since it was sent."""
        obj = self._catalog.by_uid(uid)
        return uid in self._versions and not (obj and obj.version == self._versions[uid])

    def end(self, uid: str) -> None:
        self._versions.pop(uid, None)
        self._ends.cancel(uid)

    def end_at(self, target: Ref, time: Time) -> None:
        if target in self:
            self._ends.set(target.uid, time)

    def expire(self, now: Time) -> bool:
        """Returns whether any write has ended."""
        ended = list(self._ends.due(now))
        for uid in ended:
            self.end(uid)
        return bool(ended)

    def clear(self) -> None:
        self._versions.clear()
        self._ends = Timers()
