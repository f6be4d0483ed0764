"""An unused guarantee is kept free, in the cluster and inside each ancestor's capability."""

from collections import Counter

import numpy as np

from muster.framework import Amounts, Branch, Gang, Mask, View
from muster.model.nodes import Node
from muster.model.queues import Queue
from muster.model.refusals import Blame, Change, Reason, Refusal, RefusalKind
from muster.model.resources import format_quantity
from muster.model.rules import NodeAccess
from muster.quota.access import PLAIN, access_of, accessible_nodes
from muster.quota.headroom import headroom

_NAMED = 3


def beyond_guarantees(
    top: Branch, gang: Gang, resource: str, asked: int, view: View, in_cluster: bool = False
) -> Refusal | None:
    """Refuses a gang that would take room which other queues' unused guarantees need.

    While an eviction is freeing room, the guarantees must also hold once that is done. Otherwise the gang that the room
    is freed for could not start. That gang itself waits only for pods that are leaving. If the guarantees have come to
    need its room for another cause, it is treated as if it had started by then. Otherwise its victims went for nothing.
    """

    def refusal(later: bool) -> Refusal | None:
        kept = _Kept(top, gang.queue, resource, asked, view, later)
        if in_cluster:
            return kept.in_cluster(_nodes_of(gang, view))
        return kept.refusal(headroom(top, resource, view, later=later), f"the capability of queue {top.name}")

    if gang.hold and asked <= view.freed_for(gang)[resource]:
        return None if refusal(later=True) else refusal(later=False)
    everyone = view.account(view.queues.root.name)
    is_being_freed = everyone.held[resource] and everyone.leaving[resource]
    return refusal(later=False) or (refusal(later=True) if is_being_freed else None)


def _nodes_of(gang: Gang, view: View) -> Mask:
    access = view.memo((access_of, gang.key, gang.revision), lambda: access_of(gang))
    return accessible_nodes(access or PLAIN, view.nodes)


class _Kept:
    """The unused guarantees below one queue, before and after a gang takes what it asks for."""

    def __init__(self, top: Branch, queue: str, resource: str, asked: int, view: View, later: bool) -> None:
        self._top, self._resource, self._asked, self._view, self._later = top, resource, asked, view, later
        self._own = set(view.queues[queue].lineage())

    def taken_by(self, branch: Branch) -> int:
        account = self._view.account(branch.name)
        return account.against_share(self._resource) if self._later else account.against_capability(self._resource)

    def in_cluster(self, own_nodes: Mask) -> Refusal | None:
        """Free room counts if the gang could use it, or the work of a queue whose guarantee it would cover."""
        nodes, resource = self._view.nodes, self._resource
        room = np.maximum(nodes.room_later(resource) if self._later else nodes.room(resource), 0)
        own, elsewhere = int(room @ own_nodes), room * (nodes.in_service & ~own_nodes)
        if own >= self._asked + self._top.guaranteed_below[resource]:
            return None
        return self.refusal(own + (self._covered_by(elsewhere) if elsewhere.any() else 0), "the cluster")

    def _covered_by(self, room: Amounts) -> int:
        """How much of the unused guarantees this room covers. A queue that has no pods is taken to run plain ones."""
        unused: Counter[frozenset[NodeAccess]] = Counter()
        for branch in self._guaranteed():
            if amount := self._unused(branch, self._asked) - self._below(branch, self._asked):
                unused[frozenset(self._view.account(branch.name).access) or PLAIN] += amount
        theirs = {access: accessible_nodes(access, self._view.nodes) for access in unused}
        one_by_one = sum(min(amount, int(room @ theirs[access])) for access, amount in unused.items())
        return min(one_by_one, int(room @ np.logical_or.reduce(list(theirs.values())))) if theirs else 0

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
            f"and {place} has {format_quantity(resource, free)} left "
            f"after the {format_quantity(resource, after)} that is kept free as the guarantee of {self._owners()}.",
            cured_by=frozenset({Queue, Node, Change.ROOM, Change.PODS}),
            resource=resource,
            asked=self._asked,
            free=free,
            queue=self._top.name,
            blame=Blame.USERS,
        )

    def _below(self, branch: Branch, added: int) -> int:
        if not branch.guaranteed_below[self._resource]:
            return 0
        guaranteed = (child for child in branch.children if child.guaranteed(self._resource))
        children = self._view.queues.cached((_Kept, branch, self._resource), lambda: list(guaranteed))
        return sum(self._unused(child, added) for child in children)

    def _unused(self, branch: Branch, added: int) -> int:
        added = added if branch in self._own else 0
        used = self.taken_by(branch) + added
        return max(branch.guarantee[self._resource] - used, self._below(branch, added))

    def _guaranteed(self) -> list[Branch]:
        """The queues below the top that have a guarantee of their own."""
        queues, resource, top = self._view.queues, self._resource, self._top
        below = (each for each in queues if each.guarantee[resource] and each is not top and top in each.lineage())
        return queues.cached(("guaranteed", top, resource), lambda: list(below))

    def _owners(self) -> str:
        names = [each.name for each in self._guaranteed() if each not in self._own and self._unused(each, 0)]
        return (
            f"queue {', '.join(names[:_NAMED])}{' and others' if len(names) > _NAMED else ''}"
            if names
            else "its own branch"
        )
