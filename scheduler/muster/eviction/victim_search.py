"""The one search for pods to move out of a gang's way.

Preempt, reclaim and reservations differ only in whom it may take.
"""

import heapq
import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar, cast

import numpy as np

from muster.eviction.candidates import Candidates
from muster.framework.points import Cost
from muster.framework.scheduler_view import SchedulerView
from muster.framework.survey import Survey
from muster.model.pods import Pod
from muster.model.refusals import Refusal, RefusalKind
from muster.model.resources import Resources, Tally
from muster.placement.fitter import Fitter, Run
from muster.state.entries import Entry
from muster.state.gangs import Gang
from muster.state.nodes import Amounts, Mask, copies_in

_T = TypeVar("_T")
_FIRST_BATCH = 48


class VictimSet(NamedTuple):
    """Pods that go together or not at all."""

    cost: Cost
    entries: tuple[Entry, ...]
    whole: bool = False
    """It is all that is left of a gang."""


class VictimSource(Protocol):
    """Who may be taken, and at what cost."""

    @property
    def lookahead(self) -> float:
        """How many nodes' exact costs are compared for each member. Good estimates need few."""

    def candidates(self) -> Candidates:
        """Those that may still be allowed, after the units that have been taken."""

    def cost(self, entry: Entry) -> Cost:
        """What it costs if it is the first to go."""

    def unit(self, entry: Entry, besides: Sequence[Entry]) -> VictimSet | None:
        """What goes if this entry does, after those others have. None if that is not allowed."""

    def count(self, unit: VictimSet, sign: int) -> None:
        """The unit has been taken off the ledger, or put back."""

    def refusal(self) -> Refusal | None:
        """Why the gang's queue may not have the units that are taken, unless more of its own pods go too."""


class VictimSearch:
    """A placer that takes pods off the ledger until the members fit, and puts back those that need not go."""

    makes_room = True

    def __init__(self, gang: Gang, source: VictimSource, view: SchedulerView) -> None:
        self._gang, self._source, self._view = gang, source, view
        self._ledger, self._nodes = view.ledger, view.nodes
        self._fitter = Fitter(gang, view)
        self._candidates = source.candidates()
        self._on_node: dict[int, list[Entry]] = {}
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
            surveys = [self._fitter.survey(run[0], within) for run in runs]
            checks = (check for survey in surveys for check in survey.checks if not check.fixed)
            by_rule = any(check.copies is not None or not check.passes.all() for check in checks)
            if not ((by_rule or len(runs) > 1) and self._clear_widely(members, within, by_rule)):
                self.undo(start)
                return refusal
        self._restore_needless(members, self.taken[earlier:])
        return None

    def capacity(self, pod: Pod, within: Mask) -> Amounts:
        survey = self._fitter.survey(pod, within)
        return self._capacity(survey, self._candidates)

    def cost(self) -> Cost:
        return _total(self.taken) if self.taken else self._fitter.cost()

    def prices(self, pod: Pod, within: Mask) -> Mapping[int, Cost]:
        return self._candidates.prices(pod.shape.requests).by_slot(within)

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

    def by_cost(self, refusal: Refusal) -> Iterator[VictimSet]:
        """The units whose going would help against a queue's refusal, cheapest first."""
        table, rows = self._ledger.pods, self._candidates.rows
        amounts = table.amounts(refusal.resource)[rows]
        if refusal.queue not in ("", self._view.queues.root.name):
            below = (each.name for each in self._view.queues if refusal.queue in self._view.queues.lineage(each.name))
            amounts = amounts * table.in_queues(below)[rows]
        # A whole gang may go with one candidate, but its other members are candidates too.
        return self._by_cost((amounts > 0) & (amounts.sum(dtype=np.float64) >= refusal.asked - refusal.free))

    def _by_cost(self, among: Mask) -> Iterator[VictimSet]:
        """Each unit is judged when it is reached."""

        def offer(entry: Entry) -> list[VictimSet]:
            unit = self._source.unit(entry, ()) if entry.pod.uid in self._ledger.entries else None
            return [unit] if unit else []

        offers = _Offers(offer, self._candidates.cheapest_first(among), self._source.lookahead)
        return (units[0] for units in iter(offers.cheapest, None))

    def _capacity(self, survey: Survey, candidates: Candidates) -> Amounts:
        return survey.capacity(candidates.room_without, survey.eligible)

    def _clear_cheapest_nodes(self, run: Run, within: Mask) -> bool:
        """Again and again, makes room for one more member on the node where that costs least."""
        survey, earlier = self._fitter.survey(run[0], within), len(self.taken)
        offers = _Offers(lambda slot: self._offer(survey, slot), self._nodes_by_price(survey), self._source.lookahead)
        while survey.most(self._nodes.room, survey.reachable) < len(run):
            if (units := offers.cheapest()) is None:
                return False
            for unit in units:
                self.take(unit)
            if not all(check.fixed for check in survey.checks) or self._fitter.particular(run[0]):
                survey = self._fitter.survey(run[0], within)
            for slot in sorted({cast(int, self._nodes.slot(entry.node)) for unit in units for entry in unit.entries}):
                if survey.eligible[slot]:
                    offers.add(slot)
        self._restore_surplus(survey, len(run), within, self.taken[earlier:])
        return self._fitter.place(run, within) is None

    def _restore_surplus(self, survey: Survey, count: int, within: Mask, units: Sequence[VictimSet]) -> None:
        """A gang that goes whole may free more than was asked of it, and so make earlier victims needless.

        This comes before the members are placed, since they might otherwise take the room of those very victims.
        """

        def places(survey: Survey) -> int:
            return survey.most(self._nodes.room, survey.reachable)

        def still_fits(_: VictimSet) -> bool:
            """Room is counted first, since it is dearer to ask whether a rule bars a node again."""
            return places(survey) >= count and places(self._fitter.survey(survey.pod, within)) >= count

        if len(units) > 1 and places(survey) > count:
            self.restore_unneeded(units, still_fits)

    def _nodes_by_price(self, survey: Survey) -> Iterator[int]:
        """The nodes that could take a member, by their estimates. Those that only a rule keeps it off come first.

        A search that goes on for long is mostly refused, so the source is asked now and then who is still allowed.
        """
        hopeful = self._capacity(survey, self._candidates) > 0
        priced = self._candidates.prices(survey.pod.shape.requests).slots
        by_rule = hopeful & ~survey.reachable & (copies_in(survey.pod.shape.requests, self._nodes.room) > 0)
        slots = np.concatenate((np.flatnonzero(by_rule), priced[(hopeful & ~by_rule)[priced]]))
        batch = _FIRST_BATCH
        while len(slots):
            yield from slots[:batch].tolist()
            slots, batch = slots[batch:], 2 * batch
            if len(slots):
                slots = slots[(self._capacity(survey, self._source.candidates()) > 0)[slots]]

    def _offer(self, survey: Survey, slot: int) -> list[VictimSet]:
        """The cheapest units whose going lets the node take one more member. Empty if there are none."""
        if slot not in self._on_node:
            self._on_node[slot] = sorted(self._candidates.on(slot), key=self._source.cost)
        entries = [entry for entry in self._on_node[slot] if entry.pod.uid in self._ledger.entries]
        if not survey.reachable[slot]:
            return self._gather(entries, slot, None)  # A rule blocks it. The reprieve finds which pod does.
        requests = survey.pod.shape.requests
        room = {name: self._nodes.room_at(slot, name) for name in requests}
        copies = max(min(room[name] // amount for name, amount in requests.items()), 0)
        if copies and any(check.exclusive for check in survey.checks):
            return []
        if survey.copies_at(slot) <= copies:
            return self._gather([entry for entry in entries if entry.grants], slot, None)
        # Other gangs' holds come first for the room of the pods that are leaving.
        short = {name: amount * (copies + 1) for name, amount in requests.items() if amount * (copies + 1) > room[name]}
        lacking = Resources({name: amount - self._nodes.spare_at(slot, name) for name, amount in short.items()})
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

    def _clear_widely(self, members: Sequence[Pod], within: Mask, by_rule: bool) -> bool:
        """For rules that reach across nodes: takes twice as many units each time, wherever they are."""
        count, next_try = 0, 1
        among = (self._nodes.usable if by_rule else within)[self._candidates.slots]
        for count, unit in enumerate(self._by_cost(among), 1):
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
        """Whether the rules still allow the member on its node. If so, its grants are chosen again."""
        entry, mark = self._gang.placed[pod.uid], self._ledger.checkpoint()
        slot = cast(int, self._nodes.slot(entry.node))
        self._ledger.put(pod.uid, entry.waiting())
        allowed = bool(self._fitter.survey(pod, self._nodes.usable).allowed[slot])
        if allowed and entry.grants:
            self._fitter.assume(pod, slot, particular=True)
        else:
            self._ledger.undo(mark)
        return allowed


class _Snapshot:
    def __init__(self, taken: list[VictimSet]) -> None:
        self.taken = taken


class _Offers(Generic[_T]):
    """The cheapest of the next few offers. Each is worked out again before it is accepted."""

    def __init__(self, offer: Callable[[_T], list[VictimSet]], by_estimate: Iterator[_T], lookahead: float) -> None:
        self._offer, self._by_estimate, self._lookahead = offer, by_estimate, lookahead
        self._heap: list[tuple[Cost, int, _T]] = []
        self._order = itertools.count()

    def add(self, item: _T) -> None:
        if units := self._offer(item):
            heapq.heappush(self._heap, (_total(units), next(self._order), item))

    def cheapest(self) -> list[VictimSet] | None:
        if self._heap and (item := next(self._by_estimate, None)) is not None:
            self.add(item)  # Offers that `add` has renewed must not keep the untried ones out.
        while True:
            while len(self._heap) < self._lookahead and (item := next(self._by_estimate, None)) is not None:
                self.add(item)
            if not self._heap:
                return None
            cost, order, item = heapq.heappop(self._heap)
            if units := self._offer(item):
                if _total(units) <= cost:
                    return units
                heapq.heappush(self._heap, (_total(units), order, item))


def _total(units: Sequence[VictimSet]) -> Cost:
    return max(unit.cost[0] for unit in units), sum(unit.cost[1] for unit in units)


def _freed(unit: VictimSet, node: str) -> Resources:
    if len(unit.entries) == 1:
        return unit.entries[0].pod.shape.requests
    return Tally.of(entry.pod.shape.requests for entry in unit.entries if entry.node == node)
