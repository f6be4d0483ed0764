"""Runs short jobs while the leading replica is killed and the API server restarted, again and again."""

import asyncio
import random
import time
from typing import Annotated

import typer

from muster.sandbox.api import Json
from muster.sandbox.cluster import Cluster
from muster.sandbox.objects import gang, manifest, nodes, pod
from muster.sandbox.replica import Replica
from muster.sandbox.waiting import eventually

_STALLED = 300
"""Seconds in which no pod ends, after which the run has failed."""
_SHORT_LEASE = (
    "--leader-elect-lease-duration=5s",
    "--leader-elect-renew-deadline=3s",
    "--leader-elect-retry-period=500ms",
)


def chaos(
    jobs: Annotated[int, typer.Option(min=1, help="Half are Volcano Jobs, half PodGroups.")] = 5000,
    node_count: Annotated[int, typer.Option("--nodes", min=2)] = 40,
    kills: Annotated[int, typer.Option(min=0, help="SIGKILLs of the leader.")] = 20,
    restarts: Annotated[int, typer.Option(min=0, help="SIGKILLs of the API server.")] = 3,
    seed: Annotated[int, typer.Option(help="Decides the jobs and the order of the faults.")] = 1,
) -> None:
    """Exit with 1 unless every job ends, with no pod rejected by a kubelet and none run twice."""
    rng = random.Random(seed)
    faults = ["leader"] * kills + ["API server"] * restarts
    rng.shuffle(faults)
    work = [(rng.choice((1, 1, 2, 4)), rng.choice((1, 2, 3)), rng.uniform(0.1, 1)) for _ in range(jobs)]
    if not asyncio.run(_chaos(node_count, work, faults)):
        raise typer.Exit(1)


async def _chaos(node_count: int, work: list[tuple[int, int, float]], faults: list[str]) -> bool:
    total = sum(size for size, _, _ in work)
    async with Cluster.fresh() as (cluster, plane):
        kubelets = cluster.kubelets
        await cluster.create(nodes(node_count, cpu=8))
        await cluster.create(body for index, job in enumerate(work) for body in _job(index, *job))
        began = time.monotonic()
        replicas = [await cluster.start_muster(*_SHORT_LEASE, wait=False) for _ in range(2)]
        # Faults are spread by progress, so that each strikes while work is under way.
        for number, fault in enumerate(faults, 1):
            await _until_ended(cluster, replicas, total * number // (len(faults) + 2))
            typer.echo(f"{kubelets.succeeded.total():,} of {total:,} pods done: killing the {fault}", err=True)
            if fault == "leader":
                leader = await eventually(lambda: _leader(replicas), within=_STALLED, what="a leader")
                leader.process.kill()
                replicas[replicas.index(leader)] = await cluster.start_muster(*_SHORT_LEASE, wait=False)
            else:
                await plane.restart_api()
        await _until_ended(cluster, replicas, total)
        if not kubelets.rejections:
            await eventually(lambda: _all_completed(cluster), within=_STALLED, what="every job to be Completed")
        for replica in replicas:
            await replica.until_ready()
        twice = kubelets.ever_bound.total() - total
        print(
            f"{len(work):,} jobs ({total:,} pods, {node_count} nodes) took {time.monotonic() - began:.0f} s,"
            f" through {faults.count('leader')} kills of the leader and {faults.count('API server')} of the"
            f" API server. The kubelets rejected {len(kubelets.rejections)} pods, and {twice} ran twice.",
            *kubelets.rejections[:10],
            sep="\n",
        )
        return not kubelets.rejections and not twice


def _job(index: int, size: int, cpu: int, seconds: float) -> list[Json]:
    name = f"job-{index}"
    if index % 2:
        return gang(name, size, cpu=cpu, run_for=seconds)
    model = pod(name, cpu=cpu, run_for=seconds)
    template = {"metadata": {"annotations": model["metadata"]["annotations"]}, "spec": model["spec"]}
    tasks = [{"name": "worker", "replicas": size, "template": template}]
    return [manifest("batch.volcano.sh/v1alpha1", "Job", name, spec={"tasks": tasks})]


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
