"""Turns a real cluster's objects into a workload. Running pods keep running, and waiting ones arrive at once."""

from collections.abc import Sequence
from math import inf

from muster.engine.engine import Engine
from muster.engine.events import Seen
from muster.model.objects import Object, Time
from muster.model.pods import Pod
from muster.sim.replay.workload import Job, Workload
from muster.state.gangs import Gang
from muster.state.settings import Settings


def capture(objects: Sequence[Object], taken: Time, settings: Settings | None = None) -> Workload:
    # Let the engine decide which gang and queue each pod belongs to, so that those rules are in one place.
    engine = Engine(settings)
    for each in sorted(objects, key=lambda each: isinstance(each, Pod)):
        engine.apply(Seen(each), taken)
    gangs = [gang for gang in engine.ledger.gangs.values() if gang.placed or gang.waiting]
    return with_other_objects([_job(gang, taken) for gang in gangs], objects, taken)


def with_other_objects(jobs: Sequence[Job], objects: Sequence[Object], start: Time) -> Workload:
    """Returns a workload of these jobs, in which the objects that are not part of one are there from the start."""
    in_jobs = {each.uid for job in jobs for each in (*job.pods, job.group) if each}
    return Workload(tuple(each for each in objects if each.uid not in in_jobs), tuple(jobs), start)


def job_of(gang: Gang, pods: Sequence[Pod], runs: float | None) -> Job:
    minimum = max(gang.min_member - gang.succeeded, 1)
    return Job(pods=tuple(pods), group=gang.group, queue=gang.queue, minimum=minimum, runs=runs)


def _job(gang: Gang, taken: Time) -> Job:
    pods = [entry.pod for entry in (*gang.placed.values(), *gang.waiting.values())]
    runs = gang.run_length(pods)
    is_known = runs < inf and not any(pod.started and pod.started + runs <= taken for pod in pods)
    return job_of(gang, pods, runs if is_known else None)
