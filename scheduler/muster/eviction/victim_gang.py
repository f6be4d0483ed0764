"""One running gang, as a search for victims sees it: which of its members go together, and what work is lost."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from muster.eviction.planning import is_slow
from muster.framework.scheduler_view import SchedulerView
from muster.model.objects import Time
from muster.model.refusals import Veto
from muster.model.topology import SubGroupKey, subgroup_of
from muster.state.entries import Entry, State
from muster.state.gangs import Gang

_SMALLEST = 1e-9
_TIE_BREAK = 1e-9
"""A part of the lost work that is too small to decide anything but a tie."""


def lost_work(size: Any, age: Any, stopping: Any) -> Any:
    """The size of a pod times its age, and the time that it takes to stop. It takes numbers or vectors of them."""
    # Start times have whole seconds, so a minute is added: of two young pods, the smaller goes.
    return (size + _SMALLEST) * (age + stopping + 60)


class VictimGang:
    """It must be made before any member is taken off the ledger."""

    def __init__(self, gang: Gang, switch: str, view: SchedulerView) -> None:
        self.gang, self._view = gang, view
        self.is_broken = bool(gang.short())
        self.plugin_ranks = [plugin.victim_rank(gang, view) for plugin in view.profile.tiers.victim_orders[switch]]
        self.veto: Veto | None = None
        self.veto_ends: Time | None = None
        self.unprotected = view.unprotected(gang.queue)
        self._unbound = gang.unbound()
        self._tasks: Counter[str] | None = None
        self._subgroups: dict[SubGroupKey | None, list[Entry]] | None = None
        self._work: dict[str, float] = {}
        """Of the members that may be evicted."""
        members = list(gang.placed.values())
        if len(members) > gang.min_member:
            members.sort(key=lambda entry: view.member_order(entry.pod))
        self._early = {entry.pod.uid for entry in members[: gang.min_member]}
        self._slow = {entry.pod.uid for entry in members if is_slow(entry, view)}
        ties = sum(plugin.victim_tie_rank(gang, view) for plugin in view.profile.tiers.victim_tie_breaks[switch])
        for entry in members:
            if self._is_eligible(entry, switch):
                pod, age = entry.pod, max(view.now - (entry.pod.started or view.now), 0)
                self._work[pod.uid] = lost_work(view.size(pod.shape.requests), age, gang.grace(pod)) * (
                    1 + _TIE_BREAK * ties
                )
        # The member that is placed last goes first, so one that is placed before it must never look cheaper.
        self._work_alone, dearest = {}, 0.0
        for entry in reversed(members):
            if entry.pod.uid in self._work:
                self._work_alone[entry.pod.uid] = dearest = max(dearest * (1 + _TIE_BREAK), self._work[entry.pod.uid])

    def changed(self) -> None:
        """Members have been taken off the ledger, or put back."""
        self._tasks = self._subgroups = None

    def going_with(self, entry: Entry, siblings: Sequence[Entry]) -> tuple[tuple[Entry, ...], bool]:
        """What goes if this member does, after those others have, and whether that is all the rest of the gang.

        Nothing goes if any of it is protected.
        """
        if entry.pod.uid not in self._work:
            return (), False
        going = self._with_subgroup(entry, siblings)
        if going and self._is_surplus([*siblings, *going]):
            return going, False
        gone = {each.pod.uid for each in siblings}
        rest = tuple(each for uid, each in self.gang.placed.items() if uid not in gone)
        return (rest if all(each.pod.uid in self._work for each in rest) else ()), True

    def work(self, going: Sequence[Entry], whole: bool) -> float:
        return sum((self._work if whole else self._work_alone)[entry.pod.uid] for entry in going)

    def has_slow(self, going: Sequence[Entry]) -> bool:
        return bool(self._slow) and any(entry.pod.uid in self._slow for entry in going)

    def has_early(self, going: Sequence[Entry]) -> bool:
        return any(entry.pod.uid in self._early for entry in going)

    def _with_subgroup(self, entry: Entry, siblings: Sequence[Entry]) -> tuple[Entry, ...]:
        """A subgroup goes whole. It is empty if that is not allowed, or leaves fewer than `minSubGroups`."""
        policies = self.gang.group.subgroups if self.gang.group else ()
        if not policies or (key := subgroup_of(policies, entry.pod.labels)) is None:
            return (entry,)
        if self._subgroups is None:
            self._subgroups = defaultdict(list)
            for each in self.gang.placed.values():
                self._subgroups[subgroup_of(policies, each.pod.labels)].append(each)
        policy, subgroups = policies[key[0]], self._subgroups
        going = tuple(subgroups[key]) if policy.size > 1 else (entry,)
        gone = Counter(subgroup_of(policies, each.pod.labels) for each in (*siblings, *going))
        left = sum(len(rest) - gone[k] >= policy.size for k, rest in subgroups.items() if k and k[0] == key[0])
        return going if left >= policy.min_groups and all(e.pod.uid in self._work for e in going) else ()

    def _is_surplus(self, going: Sequence[Entry]) -> bool:
        gang = self.gang
        if gang.group and gang.group.evicted_together:
            return False
        if not self._view.profile.tiers.all_or_nothing:
            return True
        if self._tasks is None and gang.group and gang.group.min_task_members:
            self._tasks = gang.task_counts()
        return gang.can_spare([*going, *self._unbound], self._tasks)

    def _is_eligible(self, entry: Entry, switch: str) -> bool:
        if (veto := self._veto(entry, switch)) is None:
            return True
        self.veto = self.veto or veto
        if veto.until is not None:
            self.veto_ends = min(veto.until, self.veto_ends or veto.until)
        return False

    def _veto(self, entry: Entry, switch: str) -> Veto | None:
        if entry.state is State.ASSUMED:
            return Veto("it is being bound", self._view.now + 1)
        if until := self._view.state.eviction_backoff_until.get(entry.pod.uid):
            return Veto("its eviction was refused", until)
        return self._view.veto(entry, switch)
