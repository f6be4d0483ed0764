"""Which work may borrow reserved room, because the holder starts no later for it."""

from collections.abc import Sequence
from math import inf

import numpy as np

from muster.eviction.planning import SLOW_TO_STOP
from muster.framework.profile import PREEMPTABLE
from muster.framework.protection import has_budget
from muster.framework.scheduler_view import SchedulerView
from muster.model.objects import Time
from muster.model.pods import Pod
from muster.model.resources import Tally
from muster.model.rules import Rules
from muster.reservation.lifetimes import outlook
from muster.state.entries import ASSUMED, Entry, State
from muster.state.gangs import Gang
from muster.state.nodes import LARGEST, Amounts, Slots


def may_borrow(gang: Gang, members: Sequence[Pod], holder: Gang, view: SchedulerView) -> bool:
    """Whether they will be gone by the holder's start or leave it enough, and can be evicted if they overrun."""
    start, length = holder.hold.start if holder.hold else None, gang.run_length(members)
    if start is None or length == inf:
        return False
    if view.now + length > start and not _leaves_enough(members, holder, start, view):
        return False
    return all(_can_be_evicted(pod, gang, view) for pod in members) and not _waits_for_a_borrower_to_stop(holder, view)


class Surplus:
    """What will be left on some nodes at a time, once the pods that end by then have gone and every hold is served."""

    def __init__(self, slots: Slots, at: Time, view: SchedulerView) -> None:
        self._slots, self._nodes, self._table = slots, view.nodes, view.ledger.pods
        chosen, table = np.zeros(view.nodes.width, np.bool_), self._table
        chosen[slots] = True
        rows = np.flatnonzero(chosen[table["slot"]] & table["live"] & (table["state"] >= ASSUMED))
        self._ending = rows[outlook(rows, view).ends <= at]

    def of(self, resource: str) -> Amounts:
        slots, amounts = self._table["slot"][self._ending], self._table.amounts(resource)[self._ending]
        freed = np.bincount(slots, amounts, self._nodes.width).astype(np.int64)
        return (self._nodes.spare(resource) + freed)[self._slots]


def _leaves_enough(members: Sequence[Pod], holder: Gang, start: Time, view: SchedulerView) -> bool:
    """Whether the holder keeps enough on each of its nodes, even if all the members go there."""
    nodes = view.nodes
    if view.profile.tiers.precedence:
        return False  # Small work passes the holder anyway then, and long work too would starve the large gangs.
    if holder.hold is None or holder.hold.by_rule or any(pod.shape.claims or pod.shape.vgpu for pod in members):
        return False
    if any(
        _has_rules_on_pods(shape.rules) for shape in (*view.holds.room_of(holder).shapes, *(p.shape for p in members))
    ):
        return False
    has_room = np.zeros(nodes.width, np.bool_)
    for requests in {pod.shape.requests for pod in members}:
        has_room |= np.logical_and.reduce([nodes.free(name) >= min(n, LARGEST) for name, n in requests.items()])
    slots = np.flatnonzero(has_room & nodes.named(holder.held_nodes()))
    surplus, asked = Surplus(slots, start, view), Tally.of(pod.shape.requests for pod in members)
    return bool(len(slots)) and all(surplus.of(name).min() >= min(n, LARGEST) for name, n in asked.items())


def _has_rules_on_pods(rules: Rules) -> bool:
    """Counting room says nothing of whether such a pod could share a node with another."""
    return bool(rules.ports or rules.disks or rules.anti_affinity or rules.spread)


def _waits_for_a_borrower_to_stop(holder: Gang, view: SchedulerView) -> bool:
    """If a borrower's grace period were lent too, each borrower that overran would make time for the next."""
    leaving = view.ledger.leaving.values()
    nodes = view.memo((may_borrow, len(leaving)), lambda: {entry.node for entry in leaving if entry.pod.borrows})
    return bool(nodes) and not nodes.isdisjoint(holder.held_nodes())


def _can_be_evicted(pod: Pod, gang: Gang, view: SchedulerView) -> bool:
    limit, entry = gang.run_limit(pod), Entry(pod, State.BOUND, gang=gang.key)
    if gang.grace(pod) > SLOW_TO_STOP:
        return False
    if limit == gang.policy.max_run_time and view.settings.evict:
        return True  # Nothing protects it from its queue's time limit.
    if max(pod.cooldown, gang.policy.min_run_time) > (limit or 0) or has_budget(pod, view):
        return False
    # With evictions turned off, only the kubelet can stop it, at its deadline.
    return view.veto(entry, PREEMPTABLE) is None and (view.settings.evict or pod.run_limit == limit)
