"""Moves each reservation onto the room that has freed up, before anything else can take it.

Only the reservations that a change can affect are looked at, and most of those are repaired where they changed.
"""

from collections.abc import Iterator
from typing import cast

import numpy as np

from muster.actions.reserve import DRIFT, amend_reservation, replan_reservation
from muster.actions.session import Session
from muster.framework.survey import Survey
from muster.reservation.lifetimes import FinishingPods, hold_behind
from muster.reservation.rank import standings
from muster.reservation.repair import Blockers, FreedRoom, may_displace, relocate
from muster.reservation.turns import award_turn
from muster.state.entries import Entry, State
from muster.state.gangs import Gang, Hold


def renew_reservations(session: Session) -> Iterator[None]:
    if (claimant := award_turn(session)) and not claimant.hold:
        session.postpone_reservation(claimant, session.now)
    if not session.holds:
        return
    changed, freed = set(session.changed_nodes), FreedRoom(session.nodes.named(session.changed_nodes), session)
    for gang in standings(session).ranks:
        if not (gang.hold and gang.hold.state is State.RESERVED and session.is_live(gang)):
            continue
        held = gang.held_entries()
        is_disturbed = any(entry.node in changed for entry in held)
        could_gain = any(freed.copies(shape) is not None for shape in {entry.pod.shape for entry in held})
        if is_disturbed or could_gain or gang.key in session.waitlist.ready:
            with session.guard(gang):
                if (
                    gang.key in session.waitlist.ready
                    or gang.hold.by_rule
                    or not _repair(session, gang, gang.hold, freed)
                ):
                    replan_reservation(session, gang)
            changed.update(gang.held_nodes())
            freed.take(gang)
            yield


def _repair(session: Session, gang: Gang, before: Hold, freed: FreedRoom) -> bool:
    """Returns False if the whole reservation should be planned again."""
    blockers = Blockers(gang, session)
    yielding, usable = blockers.yielding if may_displace(gang) else [], session.nodes.usable
    if blockers.lost:
        if not relocate(gang, blockers.lost, FinishingPods(session, gang, usable, yielding), usable, session):
            return False
        blockers, before = Blockers(gang, session), Hold(State.RESERVED, terms=before.terms)
    if _gain(session, gang, blockers.blocked(), yielding, freed):
        blockers = Blockers(gang, session)
    hold, table = hold_behind(blockers.rows, session), session.ledger.pods
    is_later = before.start is not None and not hold.is_clear and (hold.start or np.inf) > before.start + DRIFT
    only_borrowers = not hold.is_clear and all(table.entry(row).pod.borrows for row in blockers.rows.tolist())
    if blockers.lost or is_later or only_borrowers or hold.terms > before.terms:
        return False
    amend_reservation(session, gang, hold)
    if hold.is_clear:
        session.waitlist.wake(gang)
    return True


def _gain(session: Session, gang: Gang, blocked: list[Entry], yielding: list[Gang], freed: FreedRoom) -> bool:
    """Moves the members that have longest to wait onto freed room, and returns whether any moved."""
    for shape in dict.fromkeys(entry.pod.shape for entry in blocked):
        if (copies := freed.copies(shape)) is None:
            continue
        alike = [entry for entry in blocked if entry.pod.shape == shape]
        survey = Survey(alike[0].pod, gang, copies > 0, session)
        own = [cast(int, session.nodes.slot(entry.node)) for entry in gang.held_entries()]
        copies = np.minimum(
            np.maximum(copies - np.bincount(own, minlength=len(copies)), 0),
            survey.capacity(session.nodes.free, survey.reachable),
        )
        if moving := alike[: int(copies.sum())]:
            source = FinishingPods(session, gang, copies > 0, yielding, running=False)
            if relocate(gang, moving, source, copies > 0, session):
                return True
    return False
