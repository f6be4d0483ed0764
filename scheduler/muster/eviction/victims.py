"""Which running pods a gang may evict, and in what order."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import cast

from muster.eviction.disruption_budgets import DisruptionBudgets
from muster.eviction.policies.base import EvictionPolicy
from muster.eviction.victim_search import VictimSet
from muster.framework.scheduler_view import SchedulerView
from muster.model.objects import Time
from muster.model.refusals import Veto
from muster.model.topology import SubGroupKey, subgroup_of
from muster.state.entries import Entry, GangKey, State
from muster.state.gangs import Gang

_SMALLEST = 1e-9
_NAMED = 3


class Victims:
    """Pods above a gang's minimum go first. Below it, the whole gang goes. Among equals, the least work is lost."""

    def __init__(self, view: SchedulerView, policy: EvictionPolicy, gangs: Iterable[Gang]) -> None:
        self._view, self._policy = view, policy
        self._budgets = DisruptionBudgets(view)
        self._ranks: dict[GangKey, tuple[float, ...]] = {}
        self._work: dict[str, float] = {}
        self._unbound: dict[GangKey, list[Entry]] = {}
        self._wholes: dict[GangKey, VictimSet | None] = {}
        self._tasks: dict[GangKey, Counter[str]] = {}
        self._subgroups: dict[GangKey, dict[SubGroupKey | None, list[Entry]]] = {}
        self._spared: dict[GangKey, str] = {}
        self.vetoes_end: Time | None = None
        self.candidates: dict[int, list[Entry]] = defaultdict(list)
        costs = {}
        for gang in gangs:
            self._ranks[gang.key], self._unbound[gang.key] = self._rank(gang), gang.unbound()
            for entry in gang.placed.values():
                if self._is_eligible(gang, entry):
                    self._work[entry.pod.uid] = self._work_done(entry)
            for entry in gang.placed.values():
                if entry.pod.uid in self._work and (unit := self._unit(gang, entry, ())):
                    costs[entry.pod.uid] = unit.cost
                    self.candidates[cast(int, view.nodes.slot(entry.node))].append(entry)
        for entries in self.candidates.values():
            entries.sort(key=lambda entry: costs[entry.pod.uid])

    def unit(self, entry: Entry, besides: Sequence[Entry]) -> VictimSet | None:
        gang = self._view.ledger.gangs[cast(GangKey, entry.gang)]
        unit = self._unit(gang, entry, [each for each in besides if each.gang == entry.gang])
        if unit is None:
            return None
        why = self._budgets.objection([*besides, *unit.entries])
        if why or (why := self._policy.objection(gang, unit.entries, besides)):
            self._spared.setdefault(gang.key, why)
            return None
        return unit

    def count(self, unit: VictimSet, sign: int) -> None:
        self._budgets.spend(unit.entries, sign)
        key = cast(GangKey, unit.entries[0].gang)
        self._wholes.pop(key, None)
        self._tasks.pop(key, None)
        self._subgroups.pop(key, None)

    def spared(self, namespace: str) -> str:
        """What was spared, and why, as someone in that namespace may be told."""
        gangs = self._view.ledger.gangs
        told = list(dict.fromkeys(f"{gangs[key].name_for(namespace)} ({why})" for key, why in self._spared.items()))
        more = ", and others" if len(told) > _NAMED else ""
        return f"Eviction spared {', '.join(told[:_NAMED])}{more}." if told else ""

    def _unit(self, gang: Gang, entry: Entry, siblings: Sequence[Entry]) -> VictimSet | None:
        going = self._with_subgroup(gang, entry, siblings)
        if going and self._is_surplus(gang, [*siblings, *going]):
            return VictimSet((self._with_kind(gang, whole=False), sum(self._work[e.pod.uid] for e in going)), going)
        if siblings:
            return self._whole(gang, {each.pod.uid for each in siblings})
        if gang.key not in self._wholes:
            self._wholes[gang.key] = self._whole(gang, set())
        return self._wholes[gang.key]

    def _whole(self, gang: Gang, gone: set[str]) -> VictimSet | None:
        entries = tuple(entry for uid, entry in gang.placed.items() if uid not in gone)
        if not all(entry.pod.uid in self._work for entry in entries):
            return None
        return VictimSet(
            (self._with_kind(gang, whole=True), sum(self._work[e.pod.uid] for e in entries)), entries, whole=True
        )

    def _with_subgroup(self, gang: Gang, entry: Entry, siblings: Sequence[Entry]) -> tuple[Entry, ...]:
        """A subgroup goes whole. It is empty if that is not allowed, or leaves fewer than `minSubGroups`."""
        policies = gang.group.subgroups if gang.group else ()
        if not policies or (key := subgroup_of(policies, entry.pod.labels)) is None:
            return (entry,)
        if gang.key not in self._subgroups:
            self._subgroups[gang.key] = defaultdict(list)
            for each in gang.placed.values():
                self._subgroups[gang.key][subgroup_of(policies, each.pod.labels)].append(each)
        policy, subgroups = policies[key[0]], self._subgroups[gang.key]
        going = tuple(subgroups[key]) if policy.size > 1 else (entry,)
        gone = Counter(subgroup_of(policies, each.pod.labels) for each in (*siblings, *going))
        left = sum(len(rest) - gone[k] >= policy.size for k, rest in subgroups.items() if k and k[0] == key[0])
        return going if left >= policy.min_groups and all(e.pod.uid in self._work for e in going) else ()

    def _is_surplus(self, gang: Gang, going: Sequence[Entry]) -> bool:
        if not self._view.profile.tiers.all_or_nothing:
            return True
        if gang.key not in self._tasks and gang.group and gang.group.min_task_members:
            self._tasks[gang.key] = gang.task_counts()
        return gang.can_spare([*going, *self._unbound[gang.key]], self._tasks.get(gang.key))

    def _rank(self, gang: Gang) -> tuple[float, ...]:
        """A gang that is already broken is finished before another is touched."""
        orders = self._view.profile.tiers.victim_orders[self._policy.switch]
        return (not gang.short(), gang.priority, *(plugin.victim_rank(gang, self._view) for plugin in orders))

    def _with_kind(self, gang: Gang, whole: bool) -> tuple[float, ...]:
        intact, priority, *by_plugins = self._ranks[gang.key]
        return intact, priority, whole, *by_plugins

    def _work_done(self, entry: Entry) -> float:
        now = self._view.now
        age = max(now - (entry.pod.started or now), 0)
        # Start times have whole seconds, so a minute is added: of two young pods, the smaller goes.
        return max(self._view.size(entry.pod.shape.requests), _SMALLEST) * (age + 60)

    def _is_eligible(self, gang: Gang, entry: Entry) -> bool:
        if (veto := self._veto(entry)) is None:
            return True
        self._spared.setdefault(gang.key, veto.why)
        if veto.until is not None:
            self.vetoes_end = min(veto.until, self.vetoes_end or veto.until)
        return False

    def _veto(self, entry: Entry) -> Veto | None:
        if entry.state is State.ASSUMED:
            return Veto("it is being bound", self._view.now + 1)
        if until := self._view.state.eviction_backoff_until.get(entry.pod.uid):
            return Veto("its eviction was refused", until)
        return self._view.veto(entry, self._policy.switch)


class NoVictims:
    """For a plan that counts only on pods that are leaving already."""

    def __init__(self) -> None:
        self.candidates: dict[int, list[Entry]] = {}

    def unit(self, entry: Entry, besides: Sequence[Entry]) -> VictimSet | None:
        return None

    def count(self, unit: VictimSet, sign: int) -> None:
        """Nothing is ever taken."""
