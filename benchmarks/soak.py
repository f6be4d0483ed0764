"""Passes pods through one daemon, and checks that neither memory nor metric series pile up."""

import asyncio
import contextlib
from typing import Annotated

import typer

from benchmarks.trials import UNLIMITED, resident
from benchmarks.workloads import submit
from muster.sandbox.api import Json, side_by_side
from muster.sandbox.cluster import Cluster
from muster.sandbox.objects import gang, nodes, queue
from muster.sandbox.replica import Replica
from muster.sandbox.waiting import UnmetError, eventually

MARK = "passing"
"""In the name of every object that comes and goes."""
_GANG = 4


def soak(
    pods: Annotated[int, typer.Option(min=1, help="How many pods come and go.")] = 100_000,
    wave: Annotated[int, typer.Option(min=_GANG, help="How many exist at a time.")] = 1000,
    growth: Annotated[float, typer.Option(help="Percent by which memory may grow after the first fifth.")] = 10,
) -> None:
    """Exit with 1 if memory grew, a metric series outlived its object, or a kubelet rejected a pod."""
    if not asyncio.run(_soak(max(5, pods // wave), wave // _GANG, growth)):
        raise typer.Exit(1)


async def _soak(waves: int, gangs: int, growth: float) -> bool:
    async with Cluster.fresh() as (cluster, _):
        daemon = await cluster.start_muster(*UNLIMITED)
        memory = []
        for number in range(1, waves + 1):
            await _wave(cluster, number, gangs)
            memory.append(resident(daemon.process))
            typer.echo(f"{number * gangs * _GANG:,} pods: {memory[-1]:.1f} MiB", err=True)
        early, grown = memory[waves // 5 - 1], 100 * (memory[-1] / memory[waves // 5 - 1] - 1)
        stale, rejections = await _stale_series(daemon), cluster.kubelets.rejections
        print(
            f"{waves * gangs * _GANG:,} pods came and went. Memory went from {early:.1f} MiB after"
            f" the first fifth to {memory[-1]:.1f} MiB ({grown:+.1f}%). {len(stale)} metric series outlived"
            f" their objects, and the kubelets rejected {len(rejections)} pods.",
            *stale[:10],
            *rejections[:10],
            sep="\n",
        )
        return grown <= growth and not stale and not rejections


async def _wave(cluster: Cluster, number: int, count: int) -> None:
    """Nodes, a queue, gangs and shapes that were never seen before, and all gone afterwards."""
    name = f"{MARK}-{number}"
    # There is room for about half, so that the rest wait, and are told why.
    stage: list[Json] = [queue(name), *nodes(count // 8 + 1, name, cpu=16)]
    gangs = [
        gang(f"{name}-{index}", _GANG, queue=name, cpu=1, memory=f"{number * 1000 + index % 50}Ki", run_for=0.5)
        for index in range(count)
    ]
    await cluster.create(stage)
    await submit(cluster, gangs)
    done, kubelets = number * count * _GANG, cluster.kubelets
    await eventually(lambda: kubelets.succeeded.total() + len(kubelets.rejections) >= done, within=300)
    for batch in ([body for each in gangs for body in each], stage):
        await side_by_side(cluster.delete(body["kind"], body["metadata"]["name"]) for body in batch)
    await eventually(lambda: not kubelets.pods, within=300)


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
