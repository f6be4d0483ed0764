"""What is replayed: a cluster, and the jobs that come to it. Every source of work is read into these values."""

from msgspec import Struct
from msgspec.structs import replace

from muster.model.groups import PodGroup
from muster.model.objects import Object, Time
from muster.model.pods import Pod
from muster.model.usage import UsageRecord

START: Time = 1_800_000_000.0
"""When a workload with no date of its own begins."""
SCHEDULER = "muster"
PODS_ON_A_NODE = 110


class Job(Struct, frozen=True, kw_only=True, gc=False):
    """A gang, or a pod on its own."""

    pods: tuple[Pod, ...]
    group: PodGroup | None = None
    queue: str = "default"
    minimum: int = 1
    """How many of `pods` must have nodes for it to run."""
    arrives: float = 0.0
    """In seconds from the start."""
    runs: float | None = None
    """How many seconds it runs for. None means that it never ends."""

    @property
    def name(self) -> str:
        """The namespace and the name of its PodGroup, or of its only pod."""
        subject = self.group or self.pods[0]
        return f"{subject.namespace}/{subject.name}"


class Workload(Struct, frozen=True):
    objects: tuple[Object, ...]
    """The nodes, the queues and whatever else is there from the start."""
    jobs: tuple[Job, ...]
    start: Time = START
    usage: UsageRecord | None = None
    """What was recorded before the start."""

    def endless(self) -> "Workload":
        """Returns a copy in which no job ends. Its pods say so, so that the engine makes no reservations for them."""
        jobs = (
            replace(job, runs=None, pods=tuple(replace(pod, restarts_always=True) for pod in job.pods))
            for job in self.jobs
        )
        return replace(self, jobs=tuple(jobs))

    def without_estimates(self) -> "Workload":
        """Returns a copy in which no job states its length."""
        jobs = (
            replace(
                job,
                pods=tuple(replace(pod, run_limit=None) for pod in job.pods),
                group=job.group and replace(job.group, run_estimate=None),
            )
            for job in self.jobs
        )
        return replace(self, jobs=tuple(jobs))
