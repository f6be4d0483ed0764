"""The extension point for what a pod is given along with its node, such as volumes and devices."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import ClassVar, Protocol, runtime_checkable

from muster.framework.intents import Create, Patch
from muster.framework.points import Preparer
from muster.framework.view import View
from muster.model.pods import Pod
from muster.model.refusals import Reason, Refusal
from muster.state.catalog import Catalog
from muster.state.entries import Entry


class Allocator:
    """Chooses something for a pod, has it written, and takes it back if the pod's gang cannot go on.

    Each method does nothing unless it is overridden. Which nodes can provide the thing, and for how many pods, is said
    by the plugin's `checks`.
    """

    reason: ClassVar[Reason] = Reason.VOLUME
    """The reason that a pod shows when the API server refuses one of the writes."""

    def grant(self, pod: Pod, slot: int, view: View) -> Hashable | None:
        """Chooses it, for a particular pod that is being placed. The choice joins the entry's `grants`."""
        return None

    def observed(self, pod: Pod, catalog: Catalog) -> Hashable | None:
        """Returns the grant of a pod that is seen on its node, whoever bound it."""
        return None

    def prepare(self, entry: Entry, view: View) -> Iterable[Patch | Create]:
        """Returns the writes that are needed next, as the objects are now. It is asked until every member is ready.

        A write is not sent twice, nor while the watch has yet to show an earlier one to the same object.
        """
        return ()

    def unready(self, entry: Entry, view: View) -> Refusal | None:
        """Returns what is still awaited. A refusal that nothing cures abandons the placement, which is tried again."""
        return None

    def bind_annotations(self, entry: Entry, view: View) -> Mapping[str, str]:
        """Returns annotations that the bind itself writes on the pod."""
        return {}

    def starts_alone(self, entry: Entry) -> bool:
        """Whether the pod, which is placed or bound, must get through its start before another such pod joins it."""
        return False

    def rollback(self, view: View) -> Iterable[Patch]:
        """Returns the writes that take back what was written for pods that are not placed.

        It is asked after each session. It must judge by the objects alone, since an earlier leader may have written.
        """
        return ()


@runtime_checkable
class HasAllocators(Protocol):
    """A plugin that provides several things has an allocator for each, and need not be one itself."""

    @property
    def allocators(self) -> Sequence[Allocator]: ...


class PreparerAllocator(Allocator):
    """Adapts a `Preparer`. Its patches are sent once, and again only after a conflict."""

    def __init__(self, preparer: Preparer) -> None:
        self._preparer = preparer

    def grant(self, pod: Pod, slot: int, view: View) -> Hashable | None:
        return self._preparer.grant(pod, slot, view)

    def prepare(self, entry: Entry, view: View) -> Iterable[Patch]:
        return self._preparer.prepare(entry, view)

    def unready(self, entry: Entry, view: View) -> Refusal | None:
        return self._preparer.unready(entry, view)


def allocators_of(plugin: object) -> Sequence[Allocator]:
    if isinstance(plugin, Allocator):
        return [plugin]
    own = [PreparerAllocator(plugin)] if isinstance(plugin, Preparer) else []
    return [*plugin.allocators, *own] if isinstance(plugin, HasAllocators) else own
