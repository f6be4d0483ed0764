"""What `proportion` and `capacity` have in common: capabilities and others' guarantees are never crossed."""

from collections.abc import Callable

from muster.framework import Branch, Gang, Plugin, Rank, View
from muster.model.nodes import Node
from muster.model.queues import Queue
from muster.model.refusals import CAPABILITY, GUARANTEE, Blame, Change, Reason, Refusal
from muster.model.resources import Resources, spell

_NAMED = 3


class QueueLimits(Plugin):
    def queue_rank(self, queue: str, view: View) -> Rank:
        """Two queues are told apart by their branches below the ancestor that they share."""
        path = list(view.queues[queue].lineage())[-2::-1]
        levels = (
            (-each.queue.priority, view.fullness(each.name), view.size(view.account(each.name).used)) for each in path
        )
        return tuple(number for level in levels for number in level)

    def admit(self, gang: Gang, view: View) -> Refusal | None:
        def taken(branch: Branch, resource: str) -> int:
            account = view.account(branch.name)
            return account.charged(resource) + account.owes(resource) - _preemptable(gang, resource, view)

        return _beyond_capability(gang, gang.min_resources, taken, view, admitting=True)

    def limit(self, gang: Gang, asked: Resources, view: View) -> Refusal | None:
        return _beyond_capability(
            gang, asked, lambda branch, name: view.account(branch.name).charged(name), view, admitting=False
        )

    def keep(self, gang: Gang, asked: Resources, view: View) -> Refusal | None:
        for resource in filter(view.queues.promised.__contains__, asked):
            kept = _Kept(view.queues.root, gang.queue, resource, asked[resource], view)
            if refusal := kept.refusal(view.nodes.total_room(resource), "the cluster"):
                return refusal
        return None


def _beyond_capability(
    gang: Gang, asked: Resources, taken: Callable[[Branch, str], int], view: View, admitting: bool
) -> Refusal | None:
    for branch in view.queues.limited(gang.queue):
        for resource, limit in branch.queue.capability.items():
            if not asked[resource]:
                continue
            free = max(limit - taken(branch, resource), 0)
            if asked[resource] > free:
                return _capability_refusal(branch, resource, asked[resource], free, admitting)
            if not admitting and branch.promised_below[resource]:
                kept = _Kept(branch, gang.queue, resource, asked[resource], view)
                if refusal := kept.refusal(free, f"the capability of queue {branch.name}"):
                    return refusal
    return None


def _capability_refusal(branch: Branch, resource: str, asked: int, free: int, admitting: bool) -> Refusal:
    limit = branch.queue.capability[resource]
    text = f"Queue {branch.name} has a capability of {spell(resource, limit)} {resource}. "
    text += f"This asks for {spell(resource, asked)}"
    hopeless = asked > limit
    return Refusal(
        rule=CAPABILITY,
        reason=Reason.QUEUE,
        text=f"{text}, which is more than all of it." if hopeless else f"{text}, and {spell(resource, free)} is left.",
        cured_by=frozenset({Queue} if hopeless else {Queue, Change.ROOM, Change.DEBTS}),
        resource=resource,
        asked=asked,
        free=free,
        queue=branch.name,
        blame=Blame.NOBODY if hopeless else Blame.USERS | Blame.OWED if admitting else Blame.USERS,
    )


def _preemptable(gang: Gang, resource: str, view: View) -> int:
    """With `preempt` on, work that the group could preempt does not count against it."""
    if "preempt" not in view.profile.actions or not view.may_evict(gang):
        return 0
    amount = 0
    for other in view.account(gang.queue).gangs.values():
        if other.priority < gang.priority:
            pods = (entry.pod for entry in other.placed.values() if view.veto(entry, "preempt") is None)
            amount += other.owed[resource] + sum(pod.shape.requests[resource] for pod in pods)
    return amount


class _Kept:
    """The unused guarantees below one queue, before and after a gang takes what it asks for."""

    def __init__(self, top: Branch, queue: str, resource: str, asked: int, view: View) -> None:
        self._top, self._resource, self._asked, self._view = top, resource, asked, view
        self._own = set(view.queues[queue].lineage())

    def refusal(self, room: int, place: str) -> Refusal | None:
        before, after = self._below(self._top, 0), self._below(self._top, self._asked)
        free = before - after + max(room - before, 0)  # A queue's own guarantee is always open to it.
        if self._asked <= free or not after:
            return None
        resource = self._resource
        return Refusal(
            rule=GUARANTEE,
            reason=Reason.QUEUE,
            text=f"It asks for {spell(resource, self._asked)} {resource}, and {place} has {spell(resource, free)} "
            f"beside the {spell(resource, after)} that is kept free as the guarantee of {self._owners()}.",
            cured_by=frozenset({Queue, Node, Change.ROOM, Change.PODS}),
            resource=resource,
            asked=self._asked,
            free=free,
            queue=self._top.name,
            blame=Blame.USERS,
        )

    def _below(self, branch: Branch, added: int) -> int:
        return sum(self._unused(child, added) for child in branch.children if child.promised(self._resource))

    def _unused(self, branch: Branch, added: int) -> int:
        added = added if branch in self._own else 0
        used = self._view.account(branch.name).charged(self._resource) + added
        return max(branch.guarantee[self._resource] - used, self._below(branch, added))

    def _owners(self) -> str:
        below = (each for each in self._view.queues if each.guarantee[self._resource] and self._top in each.lineage())
        names = [each.name for each in below if each not in self._own and self._unused(each, 0)]
        return (
            f"queue {', '.join(names[:_NAMED])}{' and others' if len(names) > _NAMED else ''}"
            if names
            else "its own branch"
        )
