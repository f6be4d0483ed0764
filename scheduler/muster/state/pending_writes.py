"""The writes of allocators that have been sent, and whose outcome the watch has yet to show."""

from collections.abc import Hashable, Iterable

from muster.model.objects import Ref
from muster.state.catalog import Catalog


class PendingWrites:
    """A write is pending until its object has another version, or is gone, or the API server has refused it."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._versions: dict[str, int] = {}
        self._abandoned: dict[str, tuple[Hashable, ...]] = {}

    def __contains__(self, target: Ref) -> bool:
        return target.uid in self._versions

    def add(self, target: Ref) -> None:
        if obj := self._catalog.by_uid(target.uid):
            self._versions[target.uid] = obj.version

    def abandon(self, target: Ref, grants: tuple[Hashable, ...]) -> None:
        """Notes that the placement which asked for this write was given up."""
        if target in self:
            self._abandoned[target.uid] = grants

    def abandoned_grants(self) -> Iterable[tuple[str, Hashable]]:
        """Yields the grants that no pod has any more but that may still be written, each after its object's uid."""
        return ((uid, grant) for uid, grants in self._abandoned.items() for grant in grants)

    def is_settled(self, uid: str) -> bool:
        """Whether a write to this object is pending, and the object has changed or gone since it was sent."""
        obj = self._catalog.by_uid(uid)
        return uid in self._versions and not (obj and obj.version == self._versions[uid])

    def end(self, uid: str) -> bool:
        """Returns whether that frees an abandoned grant."""
        self._versions.pop(uid, None)
        return self._abandoned.pop(uid, None) is not None

    def clear(self) -> None:
        self._versions.clear()
        self._abandoned.clear()
