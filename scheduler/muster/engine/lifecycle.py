"""What follows from a change to a gang: whether it is admitted, has started, is owed anything, or must be released."""

from collections import Counter

from muster.engine.binding import Binder
from muster.engine.context import Context
from muster.engine.evictions import Evictions
from muster.engine.gang_membership import GangMembership
from muster.engine.release import Release
from muster.engine.run_times import RunTimes
from muster.model.groups import GroupPhase
from muster.model.pods import PodPhase
from muster.model.refusals import Change
from muster.quota.debts import count_unadmitted, lapses_at, settle
from muster.state.entries import State
from muster.state.gangs import Gang, HoldSource


class Lifecycle:
    def __init__(self, context: Context, membership: GangMembership, binder: Binder, evictions: Evictions) -> None:
        self._context, self._membership, self._binder = context, membership, binder
        self._ledger, self._waitlist = context.state.ledger, context.state.waitlist
        self.release = Release(context, evictions)
        self.run_times = RunTimes(context, evictions)

    def review(self, gang: Gang) -> None:
        context = self._context
        self._membership.charge(gang)
        if not gang.run.status_restored:
            self._restore(gang)
        self._update_run(gang)
        context.state.usage.follow(gang, context.now)
        self._binder.waits.review(gang)
        self._membership.review_owner(gang)
        self.run_times.review(gang)
        self.release.review(gang)
        if not gang.waiting:
            context.state.holds.drop(gang)
            context.state.turns.withdraw(gang)
        if not gang.placed:
            context.state.turns.end(gang, context.now)
        if gang.waiting or self._seeks_admission(gang):
            self._waitlist.wake(gang)
        elif not (gang.blocked_by and gang.placed):
            self._waitlist.remove(gang)
        if count_unadmitted(self._ledger, gang, self._seeks_admission(gang)):
            context.state.changes.add(Change.DEMAND)
        if settle(self._ledger, gang, context.now):
            context.state.changes.add(Change.DEBTS)
        self.watch_debt(gang)
        context.stale[gang.key] = gang

    def watch_debt(self, gang: Gang) -> None:
        if gang.owed and (lapse := lapses_at(gang)) is not None:
            self._context.timers.set(gang.key, lapse)

    def watch_hold(self, gang: Gang) -> None:
        """Has the gang tried again when its hold is due for review, or when it may next ask for a reservation."""
        due = gang.hold.review if gang.hold else gang.reserve_after
        if due and due > self._context.now and gang.waiting:
            self._context.timers.set(gang.key, due)

    def _restore(self, gang: Gang) -> None:
        """Takes over what the last leader, or another scheduler, recorded.

        Records on an object that was made while we lead are a tenant's. Only a Volcano beside us may set its phase.
        """
        context = self._context
        is_trusted = gang.run.inherited or not context.settings.owns_queues
        superseded = max((entry.pod.supersedes or 0.0 for entry in gang.placed.values()), default=0.0)
        gang.run.restore(gang.group if is_trusted else None, superseded, context.now)
        gang.run.note_activity(max((entry.pod.created for entry in gang.members()), default=0.0))
        if not gang.run.inherited:
            return
        subject = gang.group or gang.only_pod
        if subject and subject.hold and gang.waiting and not gang.hold:
            context.state.holds.restore(gang, subject.hold, HoldSource.RECORD)
        began = [entry.pod.started or context.now for entry in gang.placed.values() if entry.pod.has_turn]
        if began and not context.state.turns.of(gang):
            context.state.turns.begin(gang, min(began))

    def _update_run(self, gang: Gang) -> None:
        run, now = gang.run, self._context.now
        if gang.placed:
            run.admit(now)
            if not gang.has_bound_member:
                run.restart()
            elif not run.started and _has_started(gang):
                run.start(now)
            if not gang.short():
                run.note_scheduled(gang.group)
                run.note_size(gang.used)
        elif not any(entry.state is State.LEAVING for entry in gang.ended.values()):
            run.end()
            if gang.ended and is_complete(gang):
                run.revoke_admission()

    def _seeks_admission(self, gang: Gang) -> bool:
        if gang.run.admitted is not None or gang.group is None or is_complete(gang):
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
