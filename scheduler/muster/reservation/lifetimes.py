"""When the pods on nodes will end, as far as that is known. These are the pods that a reservation can wait for."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from muster.eviction.candidates import Candidates
from muster.eviction.planning import SLOW_TO_STOP, TERMINATION_SLACK
from muster.eviction.victim_search import VictimSet
from muster.framework.points import Cost, Scores
from muster.framework.scheduler_view import SchedulerView
from muster.model.refusals import Refusal
from muster.state.entries import ASSUMED, LEAVING, RESERVED, Entry, State
from muster.state.gangs import Gang, Hold, HoldTerms
from muster.state.nodes import Mask, Slots
from muster.state.pod_table import FOREIGN

_DOUBTFUL = 1e15
_LOOKAHEAD = 2
"""The estimates are the exact costs here, but for pods that would go needlessly."""


class Outlook(NamedTuple):
    """For some rows of the table of pods."""

    ends: Scores
    """Infinite where it is unknown. An end that has passed is unknown, unless the pod is on its way out."""
    doubtful: Mask
    """The pods that may never end, or are slow to stop."""
    reviews: Scores
    """When either of these will change by itself."""
    ranks: Scores
    """Lower is better to wait for: a known end that is near, an unknown one, a distant one, and a doubtful one."""


def outlook(rows: Slots, view: SchedulerView) -> Outlook:
    table, now, horizon = view.ledger.pods, view.now, view.settings.reservation_horizon
    state, due = table["state"][rows], table["due"][rows]
    started = np.fmin(table["started"][rows], now)
    ends = started + np.minimum(table["limit"][rows], table.of_gang("estimate", rows))
    ends[ends <= now] = np.inf
    deadlines = table.of_gang("deadline", rows)
    ends = np.minimum(ends, np.where(deadlines > now, deadlines, np.inf))
    unknown, unusual_at = np.isinf(ends), started + view.state.run_lengths.unusual_age()
    doubtful, reviews = unknown & (unusual_at <= now), np.where(unknown, unusual_at, ends)
    if (leaving := state == LEAVING).any():
        stops = np.where(np.isnan(due), now + table.grace(rows), due)[leaving]
        slow = stops > now + SLOW_TO_STOP
        ends[leaving], doubtful[leaving] = np.maximum(stops, now), slow
        reviews[leaving] = stops + np.where(slow, -SLOW_TO_STOP, TERMINATION_SLACK)
    reserved = state < ASSUMED
    ends[reserved], doubtful[reserved] = now, False
    reviews[reserved | (reviews <= now)] = np.inf
    ranks = np.where(np.isinf(ends), np.where(doubtful, _DOUBTFUL, horizon), ends - now)
    ranks[reserved] = -1
    return Outlook(ends, doubtful, reviews, ranks)


def hold_behind(rows: Slots, view: SchedulerView, by_rule: bool = False) -> Hold:
    """The reservation of a gang that has these pods in its way."""
    now, horizon = view.now, view.settings.reservation_horizon
    ends, doubtful, reviews, _ = outlook(rows, view)
    start, review = float(ends.max(initial=now)), float(reviews.min(initial=np.inf))
    near_from = float(ends.max(initial=now, where=np.isfinite(ends))) - horizon
    terms = HoldTerms.OPEN if doubtful.any() else HoldTerms.DISTANT if near_from > now else HoldTerms.FIRM
    review = min(review, near_from) if near_from > now else review
    return Hold(
        State.RESERVED,
        start if now < start < np.inf else None,
        terms,
        review if review < np.inf else None,
        by_rule,
        not len(rows),
    )


class FinishingPods:
    """The pods that will end by themselves, and the reservations that must yield, as a source of victims."""

    lookahead = _LOOKAHEAD

    def __init__(
        self, view: SchedulerView, gang: Gang, within: Mask, yielding: Collection[Gang], running: bool = True
    ) -> None:
        """Without `running`, it has only the reservations, and so plans for room that is free now."""
        table = self._table = view.ledger.pods
        rows = np.flatnonzero(within[table["slot"]] & table["live"])
        state = table["state"][rows]
        chosen = (state == RESERVED) & table.in_gangs(yielding, rows)
        if running:
            others = ~table.in_gangs([gang, FOREIGN], rows)
            will_end = ~table["always"][rows] | table.of_gang("time_limited", rows)
            chosen |= (state == LEAVING) | ((state >= ASSUMED) & others & will_end)
        rows = rows[chosen]
        self._candidates = Candidates(view, rows, outlook(rows, view).ranks, table.sizes(rows))

    def candidates(self) -> Candidates:
        return self._candidates

    def cost(self, entry: Entry) -> Cost:
        position = self._candidates.rows.searchsorted(self._table.row(entry))
        return (self._candidates.ranks.item(position),), self._candidates.work.item(position)

    def unit(self, entry: Entry, besides: Sequence[Entry]) -> VictimSet | None:
        return VictimSet(self.cost(entry), (entry,))

    def count(self, unit: VictimSet, sign: int) -> None:
        """Waiting for one pod does not make another dearer."""

    def refusal(self) -> Refusal | None:
        return None
