"""Admits groups, so that their controllers make pods and their pods are considered."""

from collections.abc import Iterator
from functools import cache

from msgspec.structs import replace

from muster.actions.admission_trial import could_start
from muster.actions.gang_order import GangQueue
from muster.actions.session import Session
from muster.framework.points import Vote
from muster.model.nodes import Node
from muster.model.refusals import Change, Refusal, RefusalKind
from muster.quota.debts import count_unadmitted
from muster.quota.eligibility import gang_refusal
from muster.state.gangs import Gang

_UNVOTED_PER_PAUSE = 500
_FOR_ROOM = (RefusalKind.OVERCOMMIT, RefusalKind.CAPABILITY)


def enqueue(session: Session) -> Iterator[None]:
    voting = session.has_action("enqueue")
    unvoted = [
        gang
        for gang in session.waitlist.ready.values()
        if gang.run.admitted is None and not (voting and gang.min_resources)
    ]
    for count, gang in enumerate(unvoted, 1):
        if session.is_live(gang) and not (voting and gang.min_resources):
            _conclude(session, gang, gang_refusal(gang, session))
        if count % _UNVOTED_PER_PAUSE == 0:
            yield
    for gang in GangQueue(session, lambda gang: gang.run.admitted is None and not session.is_refused(gang)):
        with session.guard(gang):
            _conclude(session, gang, gang_refusal(gang, session) or _vote(session, gang))
        yield


def _vote(session: Session, gang: Gang) -> Refusal | None:
    """Asks the plugins, one plugin tier at a time. Any refusal in a tier refuses the gang.

    Otherwise one permit admits it, and later tiers are not asked. The plugins only count room, so a refusal for lack of
    room is set aside if a trial shows that the gang could start.
    """
    if not gang.min_resources or not session.has_action("enqueue"):
        return None
    if gang.hold:
        return None  # It was admitted to get that room, which a vote would now count against it.
    passes_trial = cache(lambda: could_start(gang, session))
    for tier in session.profile.tiers.admission:
        votes = [plugin.admit(gang, session) for plugin in tier]
        for refusal in (vote for vote in votes if isinstance(vote, Refusal)):
            if refusal.kind not in _FOR_ROOM or Change.ROOM not in refusal.cured_by:
                return refusal
            if not passes_trial():
                return replace(refusal, cured_by=refusal.cured_by | {Node, Change.HOLDS})
        if Vote.PERMIT in votes:
            break
    return None


def _conclude(session: Session, gang: Gang, refusal: Refusal | None) -> None:
    if refusal:
        session.park(gang, refusal)
    else:
        gang.run.admit(session.now)
        session.unpark(gang)
        if gang.waiting:
            session.waitlist.wake(gang)
    count_unadmitted(session.ledger, gang, seeks_admission=refusal is not None)
