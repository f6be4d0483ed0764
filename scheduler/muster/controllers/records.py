"""Keeps what is known of each Job, its pods and its PodGroup."""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from muster.codec import annotations as keys
from muster.codec.fields import EMPTY, Json, controller_of
from muster.codec.history import decode_history
from muster.controllers import api
from muster.controllers.api import JOB, POD, POD_GROUP, BlockedError
from muster.controllers.job_pods import read_pod, without_last_phase
from muster.controllers.object_cache import ObjectCache, version_of
from muster.controllers.policies import Trigger
from muster.controllers.reading import read_job
from muster.controllers.render import select_keys
from muster.controllers.spec import Job
from muster.controllers.status import JobPod, Status, read_status
from muster.controllers.validation import check_edit
from muster.model.errors import InputError
from muster.model.history import History, merged
from muster.model.objects import Ref, Time

FOLLOWED_ANNOTATIONS = (keys.RUN_ESTIMATE, keys.REPLACES, keys.PREEMPTABLE, keys.HELD, *keys.SLA_WAITING_TIME)
"""These annotations of a PodGroup are updated whenever they change on its owner."""
_QUOTED = 400


class Group(NamedTuple):
    ref: Ref
    phase: str
    spec: Json
    annotations: dict[str, str]
    wait_reason: str
    wait_message: str
    time_limit: str
    """What the scheduler has said, if it has stopped the gang at its queue's time limit."""
    history: History


@dataclass(eq=False)
class Record:
    key: str
    ref: Ref
    version: int = 0
    """The Job's resourceVersion. It is 0 while we have seen objects that the Job owns, but not the Job."""
    generation: int = -1
    deleting: bool = False
    job: Job | None = None
    """The last spec that was accepted."""
    validation_error: BlockedError | None = None
    status: Status = field(default_factory=Status)
    pods: dict[str, JobPod] = field(default_factory=dict)
    groups: dict[str, Group] = field(default_factory=dict)
    evicted: dict[tuple[str, int], JobPod] = field(default_factory=dict)
    last_preempted: JobPod | None = None
    """The pod that the scheduler has most recently evicted for another gang, until an Event has said so."""
    evictions: History = ()
    """What the scheduler has written on the pods that it evicted."""

    commands: deque[Trigger] = field(default_factory=deque)
    waiting_since: Mapping[str, Time] = field(default_factory=dict)
    taken_over: bool = False
    """Whether this leader has yet to look for pods that were deleted before it took over."""
    written: Status | None = None
    set_up_for: object = None
    reported: dict[str, object] = field(default_factory=dict)
    next_pass: Time = 0.0
    next_counts: Time = 0.0

    @property
    def group(self) -> Group | None:
        return next(reversed(self.groups.values()), None)

    @property
    def followed(self) -> dict[str, str]:
        return select_keys(self.job.annotations if self.job else None, FOLLOWED_ANNOTATIONS)

    def take_over(self) -> None:
        """Forgets the evictions, Commands and delays seen so far, because the previous leader may have handled them."""
        self.evicted = {(pod.task, pod.index): pod for pod in self.pods.values() if pod.leaving}
        self.commands.clear()
        self.last_preempted = None
        self.waiting_since, self.taken_over, self.set_up_for = {}, True, None


class Records:
    def __init__(self, cache: ObjectCache, changed: Callable[[Record], None]) -> None:
        self.by_key: dict[str, Record] = {}
        self._record_by_uid: dict[str, Record] = {}
        self._changed = changed
        cache.subscribe(JOB, self._observe_job, self._forget_job)
        cache.subscribe(POD, self._observe_pod, self._forget_child)
        cache.subscribe(POD_GROUP, self._observe_group, self._forget_child)

    def _record(self, namespace: str, name: str, uid: str) -> Record:
        key = api.owner_key(namespace, uid)
        if key not in self.by_key:
            self.by_key[key] = Record(key, Ref(*JOB, namespace, name, uid))
        return self.by_key[key]

    def _observe_job(self, body: Json) -> bool:
        meta = body["metadata"]
        record = self._record_by_uid[meta["uid"]] = self._record(meta["namespace"], meta["name"], meta["uid"])
        record.ref = Ref(*JOB, meta["namespace"], meta["name"], meta["uid"])
        before = record.generation, record.status.phase, record.followed
        record.version, record.deleting = version_of(body), "deletionTimestamp" in meta
        if record.generation != meta["generation"]:
            record.generation = meta["generation"]
            _accept(record, body)
        elif record.job:
            record.job.labels = meta.get("labels") or {}
            record.job.annotations = meta.get("annotations") or {}
        record.status = read_status(body)
        # Seeing our own write of the counts or the message must not wake the Job, or it would end a back-off early.
        if record.status != record.written or before != (record.generation, record.status.phase, record.followed):
            self._changed(record)
        return True

    def _forget_job(self, uid: str) -> None:
        record = self._record_by_uid.pop(uid)
        record.version, record.job = 0, None
        self._after_removal(record)

    def _record_of_owner(self, body: Json) -> Record | None:
        meta, owner = body["metadata"], controller_of(body)
        ours = owner and (owner["apiVersion"], owner["kind"]) == JOB
        known = self._record_by_uid.get(meta["uid"])
        if known and not (owner and ours and known.ref.uid == owner["uid"]):
            self._forget_child(meta["uid"])
        if not (owner and ours):
            return None
        record = self._record(meta["namespace"], owner["name"], owner["uid"])
        self._record_by_uid[meta["uid"]] = record
        return record

    def _observe_pod(self, body: Json) -> bool:
        if not (record := self._record_of_owner(body)):
            return False
        if pod := read_pod(body):
            before = record.pods.get(pod.ref.uid)
            if pod.leaving and pod.finished:
                pod = without_last_phase(pod, before)
            if pod.leaving and pod.preempted_because and before and not before.leaving:
                record.last_preempted = pod
                record.evictions = merged(
                    record.evictions, decode_history(body["metadata"].get("annotations") or EMPTY)
                )
            record.pods[pod.ref.uid] = pod
            if pod.leaving:
                record.evicted[pod.task, pod.index] = pod
            elif pod.phase != "Pending":
                record.evicted.pop((pod.task, pod.index), None)
            self._changed(record)
        return True

    def _observe_group(self, body: Json) -> bool:
        if not (record := self._record_of_owner(body)):
            return False
        group = read_group(body)
        if group.ref.name in (f"{record.ref.name}-{record.ref.uid}", record.ref.name):
            before, record.groups[group.ref.uid] = record.groups.get(group.ref.uid), group
            if group != before:
                self._changed(record)
        return True

    def _forget_child(self, uid: str) -> None:
        if record := self._record_by_uid.pop(uid, None):
            record.groups.pop(uid, None)
            pod = record.pods.pop(uid, None)
            if pod and not pod.leaving:
                record.evicted[pod.task, pod.index] = pod
            self._after_removal(record)

    def _after_removal(self, record: Record) -> None:
        if record.version:
            self._changed(record)
        elif not (record.pods or record.groups):
            self.by_key.pop(record.key, None)


def _accept(record: Record, body: Json) -> None:
    """Takes a new spec of the Job, or records why it is invalid.

    After an invalid edit, a Job that has pods keeps its previous spec, as it would if a webhook had refused the edit.
    """
    try:
        job = read_job(body)
        if record.job and record.pods:
            check_edit(record.job, job)
        record.job, record.validation_error = job, None
    except InputError as error:
        record.validation_error = BlockedError("InvalidSpec", str(error))
        if not record.pods:
            record.job = None


def read_group(body: Json) -> Group:
    meta, status = body["metadata"], body.get("status") or EMPTY
    latest = max(status.get("conditions") or (), key=lambda c: c.get("lastTransitionTime") or "", default=EMPTY)
    wait = latest if latest.get("type") == "Unschedulable" else EMPTY
    return Group(
        Ref(*POD_GROUP, meta["namespace"], meta["name"], meta["uid"]),
        status.get("phase") or "",
        body.get("spec") or EMPTY,
        select_keys(meta.get("annotations"), FOLLOWED_ANNOTATIONS),
        wait.get("reason", ""),
        wait.get("message", ""),
        (meta.get("annotations") or EMPTY).get(keys.TIME_LIMIT_REACHED, "")[:_QUOTED],
        decode_history(meta.get("annotations") or EMPTY),
    )
