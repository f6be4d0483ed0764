"""Follows the cluster's true state, and checks the invariants that must hold at every moment."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from muster.codec.annotations import HOLD
from muster.sim.faults.configuration import Configuration
from muster.sim.faults.objects import EDITS_GAIN_NOTHING, Group, InvariantError, Job, Node, Pod, Queue, Stored
from muster.sim.faults.server import ApiServer, WatchEvent
from muster.sim.faults.store import requested_by

_WATCH_DELAY = 45.0
"""A change this recent may not have reached the scheduler when it planned."""
_START_AFTER_EVICTION = 300.0


@dataclass
class JobHistory:
    """What has become of one job."""

    job: Job | None = None
    bound_at: float = 0.0
    ran: dict[str, Pod] = field(default_factory=dict)
    """The members that have run since the job last restarted, by name."""
    started: bool = False
    started_members: set[str] = field(default_factory=set)
    """The uids of the members of a run that had started, and of pods bound as replacements for them."""
    seen_beside: dict[str, list[Pod]] = field(default_factory=dict)
    """For each bound pod, by uid, the members that its leader saw as live at that moment. Some may have been gone."""
    evicted_at: float = 0.0
    lost_member_otherwise: bool = False
    """It has lost a member to something other than an eviction."""
    had_reservation: bool = False

    def may_seem_started(self, pod: Pod) -> bool:
        """Whether this pod completes a minimum, with the members that its leader took to be running at its bind."""
        seen = {each.name: each for each in self.seen_beside.get(pod.uid, ()) if each.phase == "Running"}
        return bool(seen) and pod.job.is_met_by(list((seen | self.ran).values()))


class History:
    def __init__(self, server: ApiServer, configuration: Configuration) -> None:
        self._server, self._clock = server, server.clock
        self.configuration = configuration
        self.counts: Counter[str] = Counter()
        self.jobs: defaultdict[str, JobHistory] = defaultdict(JobHistory)
        self._capabilities: dict[str, float] = {}
        """The largest capability that each queue has had. A cut reaches the scheduler late, and evicts nothing."""
        self._beneficiaries: list[tuple[Job, float]] = []
        server.watchers.append(self._on_change)

    @property
    def now(self) -> float:
        return self._clock.now

    def job_of(self, gang: str) -> Job | None:
        """Finds a job by the namespace and the name of its PodGroup, or of its only pod."""
        record = self.jobs.get(gang.partition("/")[2].partition("-")[0])
        return record.job if record else None

    def is_beneficiary(self, job: Job) -> bool:
        """Returns whether pods were evicted for the job in the last few minutes."""
        return any(each is job for each, _ in self._beneficiaries)

    def evicted_for(self, job: Job) -> None:
        self._beneficiaries.append((job, self._clock.now))
        self._clock.after(_START_AFTER_EVICTION, self._check_benefit, job, self._clock.now)

    def leader_lost(self) -> None:
        """Excuses the evictions whose hold may not have been saved yet, since the next leader cannot know of it."""
        for job, since in self._beneficiaries:
            subjects: list[Stored | None] = [self._server.named(Group, job.name), *self._server.members(job)]
            held = any(each and "eviction" in each.annotations.get(HOLD, "") for each in subjects)
            if self.jobs[job.name].bound_at < since and (not held or self._clock.now < since + _WATCH_DELAY):
                self._server.disturb("the plan for", job.name, "is lost with its leader")

    def _check_benefit(self, job: Job, since: float) -> None:
        self._beneficiaries.remove((job, since))
        record = self.jobs[job.name]
        # A gang is spared while it is being bound, so it can evict for a further member just before it is evicted.
        was_overtaken = since <= record.evicted_at < record.bound_at + _WATCH_DELAY
        if record.bound_at >= since:
            self.counts["evictions that started their gang"] += 1
        elif self._server.disturbed_at < since - _WATCH_DELAY and not was_overtaken:
            raise InvariantError(
                "no eviction without benefit", f"{job.name} did not start in {_START_AFTER_EVICTION} s"
            )

    def _on_change(self, change: WatchEvent) -> None:
        before, obj = change.before, change.after
        if isinstance(obj, Queue):
            self._capabilities[obj.name] = max(self._capabilities.get(obj.name, 0), obj.capability or float("inf"))
        if isinstance(obj, Group | Pod) and "reservation" in obj.annotations.get(HOLD, ""):
            self.jobs[obj.job.name].had_reservation = True
        if not isinstance(obj, Pod) or obj.job.other_scheduler:
            return
        record = self.jobs[obj.job.name]
        record.job = obj.job
        if not isinstance(before, Pod):
            return
        if obj.node and not before.node:
            record.bound_at = self._clock.now
            self._check_node(obj)
            self._check_queues(obj)
        if before.counts and (change.gone or not obj.counts):
            evicted = obj.uid in self._server.evicted
            record.evicted_at = self._clock.now if evicted else record.evicted_at
            record.lost_member_otherwise |= not evicted
        if obj.phase == "Running":
            record.ran[obj.name] = obj
        members = self._server.members(obj.job)
        live = {pod.uid for pod in members if pod.is_live}
        if not any(pod.takes_room for pod in members):
            record.ran, record.started = {pod.name: pod for pod in members if pod.counts}, False
        elif not before.node and live == {obj.uid}:
            # The job restarts. Members of this same run that ended before the bind arrived still count.
            ran = (pod for pod in members if pod.outcome == "Succeeded" or (pod.started or 0) >= obj.created)
            record.ran, record.started = {pod.name: pod for pod in ran}, False
        elif obj.job.is_met_by(list(record.ran.values())):
            record.started = True
            record.started_members |= live
        if obj.phase == "Running" and record.may_seem_started(obj):
            record.started_members |= live

    def _check_node(self, pod: Pod) -> None:
        """Another scheduler's pod may land on room that ours was given a moment ago, so only ours are counted."""
        ours = [each for each in self._server.on_node(pod.node) if not each.job.other_scheduler]
        node = self._server.named(Node, pod.node)
        if node and not requested_by(ours).within(node.room):
            raise InvariantError("no node is overfilled", f"{node} has", *(each.name for each in ours))
        if sum(each.job.exclusive for each in ours) > 1:
            raise InvariantError("placement rules hold", f"{pod.node} has two exclusive pods")

    def _check_queues(self, pod: Pod) -> None:
        for queue in self._server.lineage(pod.job.queue):
            used, limit = requested_by(self._server.in_queue(queue)).cpu, self._capabilities[queue.name]
            if pod.task.requests.cpu and used > limit:
                is_tampered = any(each.job.name in self._server.tampered for each in self._server.in_queue(queue))
                raise InvariantError(
                    EDITS_GAIN_NOTHING if is_tampered else "capabilities hold", pod.name, "takes", queue, "to", used
                )
