"""Reservations: room that is free, or frees up, is kept for the first overdue gang of each queue."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from muster.actions.gang_order import gang_rank
from muster.actions.session import Session
from muster.eviction.policies import overrun
from muster.model.refusals import Refusal, RefusalKind
from muster.model.resources import NOTHING
from muster.placement.member_selection import MemberSelector
from muster.reservation.planner import ReservationPlanner
from muster.reservation.rank import order_in_queue, standings, yielding_to_reservation
from muster.reservation.turns import award_turn
from muster.state.entries import State
from muster.state.gangs import Gang, Hold, HoldTerms

DRIFT = 10.0
"""An estimated start must move by this many seconds to count as a change.

The expected end of a pod that has not started moves with the clock, and would otherwise cause endless sessions.
"""

_FAILED_PLANS_PER_SESSION = 4
_AFTER_A_FAILED_PLAN = 5.0, 300.0
"""A plan is costly, so one that keeps failing is tried less and less often."""


def reserve(session: Session) -> Iterator[None]:
    for gang in session.unable_to_start():
        with session.guard(gang):
            replan_reservation(session, gang, may_evict=True)
        yield
    failures = 0
    for line in _overdue(session) if session.settings.reserve else ():
        for gang in filter(session.is_live, line):
            if failures >= _FAILED_PLANS_PER_SESSION:
                session.waitlist.resume_at(session.now + 1)
                return
            with session.guard(gang):
                _grant(session, gang)
            yield
            if gang.hold:
                break
            failures += 1


def replan_reservation(session: Session, gang: Gang, may_evict: bool = False) -> None:
    """Plans all of a reservation again, and gives it up if that fails.

    Borrowers are evicted only after the placing actions, in which a gang that outranks this one may take its room.
    """
    members = MemberSelector(gang, session).next()
    if not isinstance(members, Refusal) and gang.short() and session.settings.reserve:
        session.turns.revise(gang, session.demand_of(members))
        held = session.nodes.usable & session.nodes.named(gang.held_nodes())
        yielding = yielding_to_reservation(gang, members, session)
        with session.planning(gang) as attempt:
            attempt.lift(gang.held_entries())
            if found := ReservationPlanner(attempt, members, yielding).starting_from(held):
                session.hold(gang, found.plan.placement, _steadied(found.hold, gang, session))
        if found:
            _apply_for_turn(session, gang)
            victims = overrun.overrun_victims(session, found.plan.victims)
            if victims and may_evict:
                session.evict(victims, gang, lambda _: overrun.BECAUSE)
            elif victims:
                session.behind_borrowers.append(gang)
            elif found.hold.is_clear and not session.is_refused(gang):
                session.waitlist.wake(gang)
            return
        for holder in standings(session).ranks.keys() - {gang, *yielding}:
            session.holds.outranked.setdefault(holder.key, set()).add(gang)
    _give_up(session, gang)


def amend_reservation(session: Session, gang: Gang, hold: Hold) -> None:
    session.holds.amend(gang, _steadied(hold, gang, session))
    session.touch(gang)
    _apply_for_turn(session, gang)


def _overdue(session: Session) -> list[list[Gang]]:
    """For each queue, in order, the overdue gangs that are ahead of its present holder."""
    holders = {gang.queue: gang for gang in session.holds if gang.hold and gang.hold.state is State.RESERVED}
    lines: defaultdict[str, list[Gang]] = defaultdict(list)
    refused = (gang for gang in session.refused() if gang.refusal and gang.refusal.kind.reservable)
    # Of gangs that are alike, the first in their line is the oldest, and speaks for them all.
    for gang in dict.fromkeys((*refused, *session.wakeups.overdue(holders))):
        with session.guard(gang):
            holder = holders.get(gang.queue)
            if _is_due(session, gang) and (
                holder is None or order_in_queue(gang, session) < order_in_queue(holder, session)
            ):
                lines[gang.queue].append(gang)
    for line in lines.values():
        line.sort(key=lambda gang: (-gang.priority, gang_rank(gang, session)))
    rank = standings(session).rank
    return sorted(
        lines.values(), key=lambda line: rank(line[0], line[0].refusal.demand if line[0].refusal else NOTHING)
    )


def _is_due(session: Session, gang: Gang) -> bool:
    return not gang.hold and bool(gang.waiting and gang.short()) and session.may_reserve_at(gang) <= session.now


def _grant(session: Session, gang: Gang) -> None:
    members = MemberSelector(gang, session).next()
    if isinstance(members, Refusal) or not gang.refusal:
        _postpone(session, gang)
        return
    asked = session.demand_of(members)
    session.turns.revise(gang, asked)
    applicant = session.turns.applicants.get(gang.queue)
    if applicant is None or order_in_queue(gang, session) < order_in_queue(applicant[0], session):
        session.turns.apply(gang, asked)
        award_turn(session)
    yielding = yielding_to_reservation(gang, members, session)
    with session.planning(gang) as attempt:
        if found := ReservationPlanner(attempt, members, yielding).within(session.nodes.usable):
            session.hold(gang, found.plan.placement, found.hold)
    if found is None:
        _postpone(session, gang)
        return
    for holder in yielding:
        if holder.queue == gang.queue:
            _give_up(session, holder)
    _apply_for_turn(session, gang)
    if found.hold.is_clear or gang.refusal.kind is RefusalKind.CAPABILITY:
        session.retry(gang)


def _postpone(session: Session, gang: Gang) -> None:
    soonest, latest = _AFTER_A_FAILED_PLAN
    session.postpone_reservation(gang, session.now + min(max(session.now - session.overdue_at(gang), soonest), latest))
    if session.turns.claimant is gang:
        session.turns.withdraw(gang)


def _give_up(session: Session, gang: Gang) -> None:
    session.drop_hold(gang)
    if session.turns.claimant is gang:
        session.turns.withdraw(gang)
    session.retry(gang)


def _apply_for_turn(session: Session, gang: Gang) -> None:
    if gang.hold and gang.hold.terms is not HoldTerms.FIRM:
        session.turns.withdraw(gang)
    elif gang.queue not in session.turns.applicants:
        session.turns.apply(gang, session.holds.room_of(gang).amounts)


def _steadied(hold: Hold, gang: Gang, session: Session) -> Hold:
    before = gang.hold.start if gang.hold else None
    drifts = hold.start and before and session.now < before < hold.start < before + DRIFT
    return replace(hold, start=before) if drifts else hold
