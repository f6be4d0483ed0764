"""Expects when waiting gangs will start, by running a copy of the engine forward with no further arrivals."""

from collections.abc import Callable, Collection, Iterator
from enum import StrEnum
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from muster.engine.engine import Engine
from muster.engine.lifecycle import is_complete
from muster.model.limits import GANG_MEMBERS
from muster.model.objects import Time, intern
from muster.model.pods import Pod, Shape
from muster.model.resources import LIMITS, PODS, Resources
from muster.sim.replay.capture import job_of, with_other_objects
from muster.sim.replay.simulated_cluster import JobRun, SimulatedCluster
from muster.sim.replay.workload import Job
from muster.state.entries import GangKey
from muster.state.gangs import Gang

_LEAST_RUNS = 3
"""One run of other work is enough to order gangs by, but not to tell a user a time."""


class Basis(StrEnum):
    STATED = "stated"
    """All the work that ends before then has stated its length."""
    PREDICTED = "predicted"


class ExpectedStart(NamedTuple):
    time: Time
    basis: Basis


def expected_starts(
    engine: Engine,
    now: Time,
    only: Collection[GangKey] | None = None,
    should_stop: Callable[[], bool] = lambda: False,
) -> dict[GangKey, ExpectedStart]:
    """The engine must be on standby, and is not changed.

    A gang is left out if it would never start, or if it had not started when `should_stop` first said so.
    """
    gangs = [gang for gang in engine.ledger.gangs.values() if gang.placed or gang.waiting or _awaits_pods(gang)]
    wanted = {gang.key for gang in gangs if gang.short() and (only is None or gang.key in only)}
    if not wanted:
        return {}
    jobs = {gang: job for gang in gangs if (job := _job(gang, engine, now))}
    workload = with_other_objects(list(jobs.values()), engine, now)
    cluster = SimulatedCluster(replace(workload, usage=engine.usage.record(now)), engine.profile, engine.settings)
    runs = dict(zip(jobs, cluster.job_runs, strict=True))
    pending = [run for gang, run in runs.items() if gang.key in wanted]
    for _ in cluster.run():
        while pending and pending[-1].started:
            pending.pop()
        if not pending or should_stop():
            break
    guessed_from = min((_end(run) for gang, run in runs.items() if _is_predicted(gang, run.job)), default=inf)
    starts = {gang.key: now + (run.first_wait or 0) for gang, run in runs.items() if gang.key in wanted and run.started}
    return {
        key: ExpectedStart(time, Basis.STATED if time < guessed_from else Basis.PREDICTED)
        for key, time in starts.items()
    }


def _awaits_pods(gang: Gang) -> bool:
    return gang.group is not None and not gang.size and not is_complete(gang)


def _job(gang: Gang, engine: Engine, now: Time) -> Job | None:
    pods = [entry.pod for entry in (*gang.placed.values(), *gang.waiting.values())]
    if not (pods := pods or list(_future_pods(gang, min(engine.settings.scheduler_names)))):
        return None
    is_endless = all(pod.restarts_always and pod.run_limit is None for pod in pods)
    return job_of(gang, pods, None if is_endless else engine.usage.lengths.predict(gang, pods, now, _LEAST_RUNS))


def _future_pods(gang: Gang, scheduler: str) -> Iterator[Pod]:
    """The pods that a group's controller will make: those of its templates, or else equal parts of `minResources`."""
    kinds = [(each.pod, each.replicas) for each in gang.templates if not each.dependent]
    if not kinds and gang.min_resources and gang.min_member:
        asked = {name: total for name, total in gang.min_resources.items() if not name.startswith(LIMITS)}
        part = Resources({name: total // gang.min_member for name, total in asked.items() if total >= gang.min_member})
        kinds = [(Pod(name=gang.key.name, shape=intern(Shape(Resources(part | {PODS: 1})))), gang.min_member)]
    if sum(count for _, count in kinds) > GANG_MEMBERS:
        return
    for pod, count in kinds:
        for index in range(count):
            name, namespace = f"{pod.name}-{index}", gang.key.namespace
            member = replace(pod, name=name, namespace=namespace, uid=f"future/{gang.key}/{name}", created=gang.created)
            yield replace(member, group=gang.key.name, scheduler=scheduler, priority=gang.priority)


def _is_predicted(gang: Gang, job: Job) -> bool:
    return job.runs is not None and job.runs != gang.run_length(job.pods)


def _end(run: JobRun) -> Time:
    return inf if run.since is None or run.job.runs is None else run.since + run.job.runs
