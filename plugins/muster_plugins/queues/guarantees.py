"""An unused guarantee is kept free, in the cluster and inside each ancestor's capability."""

from muster.framework import Branch, Gang, View
from muster.model.nodes import Node
from muster.model.queues import Queue
from muster.model.refusals import Blame, Change, Reason, Refusal, RefusalKind
from muster.model.resources import format_quantity
from muster.quota.headroom import headroom

_NAMED = 3


def beyond_guarantees(
    top: Branch, gang: Gang, resource: str, asked: int, view: View, in_cluster: bool = False
) -> Refusal | None:
    """Refuses a gang that would take room which other queues' unused guarantees need.

    While an eviction is freeing room, the guarantees must also hold once that is done. Otherwise the gang that the room
    is freed for could not start.
    """
    everyone = view.account(view.queues.root.name)
    for later in (False, True) if everyone.held[resource] and everyone.leaving[resource] else (False,):
        kept = _Kept(top, gang.queue, resource, asked, view, later)
        if in_cluster:
            refusal = kept.refusal(view.nodes.total_room(resource, later), "the cluster")
        else:
            refusal = kept.refusal(headroom(top, resource, view, later=later), f"the capability of queue {top.name}")
        if refusal:
            return refusal
    return None


class _Kept:
    """The unused guarantees below one queue, before and after a gang takes what it asks for."""

    def __init__(self, top: Branch, queue: str, resource: str, asked: int, view: View, later: bool) -> None:
        self._top, self._resource, self._asked, self._view, self._later = top, resource, asked, view, later
        self._own = set(view.queues[queue].lineage())

    def taken_by(self, branch: Branch) -> int:
        account = self._view.account(branch.name)
        return account.against_share(self._resource) if self._later else account.against_capability(self._resource)

    def refusal(self, room: int, place: str) -> Refusal | None:
        before, after = self._below(self._top, 0), self._below(self._top, self._asked)
        free = before - after + max(room - before, 0)  # A queue's own guarantee is always open to it.
        if self._asked <= free or not after:
            return None
        resource = self._resource
        return Refusal(
            rule=RefusalKind.GUARANTEE,
            reason=Reason.QUEUE,
            text=f"It asks for {format_quantity(resource, self._asked)} {resource}, "
            f"and {place} has {format_quantity(resource, free)} "
            f"beside the {format_quantity(resource, after)} that is kept free as the guarantee of {self._owners()}.",
            cured_by=frozenset({Queue, Node, Change.ROOM, Change.PODS}),
            resource=resource,
            asked=self._asked,
            free=free,
            queue=self._top.name,
            blame=Blame.USERS,
        )

    def _below(self, branch: Branch, added: int) -> int:
        return sum(self._unused(child, added) for child in branch.children if child.guaranteed(self._resource))

    def _unused(self, branch: Branch, added: int) -> int:
        added = added if branch in self._own else 0
        used = self.taken_by(branch) + added
        return max(branch.guarantee[self._resource] - used, self._below(branch, added))

    def _owners(self) -> str:
        below = (each for each in self._view.queues if each.guarantee[self._resource] and self._top in each.lineage())
        names = [each.name for each in below if each not in self._own and self._unused(each, 0)]
        return (
            f"queue {', '.join(names[:_NAMED])}{' and others' if len(names) > _NAMED else ''}"
            if names
            else "its own branch"
        )
