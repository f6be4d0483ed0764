"""Starts each run of a CronJob once, and deletes the Jobs that its history has no room for.

A run has started if its Job exists, or if the status says so. The Job is created before the status is written, so a
crash loses no run. The status is written before any Job is deleted, so a crash repeats none.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from muster.codec.fields import Json, format_time, parse_time
from muster.controllers.api import CRON_JOB, Steps
from muster.controllers.cron.spec import SCHEDULED_AT, Concurrency, CronJob, read_cron_job
from muster.controllers.object_cache import ObjectCache
from muster.controllers.owned_jobs import OwnedJob, OwnedJobs
from muster.controllers.runner import Runner
from muster.controllers.spec import Part
from muster.controllers.status import Phase
from muster.controllers.stored import Store, Stored
from muster.model.objects import Time


class _Status(Part):
    active: list[Json] = []
    last_schedule_time: str | None = None
    last_successful_time: str | None = None


@dataclass
class _Latest:
    """The times of the latest run and the latest success. They are remembered after their Jobs have gone."""

    run: Time = 0.0
    success: Time = 0.0

    def include(self, run: str | None, success: str | None) -> None:
        self.run = max(self.run, parse_time(run) or 0.0)
        self.success = max(self.success, parse_time(success) or 0.0)

    def include_job(self, job: OwnedJob) -> None:
        completed = job.status.state.last_transition_time if job.status.phase is Phase.COMPLETED else None
        self.include(job.annotations.get(SCHEDULED_AT), completed)


class CronJobController:
    def __init__(self, runner: Runner, cache: ObjectCache) -> None:
        self._runner, self._cache = runner, cache
        self._latest: dict[str, _Latest] = defaultdict(_Latest)
        self._store = Store(runner, cache, CRON_JOB, read_cron_job, self._reconcile, self._forget)
        self._jobs = OwnedJobs(cache, CRON_JOB, self._job_changed)

    def resume(self) -> None:
        self._store.resume()

    def _job_changed(self, key: str, job: OwnedJob) -> None:
        if stored := self._store.by_key.get(key):
            self._latest[key].include_job(job)
            self._store.wake(stored)

    def _forget(self, stored: Stored[CronJob]) -> None:
        self._latest.pop(stored.key, None)

    def _reconcile(self, stored: Stored[CronJob]) -> Steps[Time | None]:
        latest, jobs = self._latest[stored.key], self._jobs.of(stored.ref)
        latest.include(stored.status.get("lastScheduleTime"), stored.status.get("lastSuccessfulTime"))
        for job in jobs:
            latest.include_job(job)
        yield from self._store.write_status(stored, _status(latest, jobs))
        if (cron_job := stored.spec) is None:
            return None
        for job in _beyond_history(cron_job, jobs):
            yield from self._delete(cron_job, job, "the history has no room for it")
        if cron_job.spec.suspend:
            return None
        previous = latest.run or cron_job.created
        if due := cron_job.schedule.latest(previous, self._runner.now):
            yield from self._start(stored, cron_job, previous, due)
        return cron_job.schedule.following(due or previous)

    def _start(self, stored: Stored[CronJob], cron_job: CronJob, previous: Time, due: Time) -> Steps[None]:
        body, run = cron_job.job(due), f"The run of {cron_job.local(due)}"
        active = [job for job in self._jobs.of(stored.ref) if not job.finished]
        if cron_job.is_too_late(due, self._runner.now):
            self._store.warn(stored, "MissSchedule", f"{run} is skipped, because its startingDeadlineSeconds are over")
            return
        if active and cron_job.spec.concurrency_policy is Concurrency.FORBID:
            self._store.warn(stored, "ForbidConcurrent", f"{run} waits for the Job {active[0].ref.name} to finish")
            return
        for job in active if cron_job.spec.concurrency_policy is Concurrency.REPLACE else ():
            if not job.deleting and job.ref.name != body["metadata"]["name"]:
                yield from self._delete(cron_job, job, "the next run replaces it")
        if (yield from self._jobs.create(stored.ref, body)):
            self._runner.report(
                stored.ref, "SuccessfulCreate", f"Created Job {body['metadata']['name']}", warning=False
            )
            if (first := cron_job.schedule.following(previous)) and first < due:
                message = f"{run} stands for all that have been due since {cron_job.local(first)}"
                self._store.warn(stored, "MissSchedule", message)

    def _delete(self, cron_job: CronJob, job: OwnedJob, why: str) -> Steps[None]:
        yield from self._cache.delete(job.ref)
        self._runner.report(cron_job.ref, "SuccessfulDelete", f"Deleted Job {job.ref.name}: {why}", warning=False)


def _status(latest: _Latest, jobs: Collection[OwnedJob]) -> _Status:
    active = sorted((job.ref for job in jobs if not job.finished), key=lambda ref: ref.name)
    return _Status(
        [
            {
                "apiVersion": ref.api_version,
                "kind": ref.kind,
                "namespace": ref.namespace,
                "name": ref.name,
                "uid": ref.uid,
            }
            for ref in active
        ],
        format_time(latest.run) if latest.run else None,
        format_time(latest.success) if latest.success else None,
    )


def _beyond_history(cron_job: CronJob, jobs: Collection[OwnedJob]) -> Iterator[OwnedJob]:
    room = {True: cron_job.spec.successful_jobs_history_limit, False: cron_job.spec.failed_jobs_history_limit}
    for job in sorted(jobs, key=lambda job: (job.created, job.ref.name), reverse=True):
        if job.finished and not job.deleting:
            succeeded = job.status.phase is Phase.COMPLETED
            room[succeeded] -= 1
            if room[succeeded] < 0:
                yield job
