"""Writes each gang's state to its PodGroup and its pods, unless they say the same already."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from msgspec.structs import replace

from muster.codec.annotations import HOLD
from muster.codec.groups import encode_hold, encode_records, encode_status
from muster.codec.native_groups import encode_native_status
from muster.engine.binding import Binder
from muster.engine.context import Context
from muster.engine.status.blame import with_holders
from muster.engine.status.ignored import ignored_on_group, ignored_on_pod
from muster.engine.status.podgroup_status import desired_group, hold_record, lost_members, phase_of, with_reservation
from muster.engine.status.queue_status import NUMBERS_INTERVAL, QueueStatusUpdater
from muster.engine.status.scale_up import limit_scale_up
from muster.framework.intents import Log, PatchStatus, RecordEvent, SetPodCondition
from muster.framework.scheduler_view import SchedulerView
from muster.model.groups import SCHEDULER_PLUGINS, GroupPhase, PodGroup
from muster.model.objects import Ref, Time
from muster.model.pods import Pod
from muster.model.refusals import Refusal
from muster.quota.eligibility import member_refusal
from muster.quota.pending import outermost_limit
from muster.state.entries import GangKey
from muster.state.gangs import Gang
from muster.state.timers import Timers

FLUSH_INTERVAL = 0.25
"""Status writes go out together at this interval, so that a burst of changes is one write."""
NEW_CAUSE_DELAY = 0.75
"""A wait that ends sooner than this, as while a gang's pods are being made, is never written."""
PODS_NOTIFIED = 32
BURST = 200
LONGEST_POSTPONEMENT = 30.0
"""While more than `BURST` binds are unanswered, the status of gangs that nothing holds up may wait this long."""

_STRIDE = 100
_PER_STEP = 2000
_NO_GANG = GangKey("", "")
"""The timer for queues that have changed while none of their gangs has."""


@dataclass(slots=True)
class _LastWritten:
    cause: object = None
    message: str = ""
    at: Time = 0.0
    refusal: Refusal | None = None
    waiting_since: Time | None = None
    scale_up_refusal: Refusal | None = None
    group: PodGroup | None = None
    hold_record: object = None
    warned: str = ""
    pods: dict[str, tuple[int, str]] = field(default_factory=dict)


class StatusUpdater:
    def __init__(self, context: Context, binder: Binder, queues: QueueStatusUpdater) -> None:
        self._context, self._binder, self._queues = context, binder, queues
        self._written: dict[GangKey, _LastWritten] = {}
        self._queues_due: set[str] = set()
        self._postponed: set[GangKey] = set()
        self._postponed_until = 0.0
        self._timers: Timers[GangKey] = Timers()

    @property
    def due(self) -> Time | None:
        times = self._timers.next(), self._postponed_until if self._postponed else None
        return min((time for time in times if time is not None), default=None)

    def forget(self, key: GangKey) -> None:
        self._written.pop(key, None)
        self._timers.cancel(key)
        self._postponed.discard(key)
        self._queues.count(key, "", None)

    def reset(self) -> None:
        self._written.clear()

    def shown(self, gang: Gang) -> Refusal | None:
        """The refusal that the gang's message renders, without its holders."""
        written = self._written.get(gang.key)
        if gang.refusal is None:
            return gang.blocked_by
        return (written and written.scale_up_refusal) or with_reservation(gang.refusal, gang.hold)

    def run(self) -> Iterator[None]:
        context = self._context
        for count in range(1, len(context.stale) + 1):
            if context.stale:
                self._schedule_or_postpone(context.stale.popitem()[1])
            if count % _PER_STEP == 0:
                yield
        self._review_postponed()
        if context.changed_queues:
            self._queues_due |= context.changed_queues
            context.changed_queues.clear()
            self._schedule(_NO_GANG, context.now)
        if not (keys := list(islice(self._timers.due(context.now), _PER_STEP))):
            return
        gangs = context.state.ledger.gangs
        due = {key: gangs[key] for key in keys if key != _NO_GANG}
        view = context.view()
        self._limit_scale_up(due, view)
        for count, gang in enumerate(due.values(), 1):
            if gangs.get(gang.key) is gang:
                try:
                    self._report(gang, view)
                except Exception as error:
                    context.emit(Log("error", f"reporting on {gang.key} failed", {"exception": repr(error)}))
            if count % _STRIDE == 0:
                try:
                    yield
                except GeneratorExit:
                    context.stale |= {key: each for key, each in due.items() if gangs.get(key) is each}
                    raise

    def _schedule_or_postpone(self, gang: Gang) -> None:
        now = self._context.now
        if self._binder.queue.unanswered > BURST and self._is_under_way(gang):
            if not self._postponed:
                self._postponed_until = now + LONGEST_POSTPONEMENT
            self._postponed.add(gang.key)
            self._context.changed_queues.add(gang.queue)
        else:
            self._schedule(gang.key, now)

    def _is_under_way(self, gang: Gang) -> bool:
        has_its_pods = len(gang.waiting) + len(gang.placed) >= gang.min_member
        return has_its_pods and not (gang.refusal or gang.blocked_by or self._binder.awaited(gang))

    def _review_postponed(self) -> None:
        now = self._context.now
        if self._binder.queue.unanswered <= BURST or now >= self._postponed_until:
            for key in sorted(self._postponed):
                self._schedule(key, now)
            self._postponed.clear()

    def _schedule(self, key: GangKey, after: Time) -> None:
        self._timers.set(key, (math.floor(after / FLUSH_INTERVAL) + 1) * FLUSH_INTERVAL)

    def _limit_scale_up(self, due: dict[GangKey, Gang], view: SchedulerView) -> None:
        queues = {gang.queue for gang in due.values()} | self._queues_due
        self._queues.touch(queues)
        self._queues_due.clear()
        for written in filter(None, map(self._written.get, due)):
            written.scale_up_refusal = None
        for top in dict.fromkeys(filter(None, (outermost_limit(queue, view) for queue in sorted(queues)))):
            for gang, instead in limit_scale_up(top, view):
                written = self._written.setdefault(gang.key, _LastWritten())
                if written.scale_up_refusal != instead:
                    written.scale_up_refusal, due[gang.key] = instead, gang

    def _report(self, gang: Gang, view: SchedulerView) -> None:
        if not gang.size and not self._context.settings.owns_queues:
            return
        awaited = self._binder.awaited(gang)
        refusal = self.shown(gang) if gang.waiting or gang.run.admitted is None else None
        refusal = refusal or next(iter(awaited.values()), None) or lost_members(gang)
        pod = gang.only_pod
        if pod and (warning := ignored_on_pod(pod, self._context)):
            self._warn(pod.ref, warning, self._written.setdefault(gang.key, _LastWritten()))
        elif pod and not refusal and not pod.hold:
            self._written.pop(gang.key, None)
            return
        written = self._written.setdefault(gang.key, _LastWritten())
        self._update_message(gang, written, refusal, view)
        if gang.group:
            self._publish_group(gang, gang.group, written)
        elif pod:
            self._publish_hold(gang, pod, written)
        self._set_pod_conditions(gang, written, awaited)

    def _update_message(self, gang: Gang, written: _LastWritten, refusal: Refusal | None, view: SchedulerView) -> None:
        """Decides what the gang's message is now. A new cause is written soon, and a change of numbers alone seldom."""
        now = self._context.now
        if refusal is None:
            written.cause, written.message, written.refusal, written.waiting_since = None, "", None, None
            return
        if written.waiting_since is None:
            # A gang that arrived during a long session is only looked at after it, and has been waiting meanwhile.
            is_fresh = not (gang.run.inherited or gang.placed or gang.bind_wait)
            written.waiting_since = min(now, gang.run.last_arrival + FLUSH_INTERVAL) if is_fresh else now
        is_new = refusal.cause != written.cause
        due = written.waiting_since + NEW_CAUSE_DELAY if is_new else written.at + NUMBERS_INTERVAL
        due -= FLUSH_INTERVAL / 2  # Both times were taken just after a beat.
        if now < due:
            if is_new or refusal.text != (written.refusal and written.refusal.text) or refusal.blame:
                self._schedule(gang.key, due)
            return
        message = with_holders(refusal, gang, view).message()
        written.cause, written.refusal = refusal.cause, refusal
        if message != written.message:
            written.message, written.at = message, now
            if is_new:
                self._announce(gang, message)

    def _announce(self, gang: Gang, message: str) -> None:
        """One Event for each new cause, unless the last leader has said the same."""
        group = gang.group
        if group and not (group.status.condition and group.status.condition.message == message):
            self._context.emit(RecordEvent(group.ref, "Unschedulable", message, warning=True))
        for entry, _ in zip(gang.waiting.values(), range(PODS_NOTIFIED), strict=False):
            if not (entry.pod.scheduled_condition and entry.pod.scheduled_condition[1] == message):
                self._context.emit(RecordEvent(entry.pod.ref, "FailedScheduling", message, warning=True))

    def _publish_group(self, gang: Gang, group: PodGroup, written: _LastWritten) -> None:
        context = self._context
        if group.is_native and not gang.size:
            return  # It names no scheduler, so it may be another's.
        desired = desired_group(gang, group, written.refusal, written.message, context.now)
        self._queues.count(gang.key, gang.queue, desired.status.phase or phase_of(gang))
        self._warn(group.ref, ignored_on_group(gang, group, context), written)
        worded = written.waiting_since is None or written.refusal is not None
        if desired == group:
            written.group = group
        if self._was_written(desired, written.group) or (not worded and group.status.condition):
            return
        written.group = desired
        records = {"metadata": {"uid": group.uid, "annotations": encode_records(desired)}}
        status = {"status": encode_status(desired, context.now)} if desired.status != group.status else {}
        is_awaited = written.refusal is not None or (
            gang.size < gang.min_member and desired.status.phase is GroupPhase.INQUEUE
        )
        if group.is_native:
            if encode_records(desired) != encode_records(group):
                context.emit(PatchStatus(group.ref, records))
            if status:
                native = {"status": encode_native_status(desired, context.now)}
                context.emit(PatchStatus(group.ref, native, subresource=True, is_awaited=is_awaited))
        elif group.dialect == SCHEDULER_PLUGINS:
            context.emit(PatchStatus(group.ref, records))
            whole = {"status": encode_status(desired, context.now)}
            context.emit(PatchStatus(group.ref, whole, subresource=True, is_awaited=is_awaited))
        else:
            context.emit(PatchStatus(group.ref, records | status, is_awaited=is_awaited))

    def _was_written(self, desired: PodGroup, last: PodGroup | None) -> bool:
        """Whether this status was written already.

        A Volcano that runs beside us rewrites the status of our groups too. If we put that right each time, neither
        would stop.
        """
        if last and not self._context.settings.owns_queues:
            last = replace(last, version=desired.version)
        return desired == last

    def _warn(self, target: Ref, warning: str, written: _LastWritten) -> None:
        if warning and warning != written.warned:
            self._context.emit(RecordEvent(target, "Ignored", warning, warning=True))
        written.warned = warning

    def _publish_hold(self, gang: Gang, pod: Pod, written: _LastWritten) -> None:
        record = hold_record(gang, self._context.now)
        if record != pod.hold and written.hold_record != (record, pod.version):
            written.hold_record = record, pod.version
            self._context.emit(
                PatchStatus(pod.ref, {"metadata": {"uid": pod.uid, "annotations": {HOLD: encode_hold(record)}}})
            )

    def _set_pod_conditions(self, gang: Gang, written: _LastWritten, awaited: dict[str, Refusal]) -> None:
        sent, written.pods = written.pods, {}
        if written.refusal is None:
            return
        for entry in (*gang.waiting.values(), *(gang.placed[uid] for uid in awaited if uid in gang.placed)):
            pod = entry.pod
            own = awaited.get(pod.uid) or member_refusal(pod)
            reason, message = (own.reason, own.message()) if own else (written.refusal.reason, written.message)
            # A gated pod's condition is the API server's.
            if not pod.gates and pod.scheduled_condition != (reason, message):
                written.pods[pod.uid] = pod.version, message
                if sent.get(pod.uid) != written.pods[pod.uid]:
                    since = None if pod.scheduled_condition else self._context.now
                    self._context.emit(SetPodCondition(pod.ref, pod.version, reason.value, message, since))
