"""Checks the holds that no session of ours has planned, since a tenant can write what they are made from.

Each is kept only as far as muster would grant it now. The actions that renew holds then plan it again.
"""

from collections.abc import Iterator, Sequence

from muster.actions.session import Session
from muster.eviction.policies.selection import POLICIES
from muster.model.groups import HoldRecord
from muster.model.nodes import Node
from muster.model.refusals import Refusal
from muster.placement.member_selection import MemberSelector
from muster.reservation.rank import has_its_share, order_in_queue, standings, yielding_to_eviction
from muster.state.entries import State
from muster.state.gangs import Gang, Hold, HoldSource


def check_recorded_holds(session: Session) -> Iterator[None]:
    unchecked = {gang: gang.hold for gang in session.holds if gang.hold and gang.hold.source is not HoldSource.PLAN}
    _check_reservations(session, [gang for gang, hold in unchecked.items() if hold.state is State.RESERVED])
    for gang, hold in unchecked.items():
        if hold.state is State.HELD and gang.hold is hold:
            with session.guard(gang):
                _check_held_room(session, gang, hold)
            yield


def _check_reservations(session: Session, gangs: Sequence[Gang]) -> None:
    """A queue has one reservation, for the first of its overdue gangs."""
    served = set()
    for gang in sorted(gangs, key=lambda gang: order_in_queue(gang, session)):
        with session.guard(gang):
            if gang.queue in served or session.overdue_at(gang) > session.now:
                session.drop_hold(gang)
            else:
                served.add(gang.queue)


def _check_held_room(session: Session, gang: Gang, hold: Hold) -> None:
    members = MemberSelector(gang, session).next()
    if hold.source is HoldSource.VACANCY:
        if isinstance(members, Refusal) or gang.has_grown_with(members):
            session.drop_hold(gang)
        return
    session.drop_hold(gang)  # With the hold, it would outrank every reservation.
    if not isinstance(members, Refusal) and _could_have_evicted(session, gang):
        yielding = yielding_to_eviction(gang, members, session)
        reserved = {name for each in standings(session).ranks if each not in yielding for name in each.held_nodes()}
        nodes = hold.recorded or (node.name for node in session.catalog.all(Node))
        if left := tuple(name for name in nodes if name not in reserved):
            session.holds.restore(gang, HoldRecord("eviction", left), HoldSource.RECORD)


def _could_have_evicted(session: Session, gang: Gang) -> bool:
    """If its queue has its share already, it could only have preempted, and then pods of that queue are leaving."""
    if not (any(map(session.has_action, POLICIES)) and session.may_evict(gang)) and not gang.replaces:
        return False
    return not has_its_share(gang.queue, session) or bool(session.account(gang.queue).leaving)
