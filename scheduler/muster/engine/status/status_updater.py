"""Tells each gang's PodGroup and pods how it stands. Nothing is written that they say already."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from msgspec.structs import replace

from muster.codec.annotations import HOLD
from muster.codec.groups import encode_hold, encode_records, encode_status
from muster.engine.binding import Binder
from muster.engine.context import Context
from muster.engine.status.blame import with_holders
from muster.engine.status.podgroup_status import desired_group, hold_record
from muster.engine.status.queue_status import NUMBERS_INTERVAL, QueueReports
from muster.engine.status.scale_up import ration
from muster.framework.intents import Explain, Log, Notify, Publish
from muster.framework.view import View
from muster.model.cluster import PriorityClass
from muster.model.groups import SCHEDULER_PLUGINS, PodGroup
from muster.model.objects import Time
from muster.model.pods import Pod
from muster.model.refusals import Refusal
from muster.quota.eligibility import member_obstacle
from muster.quota.pending import outermost_limit
from muster.state.entries import GangKey
from muster.state.gangs import Gang
from muster.state.timers import Timers

BEAT = 0.25
"""Reports go out together on this beat, so that a burst of changes is one write."""
NEW_CAUSE_DELAY = 0.75
"""A wait that ends sooner than this, as while a gang's pods are being made, is never written."""
PODS_NOTIFIED = 32

_STRIDE = 100
_PER_STEP = 2000
_NO_GANG = GangKey("", "")
"""The timer for queues that have changed while none of their gangs has."""


@dataclass(slots=True)
class _Told:
    cause: object = None
    message: str = ""
    at: Time = 0.0
    refusal: Refusal | None = None
    waiting_since: Time | None = None
    rationed: Refusal | None = None
    group: PodGroup | None = None
    hold: object = None
    warned: str = ""
    pods: dict[str, tuple[int, str]] = field(default_factory=dict)


class Reports:
    def __init__(self, context: Context, binder: Binder, queues: QueueReports) -> None:
        self._context, self._binder, self._queues = context, binder, queues
        self._told: dict[GangKey, _Told] = {}
        self._queues_due: set[str] = set()
        self.timers: Timers[GangKey] = Timers()

    def forget(self, key: GangKey) -> None:
        self._told.pop(key, None)
        self.timers.cancel(key)
        self._queues.count(key, "", None)

    def reset(self) -> None:
        self._told.clear()

    def shown(self, gang: Gang) -> Refusal | None:
        """The refusal that the gang's message renders, without its holders."""
        told = self._told.get(gang.key)
        return (told.rationed if told and gang.refusal else None) or gang.refusal or gang.pause

    def run(self) -> Iterator[None]:
        context = self._context
        for count in range(1, len(context.stale) + 1):
            if context.stale:
                self._schedule(context.stale.popitem()[0], context.now)
            if count % _PER_STEP == 0:
                yield
        if context.changed_queues:
            self._queues_due |= context.changed_queues
            context.changed_queues.clear()
            self._schedule(_NO_GANG, context.now)
        if not (keys := list(islice(self.timers.due(context.now), _PER_STEP))):
            return
        gangs = context.desk.ledger.gangs
        due = {key: gangs[key] for key in keys if key != _NO_GANG}
        view = context.view()
        self._ration(due, view)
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

    def _schedule(self, key: GangKey, after: Time) -> None:
        self.timers.set(key, (math.floor(after / BEAT) + 1) * BEAT)

    def _ration(self, due: dict[GangKey, Gang], view: View) -> None:
        queues = {gang.queue for gang in due.values()} | self._queues_due
        self._queues.touch(queues)
        self._queues_due.clear()
        for told in filter(None, map(self._told.get, due)):
            told.rationed = None
        for top in dict.fromkeys(filter(None, (outermost_limit(queue, view) for queue in sorted(queues)))):
            for gang, instead in ration(top, view):
                told = self._told.setdefault(gang.key, _Told())
                if told.rationed != instead:
                    told.rationed, due[gang.key] = instead, gang

    def _report(self, gang: Gang, view: View) -> None:
        if not gang.size and not self._context.settings.owns_queues:
            return
        awaited = self._binder.awaited(gang)
        refusal = self.shown(gang) if gang.waiting or gang.admitted is None else None
        refusal = refusal or next(iter(awaited.values()), None)
        pod = gang.only_pod
        if pod and not refusal and not pod.hold:
            self._told.pop(gang.key, None)
            return
        told = self._told.setdefault(gang.key, _Told())
        self._word(gang, told, refusal, view)
        if gang.group:
            self._publish_group(gang, gang.group, told)
        elif pod:
            self._publish_hold(gang, pod, told)
        self._explain_pods(gang, told, awaited)

    def _word(self, gang: Gang, told: _Told, refusal: Refusal | None, view: View) -> None:
        """Decides what the message is now. A new cause is said soon, and new numbers seldom."""
        now = self._context.now
        if refusal is None:
            told.cause, told.message, told.refusal, told.waiting_since = None, "", None, None
            return
        told.waiting_since = now if told.waiting_since is None else told.waiting_since
        is_new = refusal.cause != told.cause
        due = told.waiting_since + NEW_CAUSE_DELAY if is_new else told.at + NUMBERS_INTERVAL
        due -= BEAT / 2  # Both times were taken just after a beat.
        if now < due:
            if is_new or refusal.text != (told.refusal and told.refusal.text) or refusal.blame:
                self._schedule(gang.key, due)
            return
        message = with_holders(refusal, gang, view).message()
        told.cause, told.refusal = refusal.cause, refusal
        if message != told.message:
            told.message, told.at = message, now
            if is_new:
                self._announce(gang, message)

    def _announce(self, gang: Gang, message: str) -> None:
        """One Event for each new cause, unless the last leader has said the same."""
        group = gang.group
        if group and not (group.status.condition and group.status.condition.message == message):
            self._context.emit(Notify(group.ref, "Unschedulable", message, warning=True))
        for entry, _ in zip(gang.waiting.values(), range(PODS_NOTIFIED), strict=False):
            if not (entry.pod.waits_for and entry.pod.waits_for[1] == message):
                self._context.emit(Notify(entry.pod.ref, "FailedScheduling", message, warning=True))

    def _publish_group(self, gang: Gang, group: PodGroup, told: _Told) -> None:
        context = self._context
        desired = desired_group(gang, group, told.refusal, told.message)
        self._queues.count(gang.key, gang.queue, desired.status.phase)
        self._warn(group, told)
        worded = told.waiting_since is None or told.refusal is not None
        if desired == group:
            told.group = group
        if self._was_said(desired, told.group) or (not worded and group.status.condition):
            return
        told.group = desired
        records = {"metadata": {"uid": group.uid, "annotations": encode_records(desired)}}
        status = {"status": encode_status(desired, context.now)} if desired.status != group.status else {}
        if group.dialect == SCHEDULER_PLUGINS:
            context.emit(Publish(group.ref, records))
            context.emit(Publish(group.ref, {"status": encode_status(desired, context.now)}, subresource=True))
        else:
            context.emit(Publish(group.ref, records | status))

    def _was_said(self, desired: PodGroup, said: PodGroup | None) -> bool:
        """Volcano rewrites the status of groups that are not its own too. Beside it, putting that right never ends."""
        if said and not self._context.settings.owns_queues:
            said = replace(said, version=desired.version)
        return desired == said

    def _warn(self, group: PodGroup, told: _Told) -> None:
        warning = ""
        if group.priority_class and not self._context.desk.catalog.get(PriorityClass, group.priority_class):
            warning = f"spec.priorityClassName: {group.priority_class} does not exist, and has no effect."
        elif group.topology and not group.topology.binding and not self._context.profile.tiers.keeps_close:
            warning = "Its soft networkTopology needs the network-topology-aware plugin, which is not configured."
        if warning and warning != told.warned:
            self._context.emit(Notify(group.ref, "Ignored", warning, warning=True))
        told.warned = warning

    def _publish_hold(self, gang: Gang, pod: Pod, told: _Told) -> None:
        record = hold_record(gang)
        if record != pod.hold and told.hold != (record, pod.version):
            told.hold = record, pod.version
            self._context.emit(
                Publish(pod.ref, {"metadata": {"uid": pod.uid, "annotations": {HOLD: encode_hold(record)}}})
            )

    def _explain_pods(self, gang: Gang, told: _Told, awaited: dict[str, Refusal]) -> None:
        sent, told.pods = told.pods, {}
        if told.refusal is None:
            return
        for entry in (*gang.waiting.values(), *(gang.placed[uid] for uid in awaited if uid in gang.placed)):
            pod = entry.pod
            own = awaited.get(pod.uid) or member_obstacle(pod)
            reason, message = (own.reason, own.message()) if own else (told.refusal.reason, told.message)
            # A gated pod's condition is the API server's.
            if not pod.gates and pod.waits_for != (reason, message):
                told.pods[pod.uid] = pod.version, message
                if sent.get(pod.uid) != told.pods[pod.uid]:
                    since = None if pod.waits_for else self._context.now
                    self._context.emit(Explain(pod.ref, pod.version, reason.value, message, since))
