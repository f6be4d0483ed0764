"""Passes pods through one daemon, and checks that neither memory nor metric series pile up."""

import asyncio
import contextlib
from typing import Annotated

import typer

from benchmarks.trials import UNLIMITED, resident
from benchmarks.workloads import submit
from muster.sandbox.api import Json, concurrently
from muster.sandbox.cluster import Cluster
from muster.sandbox.objects import gang, nodes, queue
from muster.sandbox.replica import Replica
from muster.sandbox.waiting import UnmetError, eventually

MARK = "passing"
"""In the name of every object that comes and goes."""
_GANG = 20
_PODS = "/api/v1/namespaces/default/pods"
_CREATED_QUEUES = 2


def soak(
    pods: Annotated[int, typer.Option(min=1, help="How many pods come and go.")] = 100_000,
    wave: Annotated[int, typer.Option(min=2 * _GANG, help="How many exist at a time.")] = 1000,
    growth: Annotated[float, typer.Option(help="Percent by which memory may grow after the first fifth.")] = 10,
) -> None:
    """Exit with 1 if memory grew, or a metric series outlived its object."""
    if not asyncio.run(_soak(max(5, pods // wave), wave // _GANG, growth)):
        raise typer.Exit(1)


async def _soak(waves: int, gangs: int, growth: float) -> bool:
    async with Cluster.fresh(kubelets=False) as (cluster, _):
        daemon = await cluster.start_muster(*UNLIMITED)
        memory = []
        for number in range(1, waves + 1):
            await _wave(cluster, daemon, number, gangs)
            memory.append(resident(daemon.process))
            typer.echo(f"{number * gangs * _GANG:,} pods: {memory[-1]:.1f} MiB", err=True)
        early, grown = memory[waves // 5 - 1], 100 * (memory[-1] / memory[waves // 5 - 1] - 1)
        stale = await _stale_series(daemon)
        print(
            f"{waves * gangs * _GANG:,} pods came and went. Memory went from {early:.1f} MiB after the first fifth"
            f" to {memory[-1]:.1f} MiB ({grown:+.1f}%). {len(stale)} metric series outlived their objects.",
            *stale[:10],
            sep="\n",
        )
        return grown <= growth and not stale


async def _wave(cluster: Cluster, daemon: Replica, number: int, count: int) -> None:
    """Nodes, a queue, gangs and shapes that were never seen before, and all gone afterwards."""
    name = f"{MARK}-{number}"
    # There is room for all but one gang, which waits, and is told why, until the first has succeeded.
    fixtures: list[Json] = [queue(name), *nodes(count - 1, name, cpu=_GANG)]
    gangs = [gang(f"{name}-{i}", _GANG, queue=name, cpu=1, memory=f"{number * 1000 + i}Ki") for i in range(count)]
    await cluster.create(fixtures)
    await submit(cluster, gangs[:1])
    await _until_bound(daemon, ((number - 1) * count + 1) * _GANG)
    await submit(cluster, gangs[1:])
    await _until_bound(daemon, (number * count - 1) * _GANG)
    finished = {"status": {"phase": "Succeeded"}}
    await concurrently(
        cluster.request("PATCH", f"{_PODS}/{pod['metadata']['name']}/status", finished) for pod in gangs[0][1:]
    )
    await _until_bound(daemon, number * count * _GANG)
    await cluster.request("DELETE", _PODS, {"gracePeriodSeconds": 0})
    for batch in [each[0] for each in gangs], fixtures:
        await concurrently(cluster.delete(body["kind"], body["metadata"]["name"]) for body in batch)


async def _until_bound(daemon: Replica, pods: int) -> None:
    async def bound() -> bool:
        await asyncio.sleep(0.2)
        return await daemon.metric("muster_requests_total", urgency="scheduling", code="201") >= pods + _CREATED_QUEUES

    await eventually(bound, within=300, what=f"{pods} pods to have been bound")


async def _stale_series(daemon: Replica) -> list[str]:
    stale: list[str] = []

    async def none_left() -> bool:
        stale[:] = [f"{each.name}{each.labels}" for each in await daemon.samples() if MARK in str(each.labels)]
        return not stale

    with contextlib.suppress(UnmetError):
        await eventually(none_left, within=15)
    return stale


if __name__ == "__main__":
    typer.run(soak)
