"""A gang's `subGroupPolicy`: which members form each subgroup, and which must start together."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from muster.framework import Gang
from muster.model.groups import SubGroupPolicy
from muster.model.pods import Pod, PodPhase
from muster.model.refusals import Reason, Refusal
from muster.model.topology import SubGroupKey, subgroup_of


@dataclass(eq=False)
class SubGroup:
    policy: SubGroupPolicy
    values: tuple[str, ...]
    waiting: list[Pod] = field(default_factory=list)
    nodes: list[str] = field(default_factory=list)
    """The node of each member that has one."""
    succeeded: int = 0

    @property
    def name(self) -> str:
        return "/".join(filter(None, (self.policy.name, *self.values))) or "without a name"

    @property
    def short(self) -> int:
        return max(self.policy.size - len(self.nodes) - self.succeeded, 0)

    @property
    def can_start(self) -> bool:
        return self.short <= len(self.waiting)

    @property
    def core(self) -> list[Pod]:
        """The waiting members that would bring the subgroup up to its size."""
        return self.waiting[: self.short]


class SubGroups:
    def __init__(self, gang: Gang, policies: Sequence[SubGroupPolicy], waiting: Iterable[Pod]) -> None:
        self.policies = policies
        self.all: dict[SubGroupKey, SubGroup] = {}
        self.of: dict[str, SubGroup] = {}
        """The subgroup of each waiting member that is in one, by the pod's uid."""
        for entry in gang.placed.values():
            if subgroup := self._find(entry.pod):
                subgroup.nodes.append(entry.node)
        for entry in gang.ended.values():
            if entry.pod.phase is PodPhase.SUCCEEDED and (subgroup := self._find(entry.pod)):
                subgroup.succeeded += 1
        for pod in waiting:
            if subgroup := self._find(pod):
                subgroup.waiting.append(pod)
                self.of[pod.uid] = subgroup

    def _find(self, pod: Pod) -> SubGroup | None:
        key = subgroup_of(self.policies, pod.labels)
        if key and key not in self.all:
            self.all[key] = SubGroup(self.policies[key[0]], key[1])
        return self.all[key] if key else None


class Selection:
    """Selects members to place together. It takes whole subgroups, and prefers those that are partly placed."""

    def __init__(self, gang: Gang, policies: Sequence[SubGroupPolicy], others: Sequence[Pod]) -> None:
        self._gang = gang
        self._others = [pod for pod in others if pod.uid in gang.waiting]
        self._subgroups = SubGroups(gang, policies, self._others)
        self._taken: dict[str, Pod] = {}
        self._whole: set[SubGroup] = set()
        self._tasks: Counter[str] = Counter()

    def around(self, pod: Pod) -> list[Pod] | Refusal:
        """Selects a member above the gang's minimum, along with the members that must start with it."""
        if (subgroup := self._subgroups.of.get(pod.uid)) and not subgroup.can_start:
            return _incomplete(subgroup)
        self._take(pod)
        return self._take_least_subgroups() or list(self._taken.values())

    def minimum(self) -> list[Pod] | Refusal:
        """Selects the members that meet `minSubGroups`, each task's minimum and the gang's minimum."""
        if refusal := self._take_least_subgroups():
            return refusal
        of, tasks, short = self._subgroups.of, self._gang.short_tasks(), self._gang.short()
        startable = [pod for pod in self._others if pod.uid not in of or of[pod.uid].can_start]
        startable.sort(key=lambda pod: not (pod.uid in of and of[pod.uid].nodes))
        for pod in startable:
            if self._tasks[pod.task] < tasks.get(pod.task, 0):
                self._take(pod)
        for pod in startable:
            if len(self._taken) < short:
                self._take(pod)
        if len(self._taken) < short or any(self._tasks[task] < least for task, least in tasks.items()):
            return _incomplete(next(each for each in of.values() if not each.can_start))
        return list(self._taken.values())

    def _take_least_subgroups(self) -> Refusal | None:
        for policy in self._subgroups.policies:
            ready = [each for each in self._subgroups.all.values() if each.policy is policy and each.can_start]
            if len(ready) < policy.min_groups:
                return _too_few(
                    f"{len(ready)} of {policy.min_groups} subgroups of the policy {policy.name} have "
                    f"their {policy.size} pods. None starts until all of them can."
                )
            ready.sort(key=lambda each: (each not in self._whole, each.short))
            for subgroup in ready[: policy.min_groups]:
                self._complete(subgroup)
        return None

    def _take(self, pod: Pod) -> None:
        self._add([pod])
        if subgroup := self._subgroups.of.get(pod.uid):
            self._complete(subgroup)

    def _complete(self, subgroup: SubGroup) -> None:
        if subgroup not in self._whole:
            self._whole.add(subgroup)
            self._add(subgroup.core)

    def _add(self, pods: Sequence[Pod]) -> None:
        for pod in pods:
            self._tasks[pod.task] += pod.uid not in self._taken
            self._taken[pod.uid] = pod


def _incomplete(subgroup: SubGroup) -> Refusal:
    size = subgroup.policy.size
    exist = size - subgroup.short + len(subgroup.waiting)
    return _too_few(f"{exist} of {size} pods of the subgroup {subgroup.name} exist. It starts whole or not at all.")


def _too_few(text: str) -> Refusal:
    return Refusal(rule="members", reason=Reason.GANG, text=text)
