"""What one replica can know: the events that it has received, and the requests that it has sent."""

import json
from collections.abc import Sequence

from msgspec.structs import replace

from muster.codec.annotations import HOLD
from muster.codec.fields import Json
from muster.engine.events import Answer
from muster.framework.intents import Bind, Intent, Patch, PatchStatus, Read
from muster.sim.faults.objects import FORGED_HOLD, Amounts, Job, Pod, Stored
from muster.sim.faults.server import WatchEvent
from muster.sim.faults.store import Store, requested_by


class ReplicaView:
    def __init__(self) -> None:
        self.observed = Store()
        self.assumed = Store()
        """The same, but each pod whose bind has not definitely failed is on its node."""
        self.before = Store()
        """The objects as they were before the latest events. An intent may have been decided before those arrived."""
        self.victims: set[str] = set()
        """Pods that may already be victims. No intent says when a victim is spared, so they stay here."""
        self.troubled: set[str] = set()
        """The jobs of which a bind has failed. The scheduler may be backing off from them."""
        self._gone: set[str] = set()
        self._binding: dict[str, str] = {}
        self._in_dry_run: set[str] = set()
        self._holds_sent: dict[str, str | None] = {}

    def observe(self, change: WatchEvent) -> None:
        obj = change.after
        known = self.observed.get(type(obj), obj.uid)
        if known and not self.before.get(type(obj), obj.uid):
            self.before.put(known)
        if change.gone:
            self._gone.add(obj.uid)
            self.observed.discard(obj)
            self.assumed.discard(obj)
        elif obj.uid not in self._gone and (known is None or known.version < obj.version):
            self.observed.put(obj)
            self.assumed.put(self.placed(obj) if isinstance(obj, Pod) else obj)

    def sent(self, intents: Sequence[Intent]) -> None:
        for intent in intents:
            match intent:
                case Bind(pod, node, dry_run=False):
                    self._assume(pod.uid, node)
                case Bind(pod):
                    self._in_dry_run.add(pod.uid)
                case Patch(target, body) | PatchStatus(target, body):
                    if HOLD in (annotations := body.get("metadata", {}).get("annotations", {})):
                        self._holds_sent[target.uid] = annotations[HOLD]

    def answered(self, answer: Answer) -> None:
        if isinstance(answer.request, Bind):
            self._in_dry_run.discard(answer.request.pod.uid)
        match answer.request:
            case Bind(pod, dry_run=dry_run) if not answer.ok:
                if known := self.observed.get(Pod, pod.uid):
                    self.troubled.add(known.job.name)
                if answer.status == 403 and not dry_run:
                    self._assume(pod.uid, "")
            case Read(pod):
                self._assume(pod.uid, "")
                if answer.status == 404 and (known := self.observed.get(Pod, pod.uid)):
                    self.observe(WatchEvent(known, known, gone=True))

    def stop_leading(self) -> None:
        for uid in list(self._binding):
            self._assume(uid, "")
        self._holds_sent.clear()
        self._in_dry_run.clear()

    def placed(self, pod: Pod) -> Pod:
        """Returns the pod as it will be if its bind succeeds."""
        return replace(pod, node=node) if not pod.node and (node := self._binding.get(pod.uid)) else pod

    def holds(self, job: Job) -> list[Json]:
        """Returns the holds that the job may have: those on its objects, and those on their way there."""
        return [hold for subject in self.observed.subjects(job) for hold in self._holds_on(subject)]

    def held(self, queue: str, besides: Job | None = None) -> Amounts:
        """Returns the most that may be held for the queue's gangs. That counts as the queue's use."""
        store = self.assumed
        # A hold is recorded a moment after it is granted, and any gang may get one on room that is being freed.
        freeing = any(pod.takes_room and (not pod.is_live or pod.uid in self.victims) for pod in store.all(Pod))
        waiting = (job for job in store.waiting_jobs() if job.queue == queue and job is not besides)
        holders = (job for job in waiting if freeing or self.holds(job) or self._is_in_dry_run(job))
        return requested_by(pod for job in holders for pod in store.members(job) if not pod.node)

    def held_against(self, job: Job) -> set[str]:
        """Returns the nodes on which room may be held that the job cannot take."""
        return {
            name
            for other in self.observed.waiting_jobs()
            for hold in self.holds(other)
            if other is not job and not (hold["kind"] == "reservation" and job.outranks(other))
            for name in hold.get("nodes", ())
        }

    def _is_in_dry_run(self, job: Job) -> bool:
        return any(pod.uid in self._in_dry_run for pod in self.assumed.members(job))

    def _holds_on(self, subject: Stored) -> list[Json]:
        texts = subject.annotations.get(HOLD), self._holds_sent.get(subject.uid)
        return [json.loads(text) for text in texts if text and text != FORGED_HOLD]

    def _assume(self, uid: str, node: str) -> None:
        self._binding[uid] = node
        if pod := self.observed.get(Pod, uid):
            self.assumed.put(self.placed(pod))
