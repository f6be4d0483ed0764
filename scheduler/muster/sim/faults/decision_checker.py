"""Checks each bind and eviction against the events that the deciding replica had received.

A replica cannot be blamed for what it has not heard yet, so these checks do not use the cluster's true state.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from muster.codec.annotations import EVICTED, STARTED
from muster.engine.events import Answer
from muster.framework.intents import Bind, Evict, Intent, Log, Read
from muster.sim.faults.history import History
from muster.sim.faults.objects import PRIORITIES, Group, InvariantError, Job, Node, Pod
from muster.sim.faults.server import WatchEvent
from muster.sim.faults.store import Store, requested_by


class DecisionChecker:
    def __init__(self, history: History) -> None:
        self._history = history
        self.observed = Store()
        self._gone: set[str] = set()
        self._binding: dict[str, str] = {}
        """The node of each bind that has not definitely failed."""
        self._chosen: set[str] = set()
        """Pods that may already be victims. No intent says when a victim is spared, so they stay here."""
        self._before = Store()
        """The objects as they were before the latest events. An intent may have been decided before those arrived."""

    def reset(self) -> None:
        self._binding.clear()

    def observe(self, change: WatchEvent) -> None:
        obj = change.after
        known = self.observed.get(type(obj), obj.uid)
        if known and not self._before.get(type(obj), obj.uid):
            self._before.put(known)
        if change.gone:
            self._gone.add(obj.uid)
            self.observed.discard(obj)
        elif obj.uid not in self._gone and (known is None or known.version < obj.version):
            self.observed.put(obj)

    def answered(self, answer: Answer) -> None:
        match answer.request:
            case Bind(pod, dry_run=False) if answer.status == 403:
                self._binding.pop(pod.uid, None)
            case Read(pod):
                self._binding.pop(pod.uid, None)
                if answer.status == 404 and (known := self.observed.get(Pod, pod.uid)):
                    self.observe(WatchEvent(known, known, gone=True))

    def check(self, intents: Sequence[Intent]) -> None:
        binds = [each for each in intents if isinstance(each, Bind) and not each.dry_run]
        self._binding |= {bind.pod.uid: bind.node for bind in binds}
        for bind in binds:
            if pod := self.observed.get(Pod, bind.pod.uid):
                self._check_node(pod, bind.node)
                self._check_gang(pod.job)
                self._note_replacement(pod)
        for intent in intents:
            if isinstance(intent, Log) and intent.event == "evicting":
                self._check_eviction(intent.fields["gang"].partition("/")[2], intent.fields["because"])
                self._check_survivors(intent, {each.pod.uid for each in intents if isinstance(each, Evict)})
        self._before = Store()

    def _placed(self, pods: Sequence[Pod]) -> list[Pod]:
        return [pod if pod.node else replace(pod, node=self._binding.get(pod.uid, "")) for pod in pods]

    def _check_node(self, pod: Pod, name: str) -> None:
        if (node := self.observed.named(Node, name) or self._before.named(Node, name)) is None:
            raise InvariantError("placement rules hold", f"{pod.name} is bound to {name}, which has gone")
        there = [each for each in self._placed(self.observed.all(Pod)) if each.node == name and each.takes_room]
        asked = zip(pod.task.requests, requested_by(there), node.room, strict=True)
        if any(mine and used > room for mine, used, room in asked):
            raise InvariantError("no node is overfilled", f"{node} is given", *(p.name for p in there))
        cordoned = node.cordoned and (self._before.get(Node, node.uid) or node).cordoned
        if cordoned or pod.job.zone not in ("", node.zone):
            raise InvariantError("placement rules hold", f"{pod.name} is bound to {node}")

    def _check_gang(self, job: Job) -> None:
        members = self._placed([*self._before.members(job), *self.observed.members(job)])
        placed = list({pod.uid: pod for pod in members if pod.counts}.values())
        if not job.is_met_by(placed):
            raise InvariantError("all or nothing", f"{job.name} has places only for", *(p.name for p in placed))

    def _note_replacement(self, pod: Pod) -> None:
        """Counts the pod as part of a started run if the leader still saw a live member of that run.

        That member may in fact be gone already. No leader can tell this from losing the member just after the bind.
        """
        started_members = self._history.jobs[pod.job.name].started_members
        known = *self._before.members(pod.job), *self.observed.members(pod.job)
        if any(each.is_live and each.uid in started_members for each in known):
            started_members.add(pod.uid)

    def _check_eviction(self, name: str, why: str) -> None:
        history = self._history
        victim, beneficiary = history.job_of(name), history.job_of(why.split()[0])
        if victim is None:
            raise InvariantError("only rightful victims", f"{name} is no job of ours")
        if beneficiary is None:
            self._check_release(victim, why)
            return
        history.evicted_for(beneficiary)
        if not victim.preemptable and not why.endswith("(backfill)"):
            raise InvariantError("only rightful victims", f"{name} is not preemptable, but {why}")
        lower = victim.queue == beneficiary.queue and PRIORITIES[victim.priority] < PRIORITIES[beneficiary.priority]
        if (why.endswith("(preempt)") and not lower) or (
            why.endswith("(reclaim)") and victim.queue == beneficiary.queue
        ):
            raise InvariantError("only rightful victims", f"{name} is evicted because {why}")

    def _check_survivors(self, order: Log, sent: set[str]) -> None:
        """Checks that an eviction either takes all of a gang or leaves its minimum."""
        job = self._history.job_of(order.fields["gang"].partition("/")[2])
        if job is None or not self.observed.named(Group, job.name):
            return
        members = [pod for pod in self._placed(self.observed.members(job)) if pod.counts]
        live = {pod.uid for pod in members if pod.is_live}
        whole, in_doubt = order.fields["pods"] >= len(live), live & self._chosen
        self._chosen |= live if whole or in_doubt else sent
        if not (whole or in_doubt or job.is_met_by([pod for pod in members if pod.uid not in sent])):
            raise InvariantError("no gang is left broken by an eviction", job.name, "loses", *sorted(sent))

    def _check_release(self, job: Job, why: str) -> None:
        group, record = self.observed.named(Group, job.name), self._history.jobs[job.name]
        # Once a leader has marked it for eviction, the next cannot tell a lost member from an evicted one.
        recorded = group and STARTED in group.annotations and EVICTED not in group.annotations and record.started
        whole = job.is_met_by([pod for pod in self.observed.members(job) if pod.counts and pod.uid not in self._chosen])
        if (whole or recorded) and not record.was_evicted:
            raise InvariantError("no healthy job is stopped", f"{job.name} is evicted because {why}")
