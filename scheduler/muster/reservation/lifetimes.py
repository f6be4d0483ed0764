"""When running pods will end, as far as that is known."""

from collections import defaultdict
from collections.abc import Sequence
from math import inf
from typing import Self

import numpy as np

from muster.eviction.victim_search import VictimSet
from muster.framework.scheduler_view import SchedulerView
from muster.state.entries import Entry, State
from muster.state.gangs import Gang
from muster.state.indexes import Index, PerNode
from muster.state.nodes import LARGEST, Amounts, Mask


def never_ends(entry: Entry) -> bool:
    return entry.state in (State.ASSUMED, State.BOUND) and (entry.gang is None or entry.pod.restarts_always)


def end_of(entry: Entry, view: SchedulerView) -> float:
    """Infinite if it is unknown. An end that has passed is unknown, unless the pod is on its way out."""
    pod, gang = entry.pod, view.gang_of(entry)
    if entry.state is State.LEAVING:
        return max(pod.deletion_timestamp or view.now + pod.grace, view.now)
    limit = gang.run_limit(pod) if gang else None
    end = inf if limit is None else (pod.started or view.now) + limit
    return end if end > view.now else inf


class PermanentUsage(Index):
    """What the pods that never end take of each node."""

    def __init__(self) -> None:
        self._taken: defaultdict[str, PerNode] = defaultdict(PerNode)

    def count(self, entry: Entry, slot: int, sign: int) -> None:
        if never_ends(entry):
            for resource, amount in entry.pod.shape.requests.items():
                self._taken[resource].add(slot, sign * min(amount, LARGEST))

    def agrees_with(self, recount: Self) -> bool:
        return all(self._taken[name] == recount._taken[name] for name in {*self._taken, *recount._taken})

    def of(self, resource: str, width: int) -> Amounts:
        return self._taken[resource].vector(width)


class FinishingPods:
    """The pods that will end by themselves, soonest first: what a reservation can wait for."""

    def __init__(self, view: SchedulerView, gang: Gang, within: Mask) -> None:
        self._units: dict[str, VictimSet] = {}
        self.candidates: dict[int, list[Entry]] = {}
        for slot in np.flatnonzero(within).tolist():
            entries = [
                entry for entry in view.nodes.entries(slot)
                if entry.state in (State.ASSUMED, State.BOUND) and entry.gang != gang.key and not never_ends(entry)
            ]  # fmt: skip
            for entry in entries:
                self._units[entry.pod.uid] = VictimSet(
                    ((end_of(entry, view),), view.size(entry.pod.shape.requests)), (entry,)
                )
            if entries:
                self.candidates[slot] = sorted(entries, key=lambda entry: self._units[entry.pod.uid].cost)

    def unit(self, entry: Entry, besides: Sequence[Entry]) -> VictimSet | None:
        return self._units[entry.pod.uid]

    def count(self, unit: VictimSet, sign: int) -> None:
        """Waiting for one pod does not make another dearer."""
