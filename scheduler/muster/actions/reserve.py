"""Reservations: room that is free, or frees up, is kept for the first overdue gang of each queue."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from muster.actions.claims import seniority
from muster.actions.lifetimes import Lasting, Mortals, end_of
from muster.actions.planning import Plan, plan
from muster.actions.roster import Roster
from muster.codec.fields import spell_time
from muster.framework.agenda import gang_rank
from muster.framework.attempt import Attempt, requests_of
from muster.framework.budgets import Budgets
from muster.framework.decisions import Doomed
from muster.framework.diagnosis import might_fit
from muster.framework.session import Session
from muster.model.pods import Pod
from muster.model.refusals import GUARANTEE, HELD, NO_ROOM, Change, Refusal
from muster.state.entries import Entry, State
from muster.state.gangs import Gang, Hold
from muster.state.nodes import LARGEST, Mask

STALE = 3600.0
"""A reservation with no known start that has gained nothing for this long lapses for as long."""

_RULES = (NO_ROOM, HELD, GUARANTEE)
_FAILED_PLANS_PER_SESSION = 4
_AFTER_A_FAILED_PLAN = 30.0, 300.0
"""A plan is costly, so one that keeps failing is tried less and less often."""


def renew_reservations(session: Session) -> Iterator[None]:
    """Moves each reservation onto the room that has freed up, before anything else can take it."""
    holders = _holders(session)
    woken = [position for position, gang in enumerate(holders) if gang.key in session.waitlist.ready]
    if woken:
        yield from _renew_all(session, holders[woken[0] :])


def reserve(session: Session) -> Iterator[None]:
    failures = 0
    for overdue in _overdue(session).values() if session.desk.may_reserve else ():
        for gang in overdue:
            if failures >= _FAILED_PLANS_PER_SESSION or not session.is_live(gang):
                break
            with session.guard(gang):
                _grant(session, gang)
            if gang.hold:
                yield from _renew_all(
                    session, [each for each in _holders(session) if seniority(each) > seniority(gang)]
                )
                break
            failures += gang.reserve_after > session.now
            yield
    for gang in _holders(session):
        if gang.refusal and gang.hold and session.is_refused(gang):
            session.park(gang, _reserved(gang.refusal, gang.hold))


def _holders(session: Session) -> list[Gang]:
    return sorted(
        (gang for gang in session.ledger.holders.values() if gang.hold and gang.hold.state is State.RESERVED),
        key=seniority,
    )


def _overdue(session: Session) -> dict[str, list[Gang]]:
    """By queue, in order, those that are ahead of the queue's present holder. The first of a line speaks for it."""
    found: defaultdict[str, dict[Gang, None]] = defaultdict(dict)
    for gang in (*session.refused(*_RULES), *session.waitlist.firsts()):
        if (
            gang.refusal
            and gang.refusal.rule in _RULES
            and not gang.hold
            and gang.reserve_after <= session.now
            and gang.waiting
        ):
            with session.guard(gang):
                if (
                    gang.short()
                    and session.overdue_at(gang) <= session.now
                    and not _has_lapsed(session, gang)
                ):
                    found[gang.queue][gang] = None
    for holder in _holders(session):
        if holder.queue in found:
            found[holder.queue] = {
                gang: None for gang in found[holder.queue] if seniority(gang) < seniority(holder)
            }
    ordered = (
        sorted(gangs, key=lambda gang: (-gang.priority, gang_rank(gang, session)))
        for gangs in found.values()
        if gangs
    )
    return {gangs[0].queue: gangs for gangs in sorted(ordered, key=lambda gangs: seniority(gangs[0]))}


def _has_lapsed(session: Session, gang: Gang) -> bool:
    if gang.gained is not None and session.now >= gang.gained + 2 * STALE:
        gang.gained = None
    if gang.gained is None or session.now < gang.gained + STALE:
        return False
    gang.reserve_after = gang.gained + 2 * STALE
    return True


def _grant(session: Session, gang: Gang) -> None:
    members = Roster(gang, session).next()
    if isinstance(members, Refusal) or not gang.refusal:
        return
    displaced = [each for each in _holders(session) if each.queue == gang.queue]
    with session.attempt(gang) as attempt:
        _lift_later(session, attempt)
        if not _might_ever_fit(session, attempt, members):
            return
        found = _plan(session, attempt, members, session.nodes.usable)
        if found is None:
            soonest, latest = _AFTER_A_FAILED_PLAN
            overdue_for = session.now - session.overdue_at(gang)
            gang.reserve_after = session.now + min(max(overdue_for, soonest), latest)
            return
        gang.gained = gang.gained or session.now
        _hold(session, attempt, found)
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


def _give_up(session: Session, gang: Gang) -> None:
    session.drop_hold(gang)
    if not _has_lapsed(session, gang):
        gang.gained = None
    session.waitlist.wake(gang)


def _renew(session: Session, gang: Gang, hold: Hold) -> bool:
    members, nodes = Roster(gang, session).next(), session.nodes
    if isinstance(members, Refusal) or not gang.short() or not session.desk.may_reserve:
        return False
    held = nodes.usable & nodes.named([entry.node for entry in gang.held_entries()] or hold.recorded)
    with session.attempt(gang) as attempt:
        _lift_later(session, attempt)
        attempt.lift(gang.held_entries())
        found = _plan(session, attempt, members, held)
        if found is None:
            found = (
                _plan(session, attempt, members, nodes.usable)
                if _might_ever_fit(session, attempt, members)
                else None
            )
        elif found.victims and (promising := _promising(session, attempt, members, held)).any():
            other = _plan(session, attempt, members, held | promising)
            found = other if other and _outlook(session, other) < _outlook(session, found) else found
        if found is None:
            return False
        start, lacking = _outlook(session, found)
        if lacking < hold.lacking < np.inf or gang.gained is None or start < np.inf:
            gang.gained = max(gang.gained or 0, session.now // 60 * 60)
        if _has_lapsed(session, gang):
            return False
        _hold(session, attempt, found)
    _evict_overrunners(session, gang, found.victims)
    return True


def _lift_later(session: Session, attempt: Attempt) -> None:
    """An earlier reservation takes a later one's room, so two gangs never hold half each."""
    for holder in _holders(session):
        if seniority(holder) > seniority(attempt.gang):
            attempt.lift(holder.held_entries())


def _might_ever_fit(session: Session, attempt: Attempt, members: Sequence[Pod]) -> bool:
    lasting, nodes = session.index(Lasting), session.nodes
    runs = [
        (attempt.fitter.survey(run[0], nodes.usable), len(run))
        for run in attempt.fitter.runs(members, nodes.usable)
    ]
    return might_fit(
        runs,
        lambda name: nodes.allocatable(name) - nodes.held(name) - lasting.of(name, nodes.width),
        when_empty=True,
    )


def _plan(session: Session, attempt: Attempt, members: Sequence[Pod], within: Mask) -> Plan | None:
    if attempt.limit(requests_of(members)):
        return None
    found = plan(session, attempt, members, Mortals(session, attempt.gang, within), within)
    return found if isinstance(found, Plan) else None


def _promising(session: Session, attempt: Attempt, members: Sequence[Pod], held: Mask) -> Mask:
    """The few other nodes that are nearest to having room for a member."""
    nodes = session.nodes
    promising = np.zeros(nodes.width, np.bool_)
    for run in attempt.fitter.runs(members, nodes.usable):
        survey = attempt.fitter.survey(run[0], nodes.usable & ~held)
        parts = [
            np.clip(nodes.room(name) / min(amount, LARGEST), 0, 1)
            for name, amount in run[0].shape.requests.items()
        ]
        nearness = (np.minimum.reduce(parts) + survey.feasible) * survey.eligible
        best = np.argsort(-nearness, kind="stable")[: 2 * len(run) + 6]
        promising[best[nearness[best] > 0]] = True
    return promising


def _outlook(session: Session, found: Plan) -> tuple[float, float]:
    """When the last pod in the way will end, and how large they all are."""
    ends = [end_of(entry, session) for entry in (*found.victims, *found.awaited)]
    return max(ends, default=session.now), sum(
        session.size(entry.pod.shape.requests) for entry in found.victims
    )


def _hold(session: Session, attempt: Attempt, found: Plan) -> None:
    gang = attempt.gang
    start, lacking = _outlook(session, found)
    known = start if session.now < start < np.inf else None
    ends = [end for entry in found.victims if (end := end_of(entry, session)) < np.inf]
    review = min([*ends, (gang.gained or session.now) + STALE])
    if known and not (gang.hold and gang.hold.start and known <= gang.hold.start):
        session.changes.add(Change.HOLDS)
    attempt.hold(found.placement, Hold(State.RESERVED, known, lacking, review))


def _evict_overrunners(session: Session, gang: Gang, in_the_way: Sequence[Entry]) -> None:
    """Borrowers that have overrun are evicted when they alone are in the way."""
    if (
        not in_the_way
        or not session.desk.may_evict
        or not all(_has_overrun(session, entry) for entry in in_the_way)
    ):
        return
    owners = {owner: None for owner in map(session.gang_of, in_the_way) if owner}
    victims = [
        entry
        for owner in owners
        for entry in owner.placed.values()
        if entry.pod.borrows or entry in in_the_way
    ]
    for owner in owners:
        if (
            len(owner.placed) + owner.succeeded - sum(entry.gang == owner.key for entry in victims)
            < owner.min_member
        ):
            victims = [*(entry for entry in victims if entry.gang != owner.key), *owner.placed.values()]
    if all(entry.state is State.BOUND for entry in victims) and not Budgets(session).objection(victims):
        session.ledger.put_all(entry.moved_to(State.LEAVING) for entry in victims)
        session.decide(Doomed(victims, "backfill", gang))


def _has_overrun(session: Session, entry: Entry) -> bool:
    pod, owner = entry.pod, session.gang_of(entry)
    limit = owner.run_limit(pod) if owner else None
    overran = limit is not None and pod.started is not None and pod.started + limit <= session.now
    return pod.borrows and overran and pod.uid not in session.desk.obstinate


def _reserved(refusal: Refusal, hold: Hold) -> Refusal:
    when = f", and it should start by {spell_time(hold.start)}" if hold.start else ""
    note = f"Room is being reserved for it as it frees up{when}."
    retry_at = min(filter(None, (hold.review, refusal.retry_at)), default=None)
    return replace(refusal, note=f"{note} {refusal.note}".strip(), retry_at=retry_at)
