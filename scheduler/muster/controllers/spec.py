"""Defines the types of a Job's spec. `read_job` makes them, with every default filled in."""

from enum import StrEnum
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from muster.codec.fields import Json
from muster.model.durations import parse_duration
from muster.model.objects import Ref, Time

Count = Annotated[int, Meta(ge=0, lt=2**31)]
Positive = Annotated[int, Meta(ge=1, lt=2**31)]
UNSET = -1


class Action(StrEnum):
    ABORT = "AbortJob"
    COMPLETE = "CompleteJob"
    RESTART_JOB = "RestartJob"
    RESTART_PARTITION = "RestartPartition"
    RESTART_POD = "RestartPod"
    RESTART_TASK = "RestartTask"
    RESUME = "ResumeJob"
    TERMINATE = "TerminateJob"


PARTIAL_RESTARTS = frozenset({Action.RESTART_TASK, Action.RESTART_PARTITION, Action.RESTART_POD})


class PolicyEvent(StrEnum):
    ANY = "*"
    GROUP_UNKNOWN = "Unknown"
    JOB_UPDATED = "JobUpdated"
    POD_EVICTED = "PodEvicted"
    POD_FAILED = "PodFailed"
    POD_PENDING = "PodPending"
    TASK_COMPLETED = "TaskCompleted"
    TASK_FAILED = "TaskFailed"


class Part(Struct, rename="camel", omit_defaults=True):
    """A part of the spec. Its fields are read and written under the names that the CRD gives them."""


class Policy(Part):
    action: Action
    event: PolicyEvent | None = None
    events: list[PolicyEvent] = []
    exit_code: int | None = None
    timeout: str | None = None

    @property
    def all_events(self) -> set[PolicyEvent]:
        return {*self.events, self.event} if self.event else set(self.events)

    @property
    def delay(self) -> float:
        return parse_duration(self.timeout) if self.timeout else 0.0


class Dependency(Part):
    name: list[str] = []
    iteration: str = "all"


class Partitions(Part):
    total_partitions: Positive
    partition_size: Positive
    min_partitions: Count = 0
    network_topology: Json | None = None


class Task(Part):
    name: str = ""
    replicas: Count = 0
    min_available: Count = UNSET
    max_retry: Annotated[int, Meta(ge=-1)] = 0
    template: Json = {}
    policies: list[Policy] = []
    depends_on: Dependency = field(default_factory=Dependency)
    topology_policy: Literal["", "none", "best-effort", "restricted", "single-numa-node"] = ""
    partition_policy: Partitions | None = None

    @property
    def pod_spec(self) -> Json:
        spec: Json = self.template["spec"]
        return spec

    def partition(self, index: int) -> int | None:
        return index // self.partition_policy.partition_size if self.partition_policy else None


class Volume(Part):
    mount_path: Annotated[str, Meta(pattern="^[^:]+$")]
    volume_claim_name: str = ""
    volume_claim: Json | None = None


class Spec(Part):
    tasks: Annotated[list[Task], Meta(min_length=1)]
    scheduler_name: str = ""
    queue: str = ""
    priority_class_name: str = ""
    min_available: Count = 0
    min_success: Positive | None = None
    max_retry: Count = 0
    ttl_seconds_after_finished: Count | None = None
    running_estimate: str = ""
    network_topology: Json | None = None
    plugins: dict[str, list[str]] = {}
    policies: list[Policy] = []
    volumes: list[Volume] = []


class Job(Struct):
    ref: Ref
    created: Time
    labels: dict[str, str]
    annotations: dict[str, str]
    spec: Spec
    tasks: dict[str, Task]
    warnings: list[str] = []
    """Describes each setting in the spec that has no effect, or an effect that its author may not expect."""

    @property
    def replicas(self) -> int:
        return sum(task.replicas for task in self.spec.tasks)

    @property
    def task_minimums_bind(self) -> bool:
        """Returns whether each task must have its own minimum. That is so unless they add up to more than the Job's."""
        return sum(task.min_available for task in self.spec.tasks) <= self.spec.min_available

    def pod_name(self, task: Task, index: int) -> str:
        return f"{self.ref.name}-{task.name}-{index}"

    def host(self, task: Task, index: int) -> str:
        hostname = task.pod_spec.get("hostname") or self.pod_name(task, index)
        return f"{hostname}.{task.pod_spec.get('subdomain') or self.ref.name}"

    def hosts(self, task: Task) -> list[str]:
        """Returns the host names of the task's pods. A name that several pods share is listed once."""
        count = min(task.replicas, 1) if task.pod_spec.get("hostname") else task.replicas
        return [self.host(task, index) for index in range(count)]
