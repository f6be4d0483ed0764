"""Preempt and reclaim: victims are chosen for the whole gang at once, and evicted only if it then fits."""

from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from muster.actions.decisions import EvictionDecision
from muster.actions.session import Session
from muster.eviction.planning import Plan, give_up_time, lift_reservations, plan
from muster.eviction.policies.reclaim import ReclaimPolicy
from muster.eviction.victims import NoVictims, Victims
from muster.model.cluster import DisruptionBudget, PriorityClass
from muster.model.pods import Pod
from muster.model.refusals import Change, Cure, Refusal, RefusalKind, freeing
from muster.placement.attempt import Attempt
from muster.placement.member_selection import MemberSelector
from muster.reservation.rank import reservations
from muster.state.entries import State
from muster.state.gangs import Gang, Hold

_Choose = Callable[[Session, Attempt, Sequence[Pod], Refusal], Victims | str]
"""Whom a gang may evict, or why it may evict nobody."""

_NAMED = 5


def preempt(session: Session) -> Iterator[None]:
    return _make_room(session, "preempt", _of_lower_priority, {PriorityClass})


def reclaim(session: Session) -> Iterator[None]:
    """A pod that starts anywhere may take its queue above its share, or give its gang a member to spare."""
    return _make_room(session, "reclaim", _of_queues_above_their_share, {Change.DEMAND, Change.PODS})


def renew_evictions(session: Session) -> Iterator[None]:
    """Freed room is held until the gang is bound, is deleted, or no longer fits its plan."""
    for gang in list(session.ledger.gangs_with_holds.values()):
        if gang.hold and gang.hold.state is State.HELD and gang.key in session.waitlist.ready:
            with session.guard(gang):
                if not _renew(session, gang):
                    session.drop_hold(gang)
            yield


def _renew(session: Session, gang: Gang) -> bool:
    members = MemberSelector(gang, session).next()
    if isinstance(members, Refusal) or {"preempt", "reclaim"}.isdisjoint(session.profile.actions):
        return False
    names = gang.held_nodes()
    within = session.nodes.usable & session.nodes.named(names) if names else session.nodes.usable
    with session.attempt(gang) as attempt:
        lift_reservations(session, attempt)
        found = plan(session, attempt, members, NoVictims(), within)
        if isinstance(found, Plan):
            _hold(session, attempt, found)
        return isinstance(found, Plan)


def _of_lower_priority(session: Session, attempt: Attempt, members: Sequence[Pod], refusal: Refusal) -> Victims | str:
    queue, priority = attempt.gang.queue, attempt.gang.priority
    running = session.memo(("running", queue), lambda: _running_by_priority(session, queue))
    lower = [gang for level, gangs in running.items() if level < priority for gang in gangs if gang.placed]
    return Victims(session, "preempt", lower) if lower else ""


def _running_by_priority(session: Session, queue: str) -> dict[int, list[Gang]]:
    levels: dict[int, list[Gang]] = {}
    for gang in session.account(queue).gangs.values():
        if gang.placed:
            levels.setdefault(gang.priority, []).append(gang)
    return levels


def _of_queues_above_their_share(
    session: Session, attempt: Attempt, members: Sequence[Pod], refusal: Refusal
) -> Victims | str:
    if len(session.account(attempt.gang.queue).gangs) == len(session.account(session.queues.root.name).gangs):
        return ""
    claim = ReclaimPolicy(attempt, members, refusal, session)
    if why := claim.obstacle():
        return why
    over_share_gangs = claim.over_share_gangs()
    return Victims(session, "reclaim", over_share_gangs, claim.objection) if over_share_gangs else ""


def _make_room(session: Session, action: str, choose: _Choose, cures: set[Cure]) -> Iterator[None]:
    for gang in session.newly_refused(action):
        refusal = gang.refusal
        if refusal and refusal.kind.evictable and gang.admitted is not None and session.may_evict(gang):
            with session.guard(gang):
                members = MemberSelector(gang, session).next()
                if isinstance(members, list) and not any(pod.gates for pod in members):
                    refusal = replace(refusal, cured_by=refusal.cured_by | cures)
                    session.park(gang, _try(session, action, choose, gang, members, refusal))
            yield


def _try(
    session: Session, action: str, choose: _Choose, gang: Gang, members: Sequence[Pod], refusal: Refusal
) -> Refusal:
    with session.attempt(gang) as attempt:
        lift_reservations(session, attempt)
        victims = choose(session, attempt, members, refusal)
        if isinstance(victims, str):
            return _noting(refusal, victims)
        found = plan(session, attempt, members, victims, session.nodes.usable)
        if isinstance(found, Refusal) or not (found.victims or found.awaited or refusal.kind is RefusalKind.CAPABILITY):
            spared = victims.spared(gang.key.namespace)
            cures = refusal.cured_by | {DisruptionBudget, Change.PODS} if spared else refusal.cured_by
            return _noting(replace(refusal, cured_by=cures, retry_at=victims.vetoes_end or refusal.retry_at), spared)
        if not session.state.may_evict:
            return _noting(refusal, _would_evict(session, gang, found))
        _hold(session, attempt, found)
        session.ledger.put_all(entry.moved_to(State.LEAVING) for entry in found.victims)
        session.ledger.commit()
    session.decide(EvictionDecision(found.victims, action, gang))
    session.changes.add(Change.ROOM)
    return freeing(refusal, gang.hold.review if gang.hold else None)


def _hold(session: Session, attempt: Attempt, found: Plan) -> None:
    attempt.hold(found.placement, Hold(State.HELD, review=give_up_time([*found.victims, *found.awaited], session.now)))
    attempt.gang.gained = None
    nodes = {entry.node for entry in found.placement}
    for holder in reservations(session):
        if not nodes.isdisjoint(holder.held_nodes()):
            session.waitlist.wake(holder)


def _would_evict(session: Session, gang: Gang, found: Plan) -> str:
    names = list(
        dict.fromkeys(owner.name_for(gang.key.namespace) for owner in map(session.gang_of, found.victims) if owner)
    )
    listed = ", ".join(names[:_NAMED]) + (", and others" if len(names) > _NAMED else "")
    return f"Evictions are turned off. It would evict {len(found.victims)} pods, of {listed}." if names else ""


def _noting(refusal: Refusal, note: str) -> Refusal:
    return replace(refusal, note=f"{refusal.note} {note}".strip())
