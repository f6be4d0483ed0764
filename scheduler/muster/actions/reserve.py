"""Reservations: room that is free, or frees up, is kept for the first overdue gang of each queue."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import inf

from msgspec.structs import replace

from muster.actions.gang_order import gang_rank
from muster.actions.session import Session
from muster.codec.fields import format_time
from muster.eviction.policies import overrun
from muster.model.refusals import Change, Refusal
from muster.placement.attempt import Attempt
from muster.placement.member_selection import MemberSelector
from muster.reservation.lifetimes import end_of
from muster.reservation.planner import ReservationPlan, ReservationPlanner
from muster.reservation.rank import reservation_order, reservations
from muster.state.entries import State
from muster.state.gangs import Gang, Hold

STALE = 3600.0
"""A reservation with no known start that has gained nothing for this long lapses for as long."""

_FAILED_PLANS_PER_SESSION = 4
_AFTER_A_FAILED_PLAN = 30.0, 300.0
"""A plan is costly, so one that keeps failing is tried less and less often."""
_DRIFT = 10.0
"""The end of a pod that has not begun moves with the clock. If each move were news, sessions would never stop."""


def renew_reservations(session: Session) -> Iterator[None]:
    """Moves each reservation onto the room that has freed up, before anything else can take it."""
    holders = reservations(session)
    woken = [position for position, gang in enumerate(holders) if gang.key in session.waitlist.ready]
    if woken:
        yield from _renew_all(session, holders[woken[0] :])


def reserve(session: Session) -> Iterator[None]:
    failures = 0
    for line in _overdue(session) if session.settings.reserve else ():
        for gang in line:
            if failures >= _FAILED_PLANS_PER_SESSION or not session.is_live(gang):
                break
            with session.guard(gang):
                _grant(session, gang)
            if gang.hold:
                yield from _renew_all(session, _later_than(gang, session))
                break
            failures += gang.reserve_after > session.now
            yield
    for gang in reservations(session):
        if gang.refusal and gang.hold and session.is_refused(gang):
            session.park(gang, _with_reservation(gang.refusal, gang.hold))


def _overdue(session: Session) -> list[list[Gang]]:
    """For each queue, in order, those that are ahead of its present holder."""
    holders = {gang.queue: reservation_order(gang) for gang in reservations(session)}
    lines: defaultdict[str, list[Gang]] = defaultdict(list)
    # Of gangs that are alike, the first in their line is the oldest, and speaks for them all.
    for gang in dict.fromkeys((*session.refused(), *session.waitlist.firsts())):
        if gang.refusal and gang.refusal.kind.reservable:
            with session.guard(gang):
                if _is_due(session, gang) and (
                    gang.queue not in holders or reservation_order(gang) < holders[gang.queue]
                ):
                    lines[gang.queue].append(gang)
    for line in lines.values():
        line.sort(key=lambda gang: (-gang.priority, gang_rank(gang, session)))
    return sorted(lines.values(), key=lambda line: reservation_order(line[0]))


def _is_due(session: Session, gang: Gang) -> bool:
    if gang.hold or gang.reserve_after > session.now or not (gang.waiting and gang.short()):
        return False
    return session.overdue_at(gang) <= session.now and not _has_lapsed(session, gang)


def _has_lapsed(session: Session, gang: Gang) -> bool:
    if gang.reservation_progress_at is not None and session.now >= gang.reservation_progress_at + 2 * STALE:
        session.holds.set_progress(gang, None)
    if gang.reservation_progress_at is None or session.now < gang.reservation_progress_at + STALE:
        return False
    session.holds.postpone(gang, gang.reservation_progress_at + 2 * STALE)
    return True


def _grant(session: Session, gang: Gang) -> None:
    members = MemberSelector(gang, session).next()
    if isinstance(members, Refusal) or not gang.refusal:
        return
    displaced = [each for each in reservations(session) if each.queue == gang.queue]
    with session.attempt(gang) as attempt:
        _lift_later(session, attempt)
        planner = ReservationPlanner(session, attempt, members)
        if not planner.might_ever_fit():
            return
        if (reservation := planner.within(session.nodes.usable)) is None:
            soonest, latest = _AFTER_A_FAILED_PLAN
            session.holds.postpone(
                gang, session.now + min(max(session.now - session.overdue_at(gang), soonest), latest)
            )
            return
        session.holds.set_progress(gang, gang.reservation_progress_at or session.now)
        _hold(session, attempt, reservation)
    for each in displaced:
        _give_up(session, each)
    session.park(gang, gang.refusal)


def _renew_all(session: Session, holders: Sequence[Gang]) -> Iterator[None]:
    for gang in holders:
        if gang.hold and session.is_live(gang):
            with session.guard(gang):
                if not _renew(session, gang, gang.hold):
                    _give_up(session, gang)
            yield


def _renew(session: Session, gang: Gang, hold: Hold) -> bool:
    members = MemberSelector(gang, session).next()
    if isinstance(members, Refusal) or not gang.short() or not session.settings.reserve:
        return False
    held = session.nodes.usable & session.nodes.named(gang.held_nodes())
    with session.attempt(gang) as attempt:
        _lift_later(session, attempt)
        attempt.lift(gang.held_entries())
        if (reservation := ReservationPlanner(session, attempt, members).starting_from(held)) is None:
            return False
        if reservation.lacking < hold.lacking < inf or gang.reservation_progress_at is None or reservation.start < inf:
            # To the minute, or its record would be written again for every pod that ends.
            session.holds.set_progress(gang, max(gang.reservation_progress_at or 0, session.now // 60 * 60))
        if _has_lapsed(session, gang):
            return False
        _hold(session, attempt, reservation)
    if victims := overrun.overrun_victims(session, reservation.plan.victims):
        session.evict(victims, gang, overrun.BECAUSE)
    return True


def _give_up(session: Session, gang: Gang) -> None:
    session.drop_hold(gang)
    if not _has_lapsed(session, gang):
        session.holds.set_progress(gang, None)
    session.waitlist.wake(gang)


def _later_than(gang: Gang, session: Session) -> list[Gang]:
    return [holder for holder in reservations(session) if reservation_order(holder) > reservation_order(gang)]


def _lift_later(session: Session, attempt: Attempt) -> None:
    """An earlier reservation takes a later one's room, so two gangs never hold half each."""
    for holder in _later_than(attempt.gang, session):
        attempt.lift(holder.held_entries())


def _hold(session: Session, attempt: Attempt, reservation: ReservationPlan) -> None:
    gang = attempt.gang
    start = reservation.start if session.now < reservation.start < inf else None
    before = gang.hold.start if gang.hold else None
    if start and before and session.now < before < start < before + _DRIFT:
        start = before
    review = min(
        [
            (gang.reservation_progress_at or session.now) + STALE,
            *(end_of(entry, session) for entry in reservation.plan.victims),
        ]
    )
    if start and start > (before or 0):
        session.changes.add(Change.HOLDS)
    session.hold(gang, reservation.plan.placement, Hold(State.RESERVED, start, reservation.lacking, review))


def _with_reservation(refusal: Refusal, hold: Hold) -> Refusal:
    when = f", and it should start by {format_time(hold.start)}" if hold.start else ""
    note = f"Room is being reserved for it as it frees up{when}. {refusal.note}"
    retry_at = min(filter(None, (hold.review, refusal.retry_at)), default=None)
    return replace(refusal, note=note.strip(), retry_at=retry_at)
