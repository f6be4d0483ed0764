"""Finds out whether a group that is not admitted could start: in the room that there is now, or by evicting."""

from collections import Counter
from collections.abc import Callable
from functools import cache

import numpy as np

from muster.actions.session import Session
from muster.framework.survey import Room
from muster.model.resources import PODS
from muster.placement.attempt import Attempt
from muster.placement.diagnosis import might_fit
from muster.placement.held_room import place_now
from muster.quota.debts import rival_debts
from muster.quota.evictable import Evictable
from muster.quota.headroom import capped, headroom
from muster.quota.templates import expected_members
from muster.reservation.lending import may_borrow
from muster.reservation.rank import outranks
from muster.state.gangs import Debtor, Gang
from muster.state.nodes import copies_in, positive_sum


def could_start(gang: Gang, session: Session) -> bool:
    """Tries the members that the gang is expected to have. The ledger is left as it was."""
    # Without its templates, a Job would seem to fit on any idle node. It is tried again when they have been read.
    awaits_job = gang.group and gang.group.job and not gang.templates and not gang.waiting
    with session.attempt(gang) as attempt:
        trial = _Trial(attempt, session)
        return trial.could_evict() or (not awaits_job and trial.fits_now())


class _Trial:
    """Groups that were admitted earlier, and whose pods have not been tried yet, are taken to use the room first."""

    def __init__(self, attempt: Attempt, session: Session) -> None:
        self._attempt, self._session, self._nodes, self._gang = attempt, session, session.nodes, attempt.gang
        self._asked = attempt.gang.min_resources
        self._members = expected_members(attempt.gang, session)
        examples, counts = {pod.shape: pod for pod in self._members}, Counter(pod.shape for pod in self._members)
        self._runs = [(attempt.fitter.survey(pod, self._nodes.usable), counts[pod.shape]) for pod in examples.values()]
        self._eligible = np.logical_or.reduce([survey.eligible for survey, _ in self._runs])
        root = session.queues.root.name
        self._rivals = list(rival_debts(root, self._eligible, lambda debtor: not debtor.refused, session))

    def fits_now(self) -> bool:
        """Whether the members can be placed in free room, or in reserved room that they may take or borrow."""
        gang, members, session, nodes = self._gang, self._members, self._session, self._nodes
        if self._beyond_capability(lambda queue, resource: 0) or not might_fit(self._runs, nodes.free):
            return False
        needs_held_room = not might_fit(self._runs, nodes.room)
        if self._lacking(nodes.free if needs_held_room else nodes.room):
            return False

        def may_take(holder: Gang) -> bool:
            borrows = session.has_action("backfill") and may_borrow(gang, members, holder, session)
            return borrows or outranks(gang, members, holder, session)

        _ = session.shares  # They are computed once, and must not count the members of a trial.
        return place_now(self._attempt, members, may_take) is None

    def could_evict(self) -> bool:
        """Whether counting shows room once the possible victims have gone. They are chosen when its pods exist."""
        gang, session, nodes = self._gang, self._session, self._nodes
        if not (session.has_action("preempt") or session.has_action("reclaim")):
            return False
        lacking = [*self._beyond_capability(lambda queue, resource: 0), *self._lacking(nodes.room)]
        if not lacking and might_fit(self._runs, nodes.room):
            return False
        victims = Evictable(gang, lacking or [name for name in self._asked if name != PODS], session)
        if not victims or self._beyond_capability(victims.in_queue):
            return False
        room = cache(lambda resource: nodes.room(resource) + victims.on_nodes(resource))
        return might_fit(self._runs, room) and not self._lacking(room)

    def _lacking(self, room: Room) -> list[str]:
        """The resources of which too little is left beside the rivals, on the nodes that have room for a member."""
        fitting = [survey.eligible & (copies_in(survey.pod.shape.requests, room) > 0) for survey, _ in self._runs]
        among = np.logical_or.reduce(fitting) if self._rivals else self._eligible

        def left(resource: str) -> int:
            amounts = room(resource)
            taken = sum(min(owed[resource], positive_sum(amounts, among & theirs)) for owed, theirs in self._rivals)
            return positive_sum(amounts, among) - taken

        return [resource for resource, asked in self._asked.items() if asked > left(resource)]

    def _beyond_capability(self, evictable: Callable[[str, str], int]) -> list[str]:
        """The resources of which a capability leaves too little. A group that waits for nodes keeps none of it."""
        gang, session = self._gang, self._session
        beyond = []
        for branch, resource in (
            capped(gang.queue, self._asked, session) if session.profile.tiers.enforces_capabilities else ()
        ):
            debts = session.account(branch.name).owed.items()
            owed = sum(amounts[resource] for debtor, amounts in debts if _keeps_capability(debtor))
            extra = owed - self._outranked(resource) - evictable(branch.name, resource)
            if self._asked[resource] > headroom(branch, resource, session, extra):
                beyond.append(resource)
        return beyond

    def _outranked(self, resource: str) -> int:
        """What is owed to the groups that it could preempt as soon as they had started."""
        gang, session = self._gang, self._session
        if not session.has_action("preempt") or not session.may_evict(gang):
            return 0
        debts = session.account(gang.queue).owed.items()
        return sum(owed[resource] for each, owed in debts if each.priority < gang.priority and _keeps_capability(each))


def _keeps_capability(debtor: Debtor) -> bool:
    return debtor.placed or not debtor.refused
