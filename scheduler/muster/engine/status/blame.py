"""Names who uses the resource that a gang lacks. It is done only when a message is written."""

import heapq
from collections import Counter
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from muster.framework.scheduler_view import SchedulerView
from muster.model.pods import Pod
from muster.model.refusals import Blame, Holder, Refusal
from muster.model.resources import PODS
from muster.state.entries import ASSUMED, BOUND, GangKey
from muster.state.gangs import Gang
from muster.state.nodes import Mask

NAMED = 5
FOREIGN = "other schedulers' pods"

User = Gang | Pod | None
"""A gang, a pod that another scheduler has nominated, an idle claim, or None for other schedulers' bound pods."""


def with_holders(refusal: Refusal, gang: Gang, view: SchedulerView, named: int = NAMED) -> Refusal:
    """Gangs of the asker's namespace are named. For the others, their queue is."""
    if (usage := usage_behind(refusal, view)) is None:
        return refusal
    ranked = view.memo((usage, gang.key.namespace, named), lambda: usage.as_told_to(gang.key.namespace, named + 1))
    holders = tuple(holder for holder in ranked if holder.name != gang.key.name)[:named]
    return replace(refusal, holders=holders) if ranked else refusal


def usage_behind(refusal: Refusal, view: SchedulerView) -> "Usage | None":
    """It is the same object for refusals that blame the same users."""
    if not refusal.blame or not refusal.resource:
        return None
    scope = refusal.blame, refusal.resource, refusal.queue, refusal.lacking_on
    return view.memo((Usage, scope, view.ledger.usage_version), lambda: Usage(refusal, view))


def key_of(user: User) -> GangKey | None:
    if isinstance(user, Pod):
        return GangKey(user.namespace, user.name, user.uid)
    return user.key if user else None


class Usage:
    """How much each user has of the resource that a refusal blames them for."""

    def __init__(self, refusal: Refusal, view: SchedulerView) -> None:
        self._gangs, self._table = view.ledger.gangs, view.ledger.pods.current()
        table, amounts = self._table, self._table.amounts(refusal.resource)
        counted = _counted_pods(refusal, view) & (amounts > 0)
        self._by_gang = table.sum_by_gang(amounts * (counted & table.ours))
        """By the rows of the table's gangs."""
        self._others: Counter[User] = Counter()
        foreign = counted & ~table.ours
        # A claim that no pod on a node has is the only user that does not count as a pod.
        is_named = foreign & ((table["state"] == ASSUMED) | (table.amounts(PODS) == 0))
        for row in np.flatnonzero(is_named).tolist():
            self._others[table.entry(row).pod] = amounts.item(row)
        if bound := int(amounts @ (foreign & ~is_named)):
            self._others[None] = bound
        account = view.account(refusal.queue or view.queues.root.name)
        for gang in account.gangs.values() if Blame.OWED in refusal.blame and account.owed else ():
            if owed := gang.owed[refusal.resource]:
                self._others[gang] = owed + self._take_out(gang)

    def largest(self, count: int) -> list[tuple[User, int]]:
        users = [*self._largest_gangs(self._by_gang > 0, count, lambda key: key), *self._others.items()]
        return heapq.nsmallest(count, users, key=lambda each: (-each[1], key_of(each[0]) or ()))

    def as_told_to(self, namespace: str, count: int) -> list[Holder]:
        """The largest users, under the names by which someone in that namespace may know them."""
        table, totals = self._table, Counter[str]()
        is_known = table.gangs["namespace"] == table.namespaces.get(namespace, -1)
        by_queue = np.bincount(table.gangs["queue"], self._by_gang * ~is_known).tolist()
        totals.update({f"queue {name}": int(sum_) for name, sum_ in zip(table.queues, by_queue, strict=False) if sum_})
        known = self._largest_gangs(is_known & (self._by_gang > 0), count, lambda key: key.name)
        for user, amount in (*known, *self._others.items()):
            totals[_name(user, namespace)] += amount
        return [Holder(*each) for each in heapq.nsmallest(count, totals.items(), key=lambda each: (-each[1], each[0]))]

    def _largest_gangs(
        self, among: Mask, count: int, order: Callable[[GangKey], GangKey | str]
    ) -> list[tuple[User, int]]:
        rows, key = np.flatnonzero(among), self._table.gangs.key
        if len(rows) > count:
            least = np.partition(self._by_gang[rows], -count)[-count]
            tied = rows[self._by_gang[rows] == least].tolist()
            first = heapq.nsmallest(count, tied, key=lambda row: order(key(row)))
            rows = np.concatenate((rows[self._by_gang[rows] > least], first))
        return [(self._gangs[key(row)], int(self._by_gang[row])) for row in rows.tolist()]

    def _take_out(self, gang: Gang) -> int:
        if gang.key not in self._table.gangs:
            return 0
        row = self._table.gangs.row(gang.key)
        amount, self._by_gang[row] = int(self._by_gang[row]), 0
        return amount


def _counted_pods(refusal: Refusal, view: SchedulerView) -> Mask:
    table = view.ledger.pods
    counted: Mask = (table["state"] >= ASSUMED) & (Blame.USERS in refusal.blame)
    if not refusal.queue:
        return counted & view.nodes.unpack(refusal.lacking_on)[table["slot"]] if counted.any() else counted
    below = (name for name in table.queues if refusal.queue in view.queues.lineage(name))
    return counted & (table["state"] <= BOUND) & table.in_queues(below)


def _name(user: User, namespace: str) -> str:
    if user is None:
        return FOREIGN
    if isinstance(user, Pod) and user.stands_for_claim:
        return f"claim {user.name}" if user.namespace == namespace else "claims that no running pod has"
    if isinstance(user, Pod):
        return f"{user.scheduler}'s nominated " + (f"pod {user.name}" if user.namespace == namespace else "pods")
    return user.key.name if user.key.namespace == namespace else f"queue {user.queue}"
