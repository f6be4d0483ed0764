"""Places gangs in the room that is free now."""

from collections.abc import Callable, Iterator, Sequence

from muster.actions.gang_order import GangQueue, ShortestFirst
from muster.actions.queue_gate import open_queue_gates
from muster.actions.session import Session
from muster.framework.scheduler_view import SchedulerView
from muster.model.pods import Pod
from muster.model.refusals import Reason, Refusal, RefusalKind, freeing, nearest
from muster.placement.held_room import place_now
from muster.placement.member_selection import MemberSelector
from muster.quota.min_resources import min_resources_refusal
from muster.reservation.rank import outranks
from muster.state.entries import GangKey, State
from muster.state.gangs import Gang, HoldTerms

Lends = Callable[[Gang, Sequence[Pod], Gang, SchedulerView], bool]
"""Whether these members of a gang may borrow the room that is reserved for another."""


def allocate(session: Session) -> Iterator[None]:
    def wanted(gang: Gang) -> bool:
        if gang.run.admitted is None or session.is_refused(gang):
            return False
        if not asks_for_nothing(gang):
            return True
        if not session.has_action("backfill"):
            text = "Its pods request nothing, and the backfill action, which places such pods, is not configured."
            session.park(gang, Refusal(rule="no-backfill", reason=Reason.UNSUPPORTED, text=text))
        return False

    return serve(session, GangQueue(session, wanted, screened=True), lends=None)


def asks_for_nothing(gang: Gang) -> bool:
    return bool(gang.waiting) and all(entry.pod.shape.best_effort for entry in gang.waiting.values())


def serve(session: Session, gang_queue: GangQueue | ShortestFirst, lends: Lends | None) -> Iterator[None]:
    """Gives each gang turns in order. A turn places the gang's minimum, or one member above it.

    The queues are ranked again after each turn, since it has changed how much of its share one of them uses.
    """
    selectors: dict[GangKey, MemberSelector] = {}
    for gang in gang_queue:
        with session.guard(gang):
            selector = selectors.pop(gang.key, None)
            if selector is None or selector.revision != gang.revision:
                selector = MemberSelector(gang, session)
            if _take_turn(session, gang, selector, lends):
                selectors[gang.key] = selector
                session.waitlist.wake(gang)
                gang_queue.add(gang)
        yield


def _take_turn(session: Session, gang: Gang, selector: MemberSelector, lends: Lends | None) -> bool:
    """Places the gang's next members, or parks it. It returns whether there are other members left to try."""
    if not gang.waiting:
        session.unpark(gang)
        return False
    members = selector.next()
    if isinstance(members, Refusal):
        session.park(gang, _unless_room_is_being_freed(gang, members))
        return False
    refusal = _place(session, gang, members, lends)
    for others in selector.alternatives(members) if refusal else ():
        again = _place(session, gang, others, lends)
        if (refusal := again and refusal and nearest([again, refusal])) is None:
            break
    if refusal is None:
        session.unpark(gang)
        return bool(gang.waiting)
    if selector.at_minimum:
        selector.skip(members, refusal)
        return True
    session.park(gang, _unless_room_is_being_freed(gang, refusal))
    return False


def _place(session: Session, gang: Gang, members: list[Pod], lends: Lends | None) -> Refusal | None:
    lenders: list[Gang] = []

    def may_take(holder: Gang) -> bool:
        if outranks(gang, members, holder, session):
            return True
        lenders.extend([holder] if lends and lends(gang, members, holder, session) else ())
        return holder in lenders

    with session.attempt(gang) as attempt:
        if any(pod.gates for pod in members):
            return open_queue_gates(session, attempt, members)
        crowded = min_resources_refusal(gang, session)
        refusal = place_now(attempt, members, may_take) or crowded
        borrows = lends is not None and not members[0].shape.best_effort
        if refusal is None and borrows and not lenders:
            return _left_to_allocate(session, gang)
        if refusal is None:
            session.commit(gang, members, borrows)
        return refusal


def _left_to_allocate(session: Session, gang: Gang) -> Refusal:
    """A would-be borrower has found room that needs no loan. All that wait may have it, in their proper order."""
    session.wakeups.forget_refusals()
    session.retry(gang)
    return gang.refusal or Refusal(rule=RefusalKind.HELD, reason=Reason.QUEUE, text="It waits for its turn.")


def _unless_room_is_being_freed(gang: Gang, refusal: Refusal) -> Refusal:
    if gang.hold and gang.hold.state is State.HELD and gang.hold.terms is HoldTerms.FIRM:
        return freeing(refusal, gang.hold.review)
    return refusal
