"""The one search for pods to move out of a gang's way.

Preempt, reclaim and reservations differ only in whom it may take.
"""

import heapq
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol, cast

import numpy as np

from muster.framework.points import Cost
from muster.framework.scheduler_view import SchedulerView
from muster.framework.survey import Survey
from muster.model.pods import Pod
from muster.model.refusals import Refusal, RefusalKind
from muster.model.resources import Resources, Tally
from muster.placement.fitter import Fitter, Run
from muster.state.entries import Entry
from muster.state.gangs import Gang
from muster.state.nodes import LARGEST, Amounts, Mask


class VictimSet(NamedTuple):
    """Pods that go together or not at all."""

    cost: Cost
    entries: tuple[Entry, ...]
    whole: bool = False
    """It is all that is left of a gang."""


class VictimSource(Protocol):
    """Who may be taken, and at what cost."""

    @property
    def candidates(self) -> Mapping[int, Sequence[Entry]]:
        """By slot, cheapest first."""

    def unit(self, entry: Entry, besides: Sequence[Entry]) -> VictimSet | None:
        """What goes if this entry does, after those others have. None if that is not allowed."""

    def count(self, unit: VictimSet, sign: int) -> None:
        """The unit has been taken off the ledger, or put back."""


class VictimSearch:
    """A placer that takes pods off the ledger until the members fit, and puts back those that need not go."""

    makes_room = True

    def __init__(self, gang: Gang, source: VictimSource, view: SchedulerView) -> None:
        self._gang, self._source, self._ledger, self._nodes = gang, source, view.ledger, view.nodes
        self._fitter = Fitter(gang, view)
        self._evictable: dict[str, Amounts] = {}
        self.taken: list[VictimSet] = []

    def place(self, members: Sequence[Pod], within: Mask) -> Refusal | None:
        refusal = self._fitter.place(members, within)
        if refusal is None or refusal.kind is not RefusalKind.NO_ROOM:
            return refusal
        runs = self._fitter.runs(members, within)
        if any(self.capacity(run[0], within).sum() < len(run) for run in runs):
            return refusal
        start, earlier = self.checkpoint(), len(self.taken)
        if not all(self._clear_cheapest_nodes(run, within) for run in runs):
            self.undo(start)
            if not self._clear_widely(members, within):
                self.undo(start)
                return refusal
        self._restore_needless(members, self.taken[earlier:])
        return None

    def capacity(self, pod: Pod, within: Mask) -> Amounts:
        survey = self._fitter.survey(pod, within)
        return survey.capacity(lambda name: self._nodes.room(name) + self._evictable_room(name), survey.eligible)

    def cost(self) -> Cost:
        return _total(self.taken) if self.taken else self._fitter.cost()

    def prices(self, pod: Pod, within: Mask) -> Mapping[int, Cost]:
        survey, hopeful = self._fitter.survey(pod, within), self.capacity(pod, within) > 0
        offers = ((slot, self._offer(survey, slot)) for slot in self._source.candidates if hopeful[slot])
        return {slot: _total(units) for slot, units in offers if units}

    def checkpoint(self) -> Hashable:
        return self._ledger.checkpoint(), _Snapshot(list(self.taken))

    def undo(self, checkpoint: Hashable) -> None:
        mark, snapshot = cast(tuple[int, _Snapshot], checkpoint)
        self._ledger.undo(mark)
        for unit in self.taken:
            self._source.count(unit, -1)
        self.taken = list(snapshot.taken)
        for unit in self.taken:
            self._source.count(unit, 1)

    def take(self, unit: VictimSet) -> None:
        for entry in unit.entries:
            self._ledger.put(entry.pod.uid, None)
        self._source.count(unit, 1)
        self.taken.append(unit)

    def restore_unneeded(self, units: Sequence[VictimSet], still_fits: Callable[[VictimSet], bool]) -> None:
        """Puts back each of these that the members can do without, the most costly first."""
        broken = {unit.entries[0].gang for unit in self.taken if unit.whole}
        spared = set()
        for unit in sorted(units, key=lambda unit: (unit.whole, unit.cost), reverse=True):
            gang = unit.entries[0].gang
            if gang in broken and not unit.whole:
                continue
            mark = self._ledger.checkpoint()
            self._ledger.put_all(unit.entries)
            if still_fits(unit):
                self._source.count(unit, -1)
                spared.add(id(unit))
                broken.discard(gang)
            else:
                self._ledger.undo(mark)
        self.taken = [unit for unit in self.taken if id(unit) not in spared]

    def by_cost(self, within: Mask) -> Iterator[VictimSet]:
        """Every unit that is allowed, cheapest first. Each is judged when it is reached."""
        entries = [
            entry for slot, listed in self._source.candidates.items() if within[slot] for entry in self._present(listed)
        ]
        costed = [
            (unit.cost, position) for position, entry in enumerate(entries) if (unit := self._source.unit(entry, ()))
        ]
        heapq.heapify(costed)
        while costed:
            cost, position = heapq.heappop(costed)
            if entries[position].pod.uid in self._ledger.entries and (unit := self._source.unit(entries[position], ())):
                if unit.cost > cost:
                    heapq.heappush(costed, (unit.cost, position))
                else:
                    yield unit

    def _clear_cheapest_nodes(self, run: Run, within: Mask) -> bool:
        """Again and again, makes room for one more member on the node where that costs least."""
        survey = self._fitter.survey(run[0], within)
        offers = _Offers(lambda slot: self._offer(survey, slot))
        filled = False
        while survey.most(self._nodes.room, survey.reachable) < len(run):
            if not filled:
                hopeful = self.capacity(run[0], within) > 0
                offers.refresh([slot for slot in self._source.candidates if hopeful[slot]])
                filled = True
            if (units := offers.cheapest()) is None:
                return False
            for unit in units:
                self.take(unit)
            survey = self._fitter.survey(run[0], within)
            slots = {cast(int, self._nodes.slot(entry.node)) for unit in units for entry in unit.entries}
            offers.refresh([slot for slot in sorted(slots) if hopeful[slot]])
        return self._fitter.place(run, within) is None

    def _offer(self, survey: Survey, slot: int) -> list[VictimSet]:
        """The cheapest units whose going lets the node take one more member. Empty if there are none."""
        entries = self._present(self._source.candidates.get(slot, ()))
        if not survey.reachable[slot]:
            return self._gather(entries, slot, None)  # A rule blocks it. The reprieve finds which pod does.
        requests = survey.pod.shape.requests
        room = {name: self._nodes.room_at(slot, name) for name in requests}
        copies = max(min(room[name] // amount for name, amount in requests.items()), 0)
        if copies and any(check.exclusive for check in survey.checks):
            return []
        lacking = Resources({name: amount * (copies + 1) for name, amount in requests.items()}).beyond(room)
        options = [self._gather(entries, slot, lacking)]
        if len(options[0]) > 1:
            enough = (entry for entry in entries if not lacking.beyond(entry.pod.shape.requests))
            options += ([unit] for entry in enough if (unit := self._source.unit(entry, ())))
        return min(filter(None, options), key=_total, default=[])

    def _gather(self, entries: Sequence[Entry], slot: int, lacking: Resources | None) -> list[VictimSet]:
        """Takes units in order until nothing is lacking, or all of them if it is not room that lacks."""
        units: list[VictimSet] = []
        chosen: dict[str, Entry] = {}
        node, left = self._nodes.name(slot), lacking
        for entry in entries:
            if entry.pod.uid in chosen or (left is not None and left.keys().isdisjoint(entry.pod.shape.requests)):
                continue
            if unit := self._source.unit(entry, list(chosen.values())):
                units.append(unit)
                chosen |= {each.pod.uid: each for each in unit.entries}
                if left is not None and not (left := left.beyond(_freed(unit, node))):
                    return units
        return units if lacking is None else []

    def _clear_widely(self, members: Sequence[Pod], within: Mask) -> bool:
        """For rules that reach across nodes: takes twice as many units each time, wherever they are."""
        count, next_try = 0, 1
        for count, unit in enumerate(
            self.by_cost(self._nodes.usable if any(map(self._fitter.particular, members)) else within), 1
        ):
            self.take(unit)
            if count == next_try:
                next_try *= 2
                if self._fitter.place(members, within) is None:
                    return True
        return count > 0 and self._fitter.place(members, within) is None

    def _restore_needless(self, members: Sequence[Pod], units: Sequence[VictimSet]) -> None:
        on_node: dict[str, list[Pod]] = {}
        for pod in members:
            on_node.setdefault(self._gang.placed[pod.uid].node, []).append(pod)
        # A pod that has been taken may be the very one whose anti-affinity makes a member particular.
        repelled = any(entry.pod.shape.rules.anti_affinity for unit in units for entry in unit.entries)
        fussy = [pod for pod in members if (repelled or self._fitter.particular(pod)) and self._may_stay(pod)]
        fussy_uids = {pod.uid for pod in fussy}

        def fits_beside(unit: VictimSet) -> bool:
            neighbours = [pod for node in {entry.node for entry in unit.entries} for pod in on_node.get(node, ())]
            return all(map(self._has_room, neighbours)) and all(
                self._may_stay(p) for p in neighbours if p.uid in fussy_uids
            )

        start = self.checkpoint()
        self.restore_unneeded(units, fits_beside)
        if not all(map(self._may_stay, fussy)):  # The rule reaches across nodes, so every member must be asked.
            self.undo(start)
            self.restore_unneeded(units, lambda unit: fits_beside(unit) and all(map(self._may_stay, fussy)))

    def _has_room(self, pod: Pod) -> bool:
        slot = cast(int, self._nodes.slot(self._gang.placed[pod.uid].node))
        return all(self._nodes.room_at(slot, name) >= 0 for name in pod.shape.requests)

    def _may_stay(self, pod: Pod) -> bool:
        entry, mark = self._gang.placed[pod.uid], self._ledger.checkpoint()
        self._ledger.put(pod.uid, entry.waiting())
        allowed = self._fitter.survey(pod, self._nodes.usable).allowed[self._nodes.slot(entry.node)]
        self._ledger.undo(mark)
        return bool(allowed)

    def _present(self, entries: Sequence[Entry]) -> list[Entry]:
        return [entry for entry in entries if entry.pod.uid in self._ledger.entries]

    def _evictable_room(self, resource: str) -> Amounts:
        if resource not in self._evictable:
            loose = self._evictable[resource] = np.zeros(self._nodes.width, np.int64)
            for slot, entries in self._source.candidates.items():
                loose[slot] = min(sum(entry.pod.shape.requests[resource] for entry in entries), LARGEST)
        return self._evictable[resource]


class _Snapshot:
    def __init__(self, taken: list[VictimSet]) -> None:
        self.taken = taken


class _Offers:
    """Nodes by the cost of their next offer, which is worked out again before it is accepted."""

    def __init__(self, offer: Callable[[int], list[VictimSet]]) -> None:
        self._offer = offer
        self._heap: list[tuple[Cost, int]] = []

    def refresh(self, slots: Sequence[int]) -> None:
        for slot in slots:
            if units := self._offer(slot):
                heapq.heappush(self._heap, (_total(units), slot))

    def cheapest(self) -> list[VictimSet] | None:
        while self._heap:
            cost, slot = heapq.heappop(self._heap)
            if units := self._offer(slot):
                if _total(units) <= cost:
                    return units
                heapq.heappush(self._heap, (_total(units), slot))
        return None


def _total(units: Sequence[VictimSet]) -> Cost:
    return max(unit.cost[0] for unit in units), sum(unit.cost[1] for unit in units)


def _freed(unit: VictimSet, node: str) -> Resources:
    if len(unit.entries) == 1:
        return unit.entries[0].pod.shape.requests
    return Tally.of(entry.pod.shape.requests for entry in unit.entries if entry.node == node)
