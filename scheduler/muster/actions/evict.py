"""Preempt and reclaim: victims are chosen for the whole gang at once, and evicted only if it then fits."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from muster.actions.session import Session
from muster.eviction.planning import Plan, give_up_time, plan
from muster.eviction.policies.base import EvictionPolicy
from muster.eviction.victims import NoVictims, Victims
from muster.model.cluster import DisruptionBudget
from muster.model.pods import Pod
from muster.model.refusals import Change, Refusal, RefusalKind, freeing
from muster.placement.attempt import Attempt
from muster.placement.member_selection import MemberSelector
from muster.reservation.rank import lift_reservations, reservations
from muster.state.entries import State
from muster.state.gangs import Gang, Hold

_NAMED = 5


def renew_evictions(session: Session, evicting: bool) -> Iterator[None]:
    """Freed room is held until the gang is bound, is deleted, or no longer fits its plan."""
    for gang in list(session.holds):
        if gang.hold and gang.hold.state is State.HELD and gang.key in session.waitlist.ready:
            with session.guard(gang):
                if not ((evicting or gang.replaces) and _renew(session, gang)):
                    session.drop_hold(gang)
            yield


def _renew(session: Session, gang: Gang) -> bool:
    members = MemberSelector(gang, session).next()
    if isinstance(members, Refusal):
        return False
    names = gang.held_nodes()
    within = session.nodes.usable & session.nodes.named(names) if names else session.nodes.usable
    with session.attempt(gang) as attempt:
        lift_reservations(attempt)
        found = plan(session, attempt, members, NoVictims(), within)
        if isinstance(found, Plan):
            _hold(session, attempt, found)
        return isinstance(found, Plan)


def evict(policy: type[EvictionPolicy], session: Session) -> Iterator[None]:
    """Makes room for each gang that has been refused since the last call, as far as the policy allows."""
    for gang in session.newly_refused(policy):
        refusal = gang.refusal
        if refusal and refusal.kind.evictable and gang.run.admitted is not None and session.may_evict(gang):
            with session.guard(gang):
                members = MemberSelector(gang, session).next()
                if isinstance(members, list) and not any(pod.gates for pod in members):
                    refusal = replace(refusal, cured_by=refusal.cured_by | policy.cures)
                    session.park(gang, _try(session, policy, gang, members, refusal))
            yield


def _try(session: Session, kind: type[EvictionPolicy], gang: Gang, members: Sequence[Pod], refusal: Refusal) -> Refusal:
    with session.attempt(gang) as attempt:
        lift_reservations(attempt)
        policy = kind(attempt, members, refusal)
        candidates = policy.candidates()
        if isinstance(candidates, str):
            return _noting(refusal, candidates)
        if not candidates:
            return refusal
        victims = Victims(session, policy, candidates)
        found = plan(session, attempt, members, victims, session.nodes.usable)
        if isinstance(found, Refusal) or not (found.victims or found.awaited or refusal.kind is RefusalKind.CAPABILITY):
            spared = victims.spared(gang.key.namespace)
            cures = refusal.cured_by | {DisruptionBudget, Change.PODS} if spared else refusal.cured_by
            return _noting(replace(refusal, cured_by=cures, retry_at=victims.vetoes_end or refusal.retry_at), spared)
        if not session.settings.evict:
            return _noting(refusal, _would_evict(session, gang, found))
        _hold(session, attempt, found)
        session.evict(found.victims, gang, policy.because)
    session.changes.add(Change.ROOM)
    return freeing(refusal, gang.hold.review if gang.hold else None)


def _hold(session: Session, attempt: Attempt, found: Plan) -> None:
    session.hold(
        attempt.gang,
        found.placement,
        Hold(State.HELD, review=give_up_time([*found.victims, *found.awaited], session.now)),
    )
    session.holds.set_progress(attempt.gang, None)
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
