"""Defines a Job's status, and what the state machine knows of a pod."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Self

from msgspec import Struct, field
from msgspec.structs import replace

from muster.codec.fields import Json, format_time
from muster.controllers.conversion import convert, without_nulls
from muster.controllers.names import FREE_RESTARTS
from muster.model.errors import InputError
from muster.model.objects import Ref, Time


class Phase(StrEnum):
    NEW = ""
    PENDING = "Pending"
    RUNNING = "Running"
    RESTARTING = "Restarting"
    ABORTING = "Aborting"
    ABORTED = "Aborted"
    COMPLETING = "Completing"
    COMPLETED = "Completed"
    TERMINATING = "Terminating"
    TERMINATED = "Terminated"
    FAILED = "Failed"


ACTIVE = frozenset({Phase.NEW, Phase.PENDING, Phase.RUNNING})
FINISHED = frozenset({Phase.COMPLETED, Phase.TERMINATED, Phase.FAILED})


class JobPod(Struct, frozen=True, gc=False):
    ref: Ref
    task: str
    index: int
    version: int = 0
    """The Job's `status.version` when the pod was created. Likewise, `attempt` is its `Status.attempt` then."""
    attempt: int = 0
    created: Time = 0.0
    phase: str = "Pending"
    ready: bool = False
    restarts: int = 0
    exit_codes: tuple[int, ...] = ()
    """The exit code of each container that has failed."""
    rejection: str = ""
    """What its kubelet said, if the pod failed without ever running."""
    preempted_because: str = ""
    """For whom the scheduler has evicted the pod, if it has."""
    leaving: bool = False
    out_of_sync: bool = False
    """Whether a controller has decided to delete the pod."""

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")


class _Part(Struct, frozen=True, rename="camel", omit_defaults=True):
    """A part of the status. Its fields are read and written under the names that the CRD gives them."""


class JobState(_Part, frozen=True):
    phase: Phase = Phase.NEW
    reason: str = ""
    message: str = ""
    last_transition_time: str | None = None


class Condition(_Part, frozen=True):
    status: str
    last_transition_time: str | None = None


class TaskCount(_Part, frozen=True):
    phase: dict[str, int] = {}


class Status(_Part, frozen=True):
    state: JobState = field(default_factory=JobState)
    min_available: int = 0
    pending: int = 0
    running: int = 0
    succeeded: int = 0
    failed: int = 0
    terminating: int = 0
    unknown: int = 0
    version: int = 0
    retry_count: int = 0
    running_duration: str = ""
    task_status_count: dict[str, TaskCount] = {}
    controlled_resources: dict[str, str] = {}
    conditions: list[Condition] = []

    @property
    def phase(self) -> Phase:
        return self.state.phase

    @property
    def live(self) -> int:
        return self.pending + self.running + self.terminating + self.unknown

    @property
    def free_restarts(self) -> int:
        count = self.controlled_resources.get(FREE_RESTARTS, "")
        return int(count) if count.isdecimal() and len(count) < 10 else 0

    @property
    def attempt(self) -> int:
        """Returns how many restarts the Job has begun, whether or not they cost a retry."""
        return self.retry_count + self.free_restarts

    def enter(self, phase: Phase, now: Time, reason: str = "", message: str = "") -> Self:
        when = format_time(now)
        conditions = [*(each for each in self.conditions if each.status != phase), Condition(phase, when)]
        return replace(self, state=JobState(phase, reason, message, when), conditions=conditions)

    def with_message(self, reason: str, message: str) -> Self:
        return replace(self, state=replace(self.state, reason=reason, message=message))

    def with_counts(self, pods: Iterable[JobPod]) -> Self:
        totals = dict.fromkeys(("pending", "running", "succeeded", "failed", "unknown", "terminating"), 0)
        by_task: dict[str, dict[str, int]] = {}
        for pod in pods:
            totals["terminating" if pod.leaving else pod.phase.lower()] += 1
            if not pod.leaving:
                phases = by_task.setdefault(pod.task, {})
                phases[pod.phase] = phases.get(pod.phase, 0) + 1
        return replace(self, **totals, task_status_count={task: TaskCount(n) for task, n in by_task.items()})

    def count(self, task: str, phase: str | None = None) -> int:
        phases = self.task_status_count.get(task, TaskCount()).phase
        return phases.get(phase, 0) if phase else sum(phases.values())


def read_status(job: Json) -> Status:
    try:
        return convert("status", without_nulls(job.get("status") or {}), Status)
    except InputError:
        return Status()  # Someone has damaged it, so it is worked out afresh.
