"""Which pods a gang may evict, and what each of them costs."""

from collections.abc import Collection, Sequence
from enum import IntEnum
from functools import cached_property
from itertools import islice
from math import inf
from typing import cast

import numpy as np

from muster.eviction.candidates import Candidates
from muster.eviction.disruption_budgets import DisruptionBudgets
from muster.eviction.planning import SLOW_TO_STOP, is_slow, is_stuck, stops_at
from muster.eviction.policies.base import EvictionPolicy
from muster.eviction.victim_gang import VictimGang, lost_work
from muster.eviction.victim_search import VictimSet
from muster.framework.points import Cost
from muster.framework.scheduler_view import SchedulerView
from muster.model.objects import Time
from muster.model.refusals import Refusal
from muster.state.entries import ASSUMED, BOUND, LEAVING, Entry, GangKey
from muster.state.gangs import Gang
from muster.state.nodes import Mask

_NAMED = 3
_LOOKAHEAD = 8
_NEVER: Cost = (inf,), inf


class Loss(IntEnum):
    """The first part of every cost, from the cheapest. Then come the queue's priority, the gang's, and lost work."""

    LEAVING = 0
    RESERVATION = 1
    REST_OF_BROKEN_GANG = 2
    ABOVE_MINIMUM = 3
    EARLY_MEMBER = 4
    """Its gang can spare it, but would place it among the first, as it does a driver or rank 0."""
    WHOLE_GANG = 5
    AGAINST_BUDGET = 6
    """A disruption budget refuses, and is only a preference because the pod is beyond its queue's share."""
    LAST_RESORT = 7
    """Its policy allows it only if the others do not suffice."""
    LEAVING_SLOWLY = 8
    SLOW_TO_STOP = 9


class Victims:
    """The pods that any of the policies allows, those that are leaving, and the reservations that must yield."""

    def __init__(self, view: SchedulerView, policies: Sequence[EvictionPolicy], yielding: Collection[Gang]) -> None:
        self._view, self._policies, self._table = view, policies, view.ledger.pods
        self._gangs: dict[GangKey, VictimGang] = {}
        self._spared: dict[GangKey, str] = {}
        self._taken = dict.fromkeys(policies, 0)
        leaving = (entry for entry in view.ledger.leaving.values() if not is_stuck(entry, view))
        self._free = self._table.in_gangs(yielding) & (self._table["state"] < ASSUMED)
        self._free[self._table.rows_of(leaving)] = True
        # The estimates know nothing of a plugin's own order of victims, so with one every node is visited.
        self.lookahead = inf if any(view.profile.tiers.victim_orders.values()) else _LOOKAHEAD

    def candidates(self) -> Candidates:
        table, now = self._table, self._view.now
        rows = np.flatnonzero(self._free | self._likely())
        state, surplus, gangs = table["state"][rows], table.of_gang("surplus", rows), table["gang"][rows]
        stopping = np.where(np.isnan(table["due"][rows]), table["grace"][rows], table["due"][rows] - now)
        stopping = np.minimum(stopping, table.of_gang("max_grace", rows))
        running, slow = (state >= ASSUMED) & (state <= BOUND), stopping > SLOW_TO_STOP
        loss = np.select(
            [state < ASSUMED, slow & running, slow, ~running, table.of_gang("broken", rows), surplus],
            [
                Loss.RESERVATION,
                Loss.SLOW_TO_STOP,
                Loss.LEAVING_SLOWLY,
                Loss.LEAVING,
                Loss.REST_OF_BROKEN_GANG,
                Loss.ABOVE_MINIMUM,
            ],
            Loss.WHOLE_GANG,
        )
        queues = np.array([self._queue_ranks.get(name, -1) for name in table.queues])[table.of_gang("queue", rows)]
        ranks = loss * 2.0**46 + running * (queues * 2.0**33 + table.of_gang("priority", rows))
        work = lost_work(table.sizes(rows), np.fmax(now - table["started"][rows], 0), stopping) * running
        return Candidates(self._view, rows, ranks, np.where(surplus | ~running, work, np.bincount(gangs, work)[gangs]))

    def cost(self, entry: Entry) -> Cost:
        unit = self._unit(entry, ())
        return unit.cost if unit else _NEVER

    def unit(self, entry: Entry, besides: Sequence[Entry]) -> VictimSet | None:
        unit = self._unit(entry, besides)
        if unit is None or not _is_running(entry):
            return unit
        victim, others = self._gang_of(entry), [each for each in besides if _is_running(each)]
        policy = self.policy_for(victim.gang)
        if not policy.allows(victim.gang, [*others, *unit.entries], unit.whole):
            return None
        if why := self._budgets.objection([*others, *unit.entries]) or policy.objection(
            victim.gang, unit.entries, others
        ):
            self._spared.setdefault(victim.gang.key, why)
            return None
        (loss, *rest), work = unit.cost
        if loss < Loss.AGAINST_BUDGET and victim.unprotected and self._budgets.violation([*others, *unit.entries]):
            loss, rest = Loss.AGAINST_BUDGET, [loss, *rest]
        if loss < Loss.LAST_RESORT and policy.is_last_resort(victim.gang, others):
            return unit._replace(cost=((Loss.LAST_RESORT, loss, *rest), work))
        return unit._replace(cost=((loss, *rest), work))

    def count(self, unit: VictimSet, sign: int) -> None:
        if _is_running(unit.entries[0]):
            victim = self._gang_of(unit.entries[0])
            victim.changed()
            self._budgets.spend(unit.entries, sign)
            self._taken[self.policy_for(victim.gang)] += sign

    def refusal(self) -> Refusal | None:
        return next(filter(None, (policy.refusal() for policy, taken in self._taken.items() if taken)), None)

    def policy_for(self, victim: Gang) -> EvictionPolicy:
        return next(policy for policy in self._policies if policy.covers(victim))

    def spared(self, namespace: str) -> str:
        """What was spared, and why, as someone in that namespace may be told."""
        table, running = self._table, self._any([policy.candidates for policy in self._policies])
        for row in islice(np.flatnonzero(running & ~self._likely()).tolist(), 4 * _NAMED):
            self.unit(table.entry(row), ())  # The search never visited it, so it has not been asked why.
        spared = {key: each.veto.why for key, each in self._gangs.items() if each.veto} | self._spared
        gangs = self._view.ledger.gangs
        told = list(dict.fromkeys(f"{gangs[key].name_for(namespace)} ({why})" for key, why in spared.items()))
        more = ", and others" if len(told) > _NAMED else ""
        return f"Eviction spared {', '.join(told[:_NAMED])}{more}." if told else ""

    @property
    def vetoes_end(self) -> Time | None:
        """When the first of the protections that the search met will end."""
        ends = [each.veto_ends for each in self._gangs.values()] + [policy.objection_ends for policy in self._policies]
        spared_until = self._table.of_gang("spared_until")[self._any([policy.candidates for policy in self._policies])]
        ends.append(float(spared_until.min(initial=inf, where=spared_until > self._view.now)))
        return min((end for end in ends if end and end < inf), default=None)

    def _likely(self) -> Mask:
        return self._any([policy.likely() for policy in self._policies]) & ~self._protected

    @cached_property
    def _protected(self) -> Mask:
        """The candidates that a mark, or their queue's minimum run time, protects."""
        table, queues = self._table, list(self._table.queues)
        marked: Mask = (table["marked"] | table.of_gang("marked")) & self._any([p.candidates for p in self._policies])
        for code in np.unique(table.of_gang("queue", np.flatnonzero(marked))).tolist():
            marked[table.rows_of(self._view.unprotected(queues[code]).values())] = False
        return marked | (table.of_gang("spared_until") > self._view.now)

    def _any(self, masks: Sequence[Mask]) -> Mask:
        return np.logical_or.reduce([np.zeros_like(self._free), *masks])  # type: ignore[no-any-return]

    def _unit(self, entry: Entry, besides: Sequence[Entry]) -> VictimSet | None:
        view = self._view
        if entry.holds_room:
            return VictimSet(((Loss.RESERVATION,), 0.0), (entry,))
        if entry.state is LEAVING:
            loss = (Loss.LEAVING_SLOWLY, stops_at(entry, view)) if is_slow(entry, view) else (Loss.LEAVING,)
            return VictimSet((loss, 0.0), (entry,))
        victim = self._gang_of(entry)
        going, whole = victim.going_with(
            entry, [each for each in besides if each.gang == entry.gang and _is_running(each)]
        )
        if not going:
            return None
        rank = self._queue_ranks.get(victim.gang.queue, -1), victim.gang.priority, *victim.plugin_ranks
        return VictimSet(((_loss(victim, going, whole), *rank), victim.work(going, whole)), going, whole)

    def _gang_of(self, entry: Entry) -> VictimGang:
        if (key := cast(GangKey, entry.gang)) not in self._gangs:
            gang = self._view.ledger.gangs[key]
            self._gangs[key] = VictimGang(gang, self.policy_for(gang).switch, self._view)
        return self._gangs[key]

    @cached_property
    def _budgets(self) -> DisruptionBudgets:
        return DisruptionBudgets(self._view)

    @cached_property
    def _queue_ranks(self) -> dict[str, int]:
        """Numbers the queues from the lowest priority. In a tree, that of the outermost queue counts first."""
        tree = self._view.queues

        def compute() -> dict[str, int]:
            paths = {each.name: tuple(above.queue.priority for above in each.lineage())[-2::-1] for each in tree}
            depth = max(map(len, paths.values()))
            paths = {name: (*path, *[0] * (depth - len(path))) for name, path in paths.items()}
            numbers = {path: number for number, path in enumerate(sorted(set(paths.values())))}
            return {name: numbers[path] for name, path in paths.items()}

        return self._view.nodes.cached((Victims, tree), compute)


def _is_running(entry: Entry) -> bool:
    return ASSUMED <= entry.state <= BOUND


def _loss(victim: VictimGang, going: Sequence[Entry], whole: bool) -> Loss:
    if victim.has_slow(going):
        return Loss.SLOW_TO_STOP
    if victim.is_broken:
        return Loss.REST_OF_BROKEN_GANG
    if whole:
        return Loss.WHOLE_GANG
    return Loss.EARLY_MEMBER if victim.has_early(going) else Loss.ABOVE_MINIMUM
