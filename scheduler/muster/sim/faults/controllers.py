"""The controllers that make a job's objects, replace its lost pods and keep its disruption budget."""

from muster.sim.faults.objects import Budget, Group, Job, Pod, Task
from muster.sim.faults.server import ApiServer, WatchEvent


class Controllers:
    def __init__(self, server: ApiServer, uses_claims: bool) -> None:
        self._uses_claims = uses_claims
        self._server, self._clock, self._rng = server, server.clock, server.rng
        self.jobs: dict[str, Job] = {}
        self._unadmitted: set[str] = set()
        server.watchers.append(self._on_change)

    def submit(self, job: Job) -> None:
        self._clock.note("submitted", job)
        self.jobs[job.name] = job
        if job.budget is not None:
            self._server.create(Budget(name=job.name, namespace=job.namespace))
        if job.awaits_admission:
            self._unadmitted.add(job.name)
        else:
            self._make_pods(job)
        if job.grouped:
            self._clock.after(self._rng.choice((0, 0, 0, 3)), self._make_group, job)

    def cancel(self, job: Job) -> None:
        del self.jobs[job.name]
        if group := self._server.named(Group, job.name):
            self._server.remove(group)
        self._clock.after(self._rng.choice((0, 2)), self._delete_pods, job)

    def restart(self, job: Job) -> None:
        self._server.disturb(job.name, "restarts")
        self._delete_pods(job)

    def _on_change(self, change: WatchEvent) -> None:
        before, obj = change.before, change.after
        if isinstance(obj, Group) and obj.name in self._unadmitted and obj.status.get("phase") == "Inqueue":
            self._unadmitted.remove(obj.name)
            self._make_pods(obj.job)
        if not isinstance(obj, Pod) or not isinstance(before, Pod):
            return
        job = obj.job
        if job.budget is not None and before.node:
            self._clock.after(0.5, self._count_budget, job)
        if job.on_loss != "nothing" and obj.outcome != "Succeeded" and (change.gone or obj.outcome == "Failed"):
            self._clock.after(self._rng.choice((0.1, 1, 10)), self._repair, obj)

    def _make_group(self, job: Job) -> None:
        if job.name in self.jobs:
            self._server.create(Group(name=job.name, job=job))

    def _make_pods(self, job: Job) -> None:
        spread = self._rng.choice((0, 0, 0, 5))
        for task in job.tasks:
            for index in range(task.replicas):
                name = f"{job.name}-{task.name}{index}"
                self._clock.after(self._rng.uniform(0, spread), self._make_pod, name, job, task)

    def _make_pod(self, name: str, job: Job, task: Task) -> None:
        if job.name in self.jobs and not self._server.named(Pod, name):
            needs_claim = self._uses_claims and task.requests.gpu > 0
            self._server.create(Pod(name=name, job=job, task=task, gated=job.gated, needs_claim=needs_claim))

    def _repair(self, lost: Pod) -> None:
        if failed := self._server.get(Pod, lost.uid):
            if lost.job.on_loss == "restart":
                self.restart(lost.job)
            else:
                self._server.remove(failed)
        else:
            self._make_pod(lost.name, lost.job, lost.task)

    def _delete_pods(self, job: Job) -> None:
        for pod in self._server.members(job):
            self._server.delete(pod)

    def _count_budget(self, job: Job) -> None:
        if budget := self._server.named(Budget, job.name):
            healthy = sum(pod.is_live and pod.phase == "Running" for pod in self._server.members(job))
            self._server.update(budget, allowed=max(healthy - (job.budget or 0), 0), disrupted=())
