"""Preempt, reclaim and consolidate: victims are chosen for the whole gang at once, and go only if it then fits."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import cast

from msgspec.structs import replace

from muster.actions.decisions import DryRun
from muster.actions.session import Session
from muster.codec.fields import format_time
from muster.eviction.consolidation import Move, plan_moves
from muster.eviction.planning import SLOW_TO_STOP, TERMINATION_SLACK, Plan, is_slow, outstays_policy, plan, stops_at
from muster.eviction.policies.selection import POLICIES, Search, select_policies
from muster.eviction.victims import Victims
from muster.model.cluster import DisruptionBudget
from muster.model.pods import Pod
from muster.model.refusals import Change, Reason, Refusal, RefusalKind, freeing
from muster.placement.attempt import Attempt
from muster.placement.member_selection import MemberSelector
from muster.reservation.rank import yielding_to_eviction
from muster.state.entries import Entry, State
from muster.state.gangs import Gang, Hold, HoldTerms

_NAMED = 5


class _Progress(Enum):
    FREED = auto()
    """All the room that is held for the gang is free."""
    WAITING = auto()
    """Pods that are leaving are in its way, and nothing else is."""
    UNCERTAIN = auto()


def renew_evictions(session: Session) -> Iterator[None]:
    """Freed room is held until the gang is bound, is deleted, or no longer fits its plan."""
    evicting, changed = any(map(session.has_action, POLICIES)), filter(session.nodes.get, session.changed_nodes)
    disturbed = {gang for name in changed for gang in session.holds.on(cast(int, session.nodes.slot(name)))}
    for gang in list(session.holds):
        if not gang.hold or gang.hold.state is not State.HELD:
            continue
        if gang.key not in session.waitlist.ready:
            if gang not in disturbed or (progress := _progress(session, gang)) is _Progress.WAITING:
                continue
            session.waitlist.wake(gang)
            if progress is _Progress.FREED and not _has_open_hold(gang):
                session.retry(gang)  # If something else keeps it out, the next session plans it again.
                continue
        # An open hold may count on pods that have not been evicted yet, so only a new search can renew it.
        if not (evicting and _has_open_hold(gang)):
            with session.guard(gang):
                if not ((evicting or gang.replaces) and _renew(session, gang)):
                    session.drop_hold(gang)
            yield


def evict(session: Session) -> Iterator[None]:
    """Makes room for each gang that has been refused since the last call, as far as the policies allow."""
    cures = frozenset().union(*(policy.cures for name, policy in POLICIES.items() if session.has_action(name)))
    for gang in session.newly_refused():
        refusal = gang.refusal
        if refusal and refusal.kind.evictable and gang.run.admitted is not None and session.may_evict(gang):
            with session.guard(gang):
                members = MemberSelector(gang, session).next()
                if isinstance(members, list) and not any(pod.gates for pod in members):
                    refusal = _make_room(session, gang, members, replace(refusal, cured_by=refusal.cured_by | cures))
                    session.park(gang, refusal)
            yield
        if refusal and refusal.reason is not Reason.EVICTION and _has_open_hold(gang):
            session.drop_hold(gang)


def _has_open_hold(gang: Gang) -> bool:
    return gang.hold is not None and gang.hold.state is State.HELD and gang.hold.terms is HoldTerms.OPEN


def _progress(session: Session, gang: Gang) -> _Progress:
    nodes, asked = session.nodes, session.holds.room_of(gang).amounts
    slots = {cast(int, nodes.slot(entry.node)) for entry in gang.held_entries()}
    lacking = [(slot, name, -spare) for slot in slots for name in asked if (spare := nodes.spare_at(slot, name)) < 0]
    if not lacking:
        return _Progress.FREED
    is_covered = all(amount <= nodes.leaving(name)[slot] for slot, name, amount in lacking)
    is_alone = all(len(session.holds.on(slot)) == 1 for slot in slots)
    return _Progress.WAITING if is_covered and is_alone else _Progress.UNCERTAIN


def _renew(session: Session, gang: Gang) -> bool:
    members = MemberSelector(gang, session).next()
    if isinstance(members, Refusal):
        return False
    names = gang.held_nodes()
    within = session.nodes.usable & session.nodes.named(names) if names else session.nodes.usable
    with session.planning(gang) as attempt:
        attempt.lift(gang.held_entries())
        found = plan(
            session, attempt, members, Victims(session, (), yielding_to_eviction(gang, members, session)), within
        )
        if isinstance(found, Plan):
            _hold(session, attempt, found)
        return isinstance(found, Plan)


def _make_room(session: Session, gang: Gang, members: Sequence[Pod], refusal: Refusal) -> Refusal:
    """Returns why the gang waits after that."""
    with session.planning(gang) as attempt:
        attempt.lift(gang.held_entries())
        may_move = session.has_action("consolidate") and session.settings.evict and refusal.kind is RefusalKind.NO_ROOM
        if may_move and (moving := plan_moves(attempt, members, yielding_to_eviction(gang, members, session))):
            return _carry_out(session, attempt, moving.plan, moving.victims, refusal, moving.moves)
        searches, obstacle = select_policies(attempt, members, refusal)
        victims = None
        for search in searches or ([Search([])] if _has_open_hold(gang) or _any_outstays_policy(session) else []):
            attempt.model = search.model
            victims = Victims(session, search.policies, yielding_to_eviction(gang, members, session))
            found = plan(session, attempt, members, victims, session.nodes.usable)
            if isinstance(found, Plan) and (found.victims or found.awaited or found.displaced):
                if not session.settings.evict:
                    return _noting(refusal, _would_evict(session, gang, found))
                return _carry_out(session, attempt, found, victims, refusal)
        if victims and (spared := victims.spared(gang.key.namespace)):
            cures, retry_at = refusal.cured_by | {DisruptionBudget}, victims.vetoes_end or refusal.retry_at
            refusal = _noting(replace(refusal, cured_by=cures, retry_at=retry_at), spared)
        return _noting(refusal, obstacle)


def _any_outstays_policy(session: Session) -> bool:
    leaving = session.ledger.leaving.values()
    return session.memo(outstays_policy, lambda: any(outstays_policy(entry, session) for entry in leaving))


def _carry_out(
    session: Session, attempt: Attempt, found: Plan, victims: Victims, refusal: Refusal, moves: Sequence[Move] = ()
) -> Refusal:
    """Behind a pod that is slow to stop, the other victims run on until that pod is nearly due."""
    gang, slow = attempt.gang, _slow(session, found)
    if gang.needs_dry_run and found.victims:
        session.decide(DryRun(gang, found.placement))
        return refusal
    hold = _hold(session, attempt, found)
    slow_gangs = {entry.gang for entry in slow}
    if going := [entry for entry in found.victims if not slow or entry.gang in slow_gangs]:
        session.evict(going, gang, lambda victim: victims.policy_for(victim).because(victim), moves)
        session.changes.add(Change.ROOM)
    elif not found.awaited and not found.victims:
        session.changes.add(Change.ROOM)  # It only takes reserved room, so it can start at once.
    refusal = freeing(refusal, hold.review)
    if not slow:
        return refusal
    due = format_time(max(stops_at(entry, session) for entry in slow))
    return _noting(refusal, f"One of them may take until {due} to stop, and other work may use the room meanwhile.")


def _slow(session: Session, found: Plan) -> list[Entry]:
    return [entry for entry in (*found.victims, *found.awaited) if is_slow(entry, session)]


def _hold(session: Session, attempt: Attempt, found: Plan) -> Hold:
    ends = [stops_at(entry, session) for entry in (*found.victims, *found.awaited)]
    if _slow(session, found):
        hold = Hold(State.HELD, terms=HoldTerms.OPEN, review=max(ends) - SLOW_TO_STOP)
    else:
        hold = Hold(State.HELD, review=min(ends) + TERMINATION_SLACK if ends else None)
    session.hold(attempt.gang, found.placement, hold)
    session.turns.withdraw(attempt.gang)
    if session.settings.evict and (late := [entry for entry in found.awaited if outstays_policy(entry, session)]):
        session.evict(late, attempt.gang, lambda _: "needs the room, and this pod's queue limits its time to stop")
    return hold


def _would_evict(session: Session, gang: Gang, found: Plan) -> str:
    names = list(
        dict.fromkeys(owner.name_for(gang.key.namespace) for owner in map(session.gang_of, found.victims) if owner)
    )
    listed = ", ".join(names[:_NAMED]) + (", and others" if len(names) > _NAMED else "")
    return f"Evictions are turned off. It would evict {len(found.victims)} pods, of {listed}." if names else ""


def _noting(refusal: Refusal, note: str) -> Refusal:
    return replace(refusal, note=f"{refusal.note} {note}".strip())
