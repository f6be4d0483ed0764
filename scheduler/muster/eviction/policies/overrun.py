"""A borrower of reserved room that has overrun is evicted when it alone is in the way."""

from collections.abc import Sequence

from muster.actions.decisions import EvictionDecision
from muster.actions.session import Session
from muster.eviction.disruption_budgets import Budgets
from muster.state.entries import Entry, State
from muster.state.gangs import Gang


def evict_overrunners(session: Session, holder: Gang, in_the_way: Sequence[Entry]) -> None:
    if not (in_the_way and session.state.may_evict and all(_has_overrun(session, entry) for entry in in_the_way)):
        return
    by_gang: dict[Gang, list[Entry]] = {}
    for entry in in_the_way:
        if gang := session.gang_of(entry):
            by_gang.setdefault(gang, []).append(entry)
    victims = [entry for gang, entries in by_gang.items() for entry in _leaving_none_broken(gang, entries)]
    if all(_may_go(session, entry) for entry in victims) and not Budgets(session).objection(victims):
        session.ledger.put_all(entry.moved_to(State.LEAVING) for entry in victims)
        session.decide(EvictionDecision(victims, "backfill", holder))


def _has_overrun(session: Session, entry: Entry) -> bool:
    pod, gang = entry.pod, session.gang_of(entry)
    limit = gang.run_limit(pod) if gang else None
    return pod.borrows and limit is not None and pod.started is not None and pod.started + limit <= session.now


def _leaving_none_broken(gang: Gang, entries: list[Entry]) -> list[Entry]:
    return entries if gang.can_spare([*entries, *gang.unbound()]) else list(gang.placed.values())


def _may_go(session: Session, entry: Entry) -> bool:
    settled = entry.state is State.BOUND and entry.pod.uid not in session.state.eviction_backoff_until
    return settled and session.veto(entry, "preempt") is None
