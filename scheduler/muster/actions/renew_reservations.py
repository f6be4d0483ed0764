"""Moves each reservation onto the room that has freed up, before anything else can take it.

Only the reservations that a change can affect are looked at, and those are repaired where they changed. One that might
do better on quite other nodes is planned again too, but at a limited rate, since it is sound as it is.
"""

from collections.abc import Iterator
from math import inf

from muster.actions.reserve import DRIFT, amend_reservation, replan_reservation
from muster.actions.session import Session
from muster.reservation.lifetimes import hold_behind
from muster.reservation.rank import standings
from muster.reservation.repair import Blockers, ChangedNodes, move_to_freed_room, relocate_displaced
from muster.reservation.turns import award_turn
from muster.state.entries import State
from muster.state.gangs import Gang, Hold


def renew_reservations(session: Session) -> Iterator[None]:
    if (claimant := award_turn(session)) and not claimant.hold:
        session.postpone_reservation(claimant, session.now)
    if not session.holds:
        return
    changed, ready = ChangedNodes(session.changed_nodes, session), session.waitlist.ready
    is_affected = any(gang.key in ready or changed.affect(gang) for gang in session.holds)
    for gang in standings(session).ranks if is_affected else ():
        if _is_reserved(gang, session) and (gang.key in ready or changed.affect(gang) or _may_improve(gang, session)):
            with session.guard(gang), session.before_placing(), changed.following_moves():
                if gang.key in ready or not _repair(session, gang, changed) or _takes_replan(gang, session):
                    replan_reservation(session, gang)
            yield
        changed.pass_over(gang)
    yield from _improve(session)


def _is_reserved(gang: Gang, session: Session) -> bool:
    return gang.hold is not None and gang.hold.state is State.RESERVED and session.is_live(gang)


def _may_improve(gang: Gang, session: Session) -> bool:
    return gang.key in session.holds.improvable and session.holds.replans.next_at <= session.now


def _takes_replan(gang: Gang, session: Session) -> bool:
    return gang.key in session.holds.improvable and session.holds.replans.take(session.now)


def _improve(session: Session) -> Iterator[None]:
    holds = session.holds
    while holds.improvable and holds.replans.take(session.now):
        with session.guard(gang := holds.improvable.pop(next(iter(holds.improvable)))):
            replan_reservation(session, gang)
        yield
    if holds.improvable:
        session.waitlist.resume_at(holds.replans.next_at)


def _repair(session: Session, gang: Gang, changed: ChangedNodes) -> bool:
    """Returns False if the whole reservation must be planned again."""
    if (before := gang.hold) is None or before.by_rule:
        return False
    blockers = Blockers(gang, session)
    if move_to_freed_room(gang, [*blockers.lost, *blockers.blocked()], changed, session):
        blockers = Blockers(gang, session)
    if blockers.lost:
        if not relocate_displaced(gang, blockers.lost, session):
            return False
        blockers = Blockers(gang, session)
    hold, table = hold_behind(blockers.rows, session), session.ledger.pods
    only_borrowers = not hold.is_clear and all(table.entry(row).pod.borrows for row in blockers.rows.tolist())
    if blockers.lost or only_borrowers or hold.terms > before.terms:
        return False
    amend_reservation(session, gang, hold)
    if hold.is_clear:
        session.holds.improvable.pop(gang.key, None)
        session.waitlist.wake(gang)
    elif _is_later(hold, before):
        session.holds.improvable[gang.key] = gang
    return True


def _is_later(hold: Hold, before: Hold) -> bool:
    return before.start is not None and (hold.start or inf) > before.start + DRIFT
