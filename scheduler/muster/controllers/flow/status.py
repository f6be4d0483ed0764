"""Works out a JobFlow's status, which is also its record of the steps whose Jobs have finished and gone."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import field
from msgspec.structs import replace

from muster.controllers.flow.spec import JobFlow
from muster.controllers.owned_jobs import OwnedJob
from muster.controllers.spec import Part
from muster.controllers.status import FINISHED, Phase, TaskCount

_HISTORY = 8
"""This many of each Job's latest phases are kept."""
_LISTS = {
    Phase.NEW: "pending_jobs",
    Phase.PENDING: "pending_jobs",
    Phase.RUNNING: "running_jobs",
    Phase.COMPLETING: "running_jobs",
    Phase.TERMINATING: "running_jobs",
    Phase.COMPLETED: "completed_jobs",
    Phase.FAILED: "failed_jobs",
    Phase.TERMINATED: "terminated_jobs",
}


class FlowPhase(StrEnum):
    NEW = ""
    PENDING = "Pending"
    RUNNING = "Running"
    SUCCEEDED = "Succeed"
    TERMINATING = "Terminating"
    FAILED = "Failed"

    @property
    def is_final(self) -> bool:
        return self in (FlowPhase.SUCCEEDED, FlowPhase.FAILED)


class _Period(Part):
    state: Phase = Phase.NEW
    start_timestamp: str | None = None
    end_timestamp: str | None = None


class _JobEntry(Part):
    name: str = ""
    state: Phase = Phase.NEW
    start_timestamp: str | None = None
    end_timestamp: str | None = None
    restart_count: int = 0
    running_histories: list[_Period] = []


class _Condition(Part):
    phase: Phase = Phase.NEW
    create_time: str | None = None
    running_duration: str = ""
    task_status_count: dict[str, TaskCount] = {}


class _State(Part):
    phase: FlowPhase = FlowPhase.NEW


class FlowStatus(Part):
    state: _State = field(default_factory=_State)
    pending_jobs: list[str] = []
    running_jobs: list[str] = []
    completed_jobs: list[str] = []
    failed_jobs: list[str] = []
    terminated_jobs: list[str] = []
    un_know_jobs: list[str] = []
    job_status_list: list[_JobEntry] = []
    conditions: dict[str, _Condition] = {}


def status_of(flow: JobFlow, before: FlowStatus, jobs: Iterable[OwnedJob]) -> FlowStatus:
    """Returns the status that follows from the Jobs. One that has gone without finishing is dropped from it."""
    previous = {entry.name: entry for entry in before.job_status_list}
    entries = {name: entry for name, entry in previous.items() if entry.state in FINISHED}
    conditions = {name: each for name, each in before.conditions.items() if name in entries}
    for job in jobs:
        name, own = job.ref.name, job.status
        entries[name] = _entry(job, previous.get(name, _JobEntry()).running_histories)
        conditions[name] = _Condition(own.phase, job.created, own.running_duration, own.task_status_count)
    status = FlowStatus(job_status_list=[entries[name] for name in sorted(entries)], conditions=conditions)
    for entry in status.job_status_list:
        getattr(status, _LISTS.get(entry.state, "un_know_jobs")).append(entry.name)
    status.state = before.state if before.state.phase.is_final else _State(_phase(flow, before.state.phase, status))
    return status


def _entry(job: OwnedJob, history: list[_Period]) -> _JobEntry:
    phase, since = job.status.phase, job.status.state.last_transition_time
    if phase and (not history or history[-1].state is not phase):
        history = [*history[:-1], *(replace(each, end_timestamp=since) for each in history[-1:]), _Period(phase, since)]
    ended = since if job.finished else None
    return _JobEntry(job.ref.name, phase, job.created, ended, job.status.retry_count, history[-_HISTORY:])


def _phase(flow: JobFlow, before: FlowPhase, status: FlowStatus) -> FlowPhase:
    wanted = {flow.job_name(step.name) for step in flow.steps}
    if wanted.intersection((*status.failed_jobs, *status.terminated_jobs)):
        return FlowPhase.FAILED
    if wanted.issubset(status.completed_jobs):
        return FlowPhase.SUCCEEDED
    started = before is FlowPhase.RUNNING or status.running_jobs or status.completed_jobs
    return FlowPhase.RUNNING if started else FlowPhase.PENDING
