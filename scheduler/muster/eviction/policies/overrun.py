"""A borrower of reserved room that has overrun is evicted when it alone is in the way."""

from collections.abc import Sequence

from muster.eviction.disruption_budgets import DisruptionBudgets
from muster.framework.profile import PREEMPTABLE
from muster.framework.scheduler_view import SchedulerView
from muster.state.entries import Entry, State
from muster.state.gangs import Gang

BECAUSE = "lent this pod its reserved room, and the pod has overrun (backfill)"


def overrun_victims(view: SchedulerView, in_the_way: Sequence[Entry]) -> list[Entry]:
    """The pods to evict so that a reservation can start. There are none unless all in its way have overrun."""
    if not (view.settings.evict and all(_has_overrun(view, entry) for entry in in_the_way)):
        return []
    by_gang: dict[Gang, list[Entry]] = {}
    for entry in in_the_way:
        if gang := view.gang_of(entry):
            by_gang.setdefault(gang, []).append(entry)
    victims = [entry for gang, entries in by_gang.items() for entry in _leaving_none_broken(gang, entries)]
    allowed = (
        victims and all(_may_go(view, entry) for entry in victims) and not DisruptionBudgets(view).objection(victims)
    )
    return victims if allowed else []


def _has_overrun(view: SchedulerView, entry: Entry) -> bool:
    pod, gang = entry.pod, view.gang_of(entry)
    limit = gang.run_limit(pod) if gang else None
    return pod.borrows and limit is not None and pod.started is not None and pod.started + limit <= view.now


def _leaving_none_broken(gang: Gang, entries: list[Entry]) -> list[Entry]:
    together = gang.group and gang.group.evicted_together
    return entries if not together and gang.can_spare([*entries, *gang.unbound()]) else list(gang.placed.values())


def _may_go(view: SchedulerView, entry: Entry) -> bool:
    settled = entry.state is State.BOUND and entry.pod.uid not in view.state.eviction_backoff_until
    return settled and view.veto(entry, PREEMPTABLE) is None
