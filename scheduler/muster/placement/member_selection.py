"""Which members of a gang to place next: its minimum, and after that one at a time."""

from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from muster.framework.equivalence import likeness
from muster.framework.scheduler_view import SchedulerView
from muster.framework.survey import Survey
from muster.model.pods import Pod
from muster.model.refusals import Reason, Refusal
from muster.placement.diagnosis import might_fit_empty_nodes
from muster.quota.eligibility import gang_refusal, member_refusal
from muster.state.entries import Entry
from muster.state.gangs import Gang

_SHAPES_PUT_LAST = 3


class MemberSelector:
    """Chooses the members of one gang that are placed next.

    It lasts for one action, unless an event changes the gang.
    """

    def __init__(self, gang: Gang, view: SchedulerView) -> None:
        self._gang, self._view = gang, view
        self.revision = gang.revision
        self.refusals: list[Refusal] = []
        self._skipped: set[Hashable] = set()
        self._blocked: Refusal | None = None
        self._candidates: deque[Pod] = deque()
        entries = gang.waiting.values()
        for entry in sorted(entries, key=self._rank) if len(entries) > 1 else entries:
            if obstacle := member_refusal(entry.pod):
                self._blocked = self._blocked or obstacle
            else:
                self._candidates.append(entry.pod)
        if len(self._candidates) > 1 and not self.at_minimum and len(self._candidates) > gang.short():
            self._avoid_the_impossible()

    @property
    def at_minimum(self) -> bool:
        return not (self._view.profile.tiers.all_or_nothing and self._gang.short())

    def next(self) -> list[Pod] | Refusal:
        """Members that must be placed together, or why there are none."""
        if obstacle := gang_refusal(self._gang, self._view):
            return obstacle
        candidates = self._candidates
        while True:
            while candidates and not self._is_open(candidates[0]):
                candidates.popleft()
            extra = [candidates[0]] if candidates and self.at_minimum else []
            chosen = self._quorum(extra, candidates)
            if not (extra and isinstance(chosen, Refusal)):
                break
            self.skip(extra, chosen)
        if isinstance(chosen, Refusal):
            return self._blocked if self._blocked and len(self._gang.waiting) >= self._gang.short() else chosen
        return chosen or self._summary()

    def alternatives(self, tried: Sequence[Pod]) -> Iterator[list[Pod]]:
        """Other sets of members that would meet the minimum, if the gang has more members than it needs."""
        if self.at_minimum or len(self._candidates) <= len(tried):
            return
        seen = [{pod.uid for pod in tried}]
        for order in self._other_orders(tried):
            chosen = self._quorum([], order)
            if isinstance(chosen, list) and (uids := {pod.uid for pod in chosen}) not in seen:
                seen.append(uids)
                yield chosen

    def skip(self, members: Sequence[Pod], refusal: Refusal) -> None:
        """Skips a refused member above the minimum, and those like it. Members of another shape may yet fit."""
        self.refusals.append(refusal)
        if self._gang.group and self._gang.group.subgroups:
            self._skipped.update(pod.uid for pod in members)  # Each subgroup has a domain of its own.
            return
        self._skipped.add(likeness(members[0], self._gang, self._view))
        if refusal.resource and len(refusal.causes) <= 1:
            self._skipped.add(members[0].shape)

    def _other_orders(self, tried: Sequence[Pod]) -> Iterator[list[Pod]]:
        """The smallest that have a node come first. Size is a poor guide, so each shape is then put last in turn."""
        view = self._view
        kinds = {pod.uid: likeness(pod, self._gang, view) for pod in self._candidates}
        examples = {kinds[pod.uid]: pod for pod in self._candidates}
        if len(examples) == 1:
            return
        usable = view.nodes.usable
        stuck = {kind: not Survey(pod, self._gang, usable, view).feasible.any() for kind, pod in examples.items()}
        easiest = sorted(self._candidates, key=lambda pod: (stuck[kinds[pod.uid]], view.size(pod.shape.requests)))
        yield easiest
        for shape in islice(dict.fromkeys(pod.shape for pod in (*tried, *easiest)), _SHAPES_PUT_LAST):
            yield sorted(easiest, key=lambda pod: pod.shape == shape)

    def _avoid_the_impossible(self) -> None:
        """Puts the smaller members first if the usual choice would not fit even on empty nodes.

        No wait, eviction or reservation could help that choice, but other members may meet the minimum.
        """
        view, examples = self._view, {pod.shape: pod for pod in self._candidates}
        if len(examples) == 1 or isinstance(first := self._quorum([], self._candidates), Refusal):
            return
        if not might_fit_empty_nodes(first, self._gang, view):
            misfit = {shape: not might_fit_empty_nodes([pod], self._gang, view) for shape, pod in examples.items()}
            easiest = sorted(self._candidates, key=lambda pod: (misfit[pod.shape], view.size(pod.shape.requests)))
            self._candidates = deque(easiest)

    def _is_open(self, pod: Pod) -> bool:
        if pod.uid not in self._gang.waiting:
            return False
        return not self._skipped or self._skipped.isdisjoint(
            (pod.uid, pod.shape, likeness(pod, self._gang, self._view))
        )

    def _summary(self) -> Refusal:
        if not self.refusals:
            return self._blocked or Refusal(rule="members", reason=Reason.GANG, text="No member is waiting.")
        return replace(self.refusals[0], cured_by=frozenset().union(*(each.cured_by for each in self.refusals)))

    def _quorum(self, chosen: list[Pod], others: Sequence[Pod]) -> list[Pod] | Refusal:
        for plugin in self._view.profile.tiers.quorums:
            verdict = plugin.quorum(self._gang, chosen, others, self._view)
            if isinstance(verdict, Refusal):
                return verdict
            chosen = verdict
        return chosen

    def _rank(self, entry: Entry) -> tuple[object, ...]:
        """Those for whom room is held come first."""
        return not entry.holds_room, *self._view.member_order(entry.pod)
