"""Runs short jobs on a full cluster while the leading replica is killed and the API server restarted, many times."""

import asyncio
import contextlib
import json
import random
import time
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import aiohttp
import typer

from benchmarks.claim_history import ClaimHistory
from benchmarks.pod_history import GangSize, PodHistory
from benchmarks.workloads import evicting_configuration
from muster.sandbox.api import ApiError, Json
from muster.sandbox.cluster import Cluster
from muster.sandbox.control_plane import ControlPlane
from muster.sandbox.devices import claim_template, device_class, resource_slice, using
from muster.sandbox.objects import gang, manifest, nodes, pod, priority_class, queue
from muster.sandbox.replica import Replica
from muster.sandbox.waiting import eventually

_STALLED = 300
"""Seconds in which no pod ends, after which the run has failed."""
_SHORT_LEASE = (
    "--leader-elect-lease-duration=5s",
    "--leader-elect-renew-deadline=3s",
    "--leader-elect-retry-period=500ms",
)
_NODE_CPU = 8
_NODE_DEVICES = 2
_HIGH, _OTHER_QUEUE, _TEMPLATE = "high", "other", "gpu"


class _Job(NamedTuple):
    name: str
    size: GangSize
    seconds: float
    is_volcano_job: bool
    queue: str
    priority: str | None
    has_claims: bool

    @classmethod
    def draw(cls, index: int, rng: random.Random) -> "_Job":
        """One job in ten may preempt, and one in ten may reclaim. In one of five, each pod claims a device."""
        size = GangSize(rng.choice((1, 1, 2, 4)), rng.choice((1, 2, 3)))
        standing = rng.choices([("default", None), ("default", _HIGH), (_OTHER_QUEUE, None)], (8, 1, 1))[0]
        return cls(f"job-{index}", size, rng.uniform(2, 8), index % 2 == 0, *standing, index % 5 == 0)

    @property
    def may_evict(self) -> bool:
        return self.priority == _HIGH or self.queue == _OTHER_QUEUE

    def objects(self) -> list[Json]:
        members, cpu = self.size
        claims = using(template=_TEMPLATE) if self.has_claims else {}
        options = {"priority": self.priority, "cpu": cpu, "run_for": self.seconds, "spec": claims}
        if not self.is_volcano_job:
            return gang(self.name, members, queue=self.queue, **options)
        model = pod(self.name, **options)
        metadata = {key: model["metadata"][key] for key in ("labels", "annotations")}
        tasks = [{"name": "worker", "replicas": members, "template": {"metadata": metadata, "spec": model["spec"]}}]
        spec = {"queue": self.queue, "priorityClassName": self.priority, "tasks": tasks}
        return [manifest("batch.volcano.sh/v1alpha1", "Job", self.name, spec=spec)]


def chaos(
    jobs: Annotated[int, typer.Option(min=1, help="Half are Volcano Jobs, half PodGroups.")] = 5000,
    node_count: Annotated[int, typer.Option("--nodes", min=2)] = 10,
    kills: Annotated[int, typer.Option(min=0, help="SIGKILLs of the leader.")] = 20,
    restarts: Annotated[int, typer.Option(min=0, help="SIGKILLs of the API server.")] = 3,
    seed: Annotated[int, typer.Option(help="Decides the jobs and the order of the faults.")] = 1,
    no_gangs: Annotated[bool, typer.Option("--no-gangs", help="Leave the gang plugin out. The run must fail.")] = False,
) -> None:
    """Exit with 1 unless every job ends, with no gang half placed, no pod rejected and nothing run or given twice."""
    rng = random.Random(seed)
    faults = ["leader"] * kills + ["API server"] * restarts
    rng.shuffle(faults)
    work = [_Job.draw(index, rng) for index in range(jobs)]
    if not asyncio.run(_chaos(node_count, work, faults, evicting_configuration(gangs=not no_gangs, by_past_use=True))):
        raise typer.Exit(1)


async def _chaos(node_count: int, work: list[_Job], faults: list[str], configuration: str) -> bool:
    async with Cluster.fresh() as (cluster, plane):
        machines = nodes(node_count, cpu=_NODE_CPU)
        history = PodHistory(
            {job.name: job.size for job in work}, {each["metadata"]["name"]: _NODE_CPU for each in machines}
        )
        cluster.kubelets.watchers.append(history.observe)
        await cluster.configure(configuration)
        await cluster.create(machines, priority_class(_HIGH, 10), queue(_OTHER_QUEUE))
        slices = [resource_slice(each["metadata"]["name"], _NODE_DEVICES) for each in machines]
        await cluster.create(device_class(), claim_template(_TEMPLATE), slices)
        await cluster.start_controllers("resourceclaim-controller")
        await _submit(cluster, [job for job in work if not job.may_evict])
        began = time.monotonic()
        claims = ClaimHistory()
        beside = asyncio.gather(_replace_evicted_pods(cluster, history, work), claims.follow(cluster))
        try:
            await _run(cluster, plane, work, faults)
        finally:
            beside.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await beside
        took, usage = time.monotonic() - began, await cluster.run("muster", "usage", "-o", "json")
        recorded = sum(row["hours"] for row in json.loads(usage.stdout)["rows"] if row["resource"] == "cpu")
        rejections, twice = cluster.kubelets.rejections, history.ran_twice()
        print(
            f"{len(work):,} jobs ({_pod_count(work):,} pods, {node_count} nodes) took {took:.0f} s,"
            f" through {faults.count('leader')} kills of the leader, {faults.count('API server')} of the API server"
            f" and {history.evictions.total():,} evictions. {len(history.half_placed)} pods were bound without room"
            f" for their gang, the kubelets rejected {len(rejections)}, and {len(twice)} ran twice."
            f" {len(claims.allocated):,} claims were allocated, and {len(claims.doubled)} devices twice."
            f" {recorded:.2f} cpu-hours were recorded, and the kubelets saw {history.cpu_hours:.2f}.",
            *claims.doubled[:10],
            *history.half_placed[:10],
            *rejections[:10],
            *(f"{name} ran twice" for name in twice[:10]),
            sep="\n",
        )
        return not (history.half_placed or rejections or twice or claims.doubled)


async def _run(cluster: Cluster, plane: ControlPlane, work: list[_Job], faults: list[str]) -> None:
    """Spreads the faults by progress. Jobs that may evict arrive before each, so that it strikes evictions too."""
    kubelets, total = cluster.kubelets, _pod_count(work)
    evicting, stages = [job for job in work if job.may_evict], len(faults) + 1
    early = total - _pod_count(evicting)
    replicas = [await cluster.start_muster(*_SHORT_LEASE, wait=False) for _ in range(2)]
    for stage, fault in enumerate([None, *faults]):
        await _until_ended(cluster, replicas, early * (stage + 1) // (stages + 1))
        await _submit(cluster, evicting[stage::stages])
        if fault:
            typer.echo(f"{kubelets.succeeded.total():,} of {total:,} pods done: killing the {fault}", err=True)
        if fault == "leader":
            leader = await eventually(lambda: _leader(replicas), within=_STALLED, what="a leader")
            leader.process.kill()
            replicas[replicas.index(leader)] = await cluster.start_muster(*_SHORT_LEASE, wait=False)
        elif fault:
            await plane.restart_api()
    await _until_ended(cluster, replicas, total)
    if not kubelets.rejections:
        await eventually(lambda: _all_completed(cluster), within=_STALLED, what="every job to be Completed")
    for replica in replicas:
        await replica.until_ready()


def _pod_count(work: Sequence[_Job]) -> int:
    return sum(job.size.members for job in work)


async def _submit(cluster: Cluster, work: Sequence[_Job]) -> None:
    await cluster.create(body for job in work for body in job.objects())


async def _replace_evicted_pods(cluster: Cluster, history: PodHistory, work: Sequence[_Job]) -> None:
    """Acts as the controller of the bare PodGroups. muster's own controller looks after the Volcano Jobs."""
    bodies = {body["metadata"]["name"]: body for job in work for body in job.objects() if body["kind"] == "Pod"}
    while True:
        for name in history.deleted & bodies.keys():
            with contextlib.suppress(ApiError, aiohttp.ClientError):  # It is tried again until the pod is seen.
                await cluster.create(bodies[name])
        await asyncio.sleep(0.2)


async def _until_ended(cluster: Cluster, replicas: list[Replica], count: int) -> None:
    def ended() -> int:
        for replica in replicas:
            replica.process.require_alive()
        return cluster.kubelets.succeeded.total() + len(cluster.kubelets.rejections)

    while (so_far := ended()) < count:
        await eventually(lambda: ended() > so_far, within=_STALLED, what=f"more than {so_far} pods to end")


async def _leader(replicas: list[Replica]) -> Replica | None:
    for replica in replicas:
        if await replica.ready() and await replica.metric("muster_leading", role="scheduler"):
            return replica
    return None


async def _all_completed(cluster: Cluster) -> bool:
    await asyncio.sleep(1)  # These listings are long.
    phases = [job["status"]["state"]["phase"] for job in await cluster.items("Job")]
    phases += [group["status"]["phase"] for group in await cluster.items("PodGroup")]
    return set(phases) == {"Completed"}


if __name__ == "__main__":
    typer.run(chaos)
