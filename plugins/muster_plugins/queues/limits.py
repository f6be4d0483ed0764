"""What `proportion` and `capacity` have in common: capabilities and others' guarantees are never crossed."""

from collections.abc import Callable

from muster.framework import Branch, Gang, Plugin, Rank, View
from muster.model.queues import Queue
from muster.model.refusals import Blame, Change, Reason, Refusal, RefusalKind
from muster.model.resources import Resources, format_quantity
from muster_plugins.queues.guarantees import beyond_guarantees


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
            return account.against_capability(resource) + account.owes(resource) - _preemptable(gang, resource, view)

        return _beyond_capability(gang, gang.min_resources, taken, view, admitting=True)

    def limit(self, gang: Gang, asked: Resources, view: View) -> Refusal | None:
        return _beyond_capability(
            gang, asked, lambda branch, name: view.account(branch.name).against_capability(name), view, admitting=False
        )

    def keep(self, gang: Gang, asked: Resources, view: View) -> Refusal | None:
        for resource in filter(view.queues.guaranteed_resources.__contains__, asked):
            if refusal := beyond_guarantees(view.queues.root, gang, resource, asked[resource], view, in_cluster=True):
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
            guards = not admitting and branch.guaranteed_below[resource]
            if guards and (refusal := beyond_guarantees(branch, gang, resource, asked[resource], view)):
                return refusal
    return None


def _capability_refusal(branch: Branch, resource: str, asked: int, free: int, admitting: bool) -> Refusal:
    limit = branch.queue.capability[resource]
    text = f"Queue {branch.name} has a capability of {format_quantity(resource, limit)} {resource}. "
    text += f"This asks for {format_quantity(resource, asked)}"
    hopeless = asked > limit
    return Refusal(
        rule=RefusalKind.CAPABILITY,
        reason=Reason.QUEUE,
        text=f"{text}, which is more than all of it."
        if hopeless
        else f"{text}, and {format_quantity(resource, free)} is left.",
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
