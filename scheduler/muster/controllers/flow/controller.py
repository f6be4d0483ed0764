"""Creates the Job of each step of a JobFlow, once the steps that it depends on have completed."""

from collections import defaultdict
from dataclasses import dataclass, field

from muster.controllers.api import JOB_FLOW, BlockedError, RetryError, Steps
from muster.controllers.conversion import convert
from muster.controllers.flow.spec import JobFlow, Step, read_job_flow
from muster.controllers.flow.status import FlowPhase, FlowStatus, status_of
from muster.controllers.flow.templates import JobTemplateController, TemplateName
from muster.controllers.object_cache import ObjectCache
from muster.controllers.owned_jobs import OwnedJob, OwnedJobs
from muster.controllers.runner import Runner
from muster.controllers.stored import Store, Stored
from muster.model.errors import InputError


@dataclass
class _Memory:
    finished: dict[str, OwnedJob] = field(default_factory=dict)
    """The finished Jobs, by name. One with a short time to live may go before the status has recorded it."""
    awaited: set[str] = field(default_factory=set)
    """The JobTemplates that are missing or invalid."""


class JobFlowController:
    def __init__(self, runner: Runner, cache: ObjectCache) -> None:
        self._runner, self._cache = runner, cache
        self._memory: dict[str, dict[str, _Memory]] = defaultdict(dict)
        self._store = Store(runner, cache, JOB_FLOW, read_job_flow, self._reconcile, self._forget)
        self._templates = JobTemplateController(runner, cache, self._template_changed)
        self._jobs = OwnedJobs(cache, JOB_FLOW, self._job_changed)

    def resume(self) -> None:
        self._templates.resume()
        self._store.resume()

    def _memory_of(self, stored: Stored[JobFlow]) -> _Memory:
        return self._memory[stored.ref.namespace].setdefault(stored.key, _Memory())

    def _forget(self, stored: Stored[JobFlow]) -> None:
        self._memory[stored.ref.namespace].pop(stored.key, None)
        if not self._memory[stored.ref.namespace]:
            del self._memory[stored.ref.namespace]

    def _job_changed(self, key: str, job: OwnedJob) -> None:
        if stored := self._store.by_key.get(key):
            if job.finished:
                self._memory_of(stored).finished[job.ref.name] = job
            self._store.wake(stored)

    def _template_changed(self, template: TemplateName) -> None:
        namespace, name = template
        for key, memory in self._memory.get(namespace, {}).items():
            if name in memory.awaited:
                self._store.wake(self._store.by_key[key])

    def _reconcile(self, stored: Stored[JobFlow]) -> Steps[None]:
        if (flow := stored.spec) is None:
            return
        for index, warning in enumerate(flow.warnings()):
            self._store.warn(stored, "SpecWarning", warning, subject=str(index))
        memory, jobs = self._memory_of(stored), self._jobs.of(stored.ref)
        before = _read_status(stored)
        status = status_of(flow, before, (*memory.finished.values(), *jobs))
        yield from self._store.write_status(stored, status)
        if status.state.phase is FlowPhase.FAILED and before.state != status.state:
            names = ", ".join((*status.failed_jobs, *status.terminated_jobs))
            self._store.warn(stored, "Failed", f"No more steps start, because these Jobs did not complete: {names}")
        if not status.state.phase.is_final:
            yield from self._start_steps(stored, flow, status, memory)
        elif status.state.phase is FlowPhase.SUCCEEDED and flow.deletes_jobs:
            for job in jobs:
                if not job.deleting:
                    yield from self._cache.delete(job.ref)

    def _start_steps(self, stored: Stored[JobFlow], flow: JobFlow, status: FlowStatus, memory: _Memory) -> Steps[None]:
        """Starts every step that is ready. One whose Job is refused does not hold up the others."""
        completed, refused = set(status.completed_jobs), False
        started = {entry.name for entry in status.job_status_list}
        memory.awaited.clear()
        for step in flow.steps:
            ready = completed.issuperset(map(flow.job_name, step.depends_on.targets))
            if ready and flow.job_name(step.name) not in started and stored.key in self._store.by_key:
                try:
                    yield from self._start(flow, step)
                except InputError as error:
                    memory.awaited.add(step.name)
                    self._store.warn(stored, "WaitingForTemplate", f"JobTemplate {step.name}: {error}", step.name)
                except BlockedError as error:
                    refused = True
                    self._store.warn(stored, error.reason, str(error), step.name)
        if refused:
            raise RetryError("a Job was refused")

    def _start(self, flow: JobFlow, step: Step) -> Steps[None]:
        template = self._templates.get((flow.ref.namespace, step.name))
        if template is None or template.spec is None:
            raise InputError(template.error if template else "it does not exist")
        if (yield from self._jobs.create(flow.ref, flow.job(step, template.spec))):
            self._runner.report(flow.ref, "Created", f"Created Job {flow.job_name(step.name)}", warning=False)


def _read_status(stored: Stored[JobFlow]) -> FlowStatus:
    try:
        return convert("status", stored.status, FlowStatus)
    except InputError:
        return FlowStatus()  # Someone has damaged it, so it is worked out afresh.
