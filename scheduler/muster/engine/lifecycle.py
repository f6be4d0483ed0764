"""What follows from a change to a gang: whether it is admitted, has started, is owed anything, or must be released."""

from collections import Counter

from muster.engine.context import Context
from muster.engine.evictions import Evictions
from muster.engine.gang_membership import AWAITING_OWNER, GangMembership
from muster.engine.release import Release
from muster.model.groups import GroupPhase, HoldRecord
from muster.model.pods import PodPhase
from muster.model.refusals import Change
from muster.quota.debts import lapses_at, settle
from muster.state.entries import State
from muster.state.gangs import Gang, Hold

_ADMITTED = (GroupPhase.INQUEUE, GroupPhase.RUNNING, GroupPhase.UNKNOWN)


class Lifecycle:
    def __init__(self, context: Context, membership: GangMembership, evictions: Evictions) -> None:
        self._context, self._membership = context, membership
        self._ledger, self._waitlist = context.state.ledger, context.state.waitlist
        self.release = Release(context, evictions)

    def review(self, gang: Gang) -> None:
        context = self._context
        self._membership.resolve_queue(gang)
        if not gang.status_restored:
            self._adopt(gang)
        self._update_standing(gang)
        self._update_pause(gang)
        self.release.review(gang)
        if gang.hold and not gang.waiting:
            gang.hold = gang.gained = None
            del self._ledger.gangs_with_holds[gang.key]
        if gang.waiting or self._seeks_admission(gang):
            self._waitlist.wake(gang)
        elif not (gang.pause and gang.placed):
            self._waitlist.remove(gang)
        if settle(self._ledger, gang, context.now):
            context.state.changes.add(Change.DEBTS)
        self.watch_debt(gang)
        context.stale[gang.key] = gang

    def watch_debt(self, gang: Gang) -> None:
        if gang.owed and (lapse := lapses_at(gang)) is not None:
            self._context.timers.set(gang.key, lapse)

    def _adopt(self, gang: Gang) -> None:
        """Takes over what the last leader, or another scheduler, recorded."""
        gang.status_restored = True
        gang.last_active = max((entry.pod.created for entry in gang.members()), default=0.0)
        if group := gang.group:
            # The record may be of an earlier run: a leader can crash between its binds and its report.
            superseded = max((entry.pod.supersedes or 0.0 for entry in gang.placed.values()), default=0.0)
            gang.started = (group.started or 0.0) > superseded
            gang.last_start = max(gang.last_start, group.started or 0.0, superseded)
            gang.was_scheduled = group.status.phase in (GroupPhase.RUNNING, GroupPhase.UNKNOWN, GroupPhase.COMPLETED)
            gang.admitted = (group.admitted or group.created) if group.status.phase in _ADMITTED else None
        subject = gang.group or gang.only_pod
        if subject and subject.hold and gang.waiting and not gang.hold:
            self._restore(gang, subject.hold)

    def _restore(self, gang: Gang, record: HoldRecord) -> None:
        """A record is only a claim: the next session plans it again, and drops it if it does not hold."""
        if record.kind == "reservation":
            gang.gained = min(record.gained, self._context.now)
        if record.kind == "eviction" or record.nodes:
            gang.hold = Hold(State.HELD if record.kind == "eviction" else State.RESERVED, recorded=record.nodes)
            self._ledger.gangs_with_holds[gang.key] = gang

    def _update_standing(self, gang: Gang) -> None:
        if gang.placed:
            gang.admitted = gang.admitted or self._context.now
            if not gang.has_bound_member:
                gang.started = False
            elif not gang.started and _has_started(gang):
                gang.started, gang.last_start = True, max(self._context.now // 1, gang.last_start + 1)
            gang.was_scheduled = gang.was_scheduled or not gang.short()
        elif not any(entry.state is State.LEAVING for entry in gang.ended.values()):
            # No member is live. Whatever comes next is a new run, and is admitted anew.
            if gang.was_scheduled or gang.started or (gang.ended and not gang.waiting and is_complete(gang)):
                gang.admitted = None
            gang.started = gang.was_scheduled = False

    def _update_pause(self, gang: Gang) -> None:
        pause = gang.pause
        if pause and (
            pause.rule == AWAITING_OWNER or (pause.retry_at is not None and pause.retry_at <= self._context.now)
        ):
            gang.pause = None
        gang.pause = gang.pause or self._membership.owner_refusal(gang)
        if gang.pause and gang.pause.retry_at is not None:
            self._context.timers.set(gang.key, gang.pause.retry_at)

    def _seeks_admission(self, gang: Gang) -> bool:
        if gang.admitted is not None or gang.group is None or is_complete(gang):
            return False
        # Beside Volcano, a group is ours only once it has a pod of ours.
        return bool(gang.size) or self._context.settings.owns_queues


def is_complete(gang: Gang) -> bool:
    if gang.waiting or gang.placed:
        return False
    finished = sum(entry.state is State.FINISHED for entry in gang.ended.values())
    was_complete = gang.group is not None and gang.group.status.phase is GroupPhase.COMPLETED
    return finished == len(gang.ended) and (finished >= gang.min_member or was_complete)


def _has_started(gang: Gang) -> bool:
    """Its minimum of members have all run, or one is running that we did not bind."""
    pods = [entry.pod for entry in gang.placed.values()]
    if any(pod.phase is PodPhase.RUNNING and not pod.bound_by_us for pod in pods):
        return True
    # A member that failed or left before these were made belongs to an earlier run.
    made = min(pod.created for pod in pods)
    ended = (entry.pod for entry in gang.ended.values())
    pods += (pod for pod in ended if pod.phase is PodPhase.SUCCEEDED or (pod.started or made) >= made)
    ran = Counter(pod.task for pod in pods if pod.has_run)
    return ran.total() >= gang.min_member and gang.meets_task_minimums(ran)
