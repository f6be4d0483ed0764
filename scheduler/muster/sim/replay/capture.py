"""Turns a real cluster's objects into a workload. Running pods keep running, and waiting ones arrive at once."""

from collections.abc import Sequence
from math import inf

from msgspec.structs import replace

from muster.engine.engine import Engine
from muster.engine.events import Configured, Seen
from muster.model.devices import DRA
from muster.model.nodes import Node
from muster.model.objects import Object, Time, intern
from muster.model.pods import Pod
from muster.profile import parse
from muster.sim.replay.workload import Job, Workload
from muster.state.gangs import Gang
from muster.state.settings import Settings


def capture(objects: Sequence[Object], taken: Time, settings: Settings | None = None) -> Workload:
    # Let the engine decide which gang and queue each pod belongs to, so that those rules are in one place.
    engine = Engine(settings)
    for each in sorted(objects, key=lambda each: isinstance(each, Pod)):
        engine.apply(Seen(each), taken)
    engine.apply(Configured(parse("")), taken)
    engine.view(taken)
    gangs = [gang for gang in engine.ledger.gangs.values() if gang.placed or gang.waiting]
    return with_other_objects([_job(gang, taken) for gang in gangs], engine, taken)


def with_other_objects(jobs: Sequence[Job], engine: Engine, start: Time) -> Workload:
    """Returns a workload of these jobs, in which the engine's other objects are there from the start.

    Nothing allocates claims in a replay, so devices are only counted, as the amounts that the engine has for them.
    """
    nodes = [replace(node, served_by_classes=frozenset()) for _, node in engine.ledger.nodes]
    others = (each for each in engine.catalog if not isinstance(each, Node) and each.API_VERSION != DRA)
    objects = [*nodes, *others, *(_without_claims(entry.pod) for entry in engine.ledger.entries.values())]
    in_jobs = {each.uid for job in jobs for each in (*job.pods, job.group) if each}
    return Workload(tuple(each for each in objects if each.uid not in in_jobs), tuple(jobs), start)


def job_of(gang: Gang, pods: Sequence[Pod], runs: float | None) -> Job:
    minimum = max(gang.min_member - gang.succeeded, 1)
    return Job(pods=tuple(map(_without_claims, pods)), group=gang.group, queue=gang.queue, minimum=minimum, runs=runs)


def _without_claims(pod: Pod) -> Pod:
    if not (pod.claims or pod.extended_claim):
        return pod
    return replace(pod, claims=(), extended_claim="", shape=intern(replace(pod.shape, claims=())))


def _job(gang: Gang, taken: Time) -> Job:
    pods = [entry.pod for entry in (*gang.placed.values(), *gang.waiting.values())]
    runs = gang.run_length(pods)
    is_known = runs < inf and not any(pod.started and pod.started + runs <= taken for pod in pods)
    return job_of(gang, pods, runs if is_known else None)
