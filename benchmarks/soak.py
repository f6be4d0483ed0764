"""Passes pods through one daemon, and checks that neither memory nor metric series pile up."""

import asyncio
import contextlib
from typing import Annotated

import psutil
import typer

from benchmarks.trials import UNLIMITED
from benchmarks.workloads import evicting_configuration, submit
from muster.model.devices import DRA
from muster.sandbox.api import Json, concurrently
from muster.sandbox.cluster import Cluster
from muster.sandbox.devices import claim_template, device_class, resource_slice, using
from muster.sandbox.objects import gang, nodes, priority_class, queue
from muster.sandbox.replica import Replica
from muster.sandbox.waiting import UnmetError, eventually

MARK = "passing"
"""In the name of every object that comes and goes."""
_GANG = 20
_PODS = "/api/v1/namespaces/default/pods"
_HIGH = "high"
_NO_GRACE = {"terminationGracePeriodSeconds": 0}
"""There are no kubelets to stop an evicted pod, so the API server must remove it at once."""


def soak(
    pods: Annotated[int, typer.Option(min=1, help="How many pods come and go.")] = 100_000,
    wave: Annotated[int, typer.Option(min=5 * _GANG, help="How many come in one wave.")] = 1000,
    growth: Annotated[float, typer.Option(help="Percent by which memory may grow after the first fifth.")] = 10,
) -> None:
    """Exit with 1 if memory grew, or a metric series outlived its object."""
    if not asyncio.run(_soak(max(5, pods // wave), wave // _GANG, growth)):
        raise typer.Exit(1)


async def _soak(waves: int, gangs: int, growth: float) -> bool:
    async with Cluster.fresh(kubelets=False) as (cluster, _):
        await cluster.configure(evicting_configuration(by_past_use=True))
        await cluster.create(priority_class(_HIGH, 10), device_class())
        await cluster.start_controllers("resourceclaim-controller")
        daemon = await cluster.start_muster(*UNLIMITED)
        memory, mapped = [], 0.0
        for number in range(1, waves + 1):
            await _wave(cluster, number, gangs)
            # The kernel may drop the pages of program files at any time, which would hide growth.
            info = psutil.Process(daemon.process.pid).memory_info()
            mapped = mapped or info.shared
            memory.append((info.rss - info.shared + mapped) / 2**20)
            typer.echo(f"{number * gangs * _GANG:,} pods: {memory[-1]:.1f} MiB", err=True)
        early, grown = memory[waves // 5 - 1], 100 * (memory[-1] / memory[waves // 5 - 1] - 1)
        stale = await _stale_series(daemon)
        evicted = await daemon.metric("muster_evictions_total")
        print(
            f"{waves * gangs * _GANG:,} pods came and went, {evicted:,.0f} of them by eviction. Memory went from"
            f" {early:.1f} MiB after the first fifth to {memory[-1]:.1f} MiB ({grown:+.1f}%)."
            f" {len(stale)} metric series outlived their objects.",
            *stale[:10],
            sep="\n",
        )
        return grown <= growth and not stale


async def _wave(cluster: Cluster, number: int, count: int) -> None:
    """Passes `count` gangs through nodes, queues and shapes that were never seen before, and are all gone afterwards.

    The nodes hold all but three gangs. Of those, one waits for another to succeed, one preempts and one reclaims.
    The pods of the gang that succeeds, and of the one that preempts, each claim a device.
    """
    name, other = f"{MARK}-{number}", f"{MARK}-{number}-other"
    fixtures: list[Json] = [queue(name), queue(other), claim_template(name), *nodes(count - 3, name, cpu=_GANG)]
    fixtures += [resource_slice(f"{name}-{index}", _GANG) for index in range(count - 3)]

    def new_gang(index: int, queue: str = name, priority: str | None = None) -> list[Json]:
        memory = f"{number * 1000 + index}Ki"
        spec = _NO_GRACE | (using(template=name) if priority or not index else {})
        return gang(f"{name}-{index}", _GANG, queue=queue, priority=priority, cpu=1, memory=memory, spec=spec)

    first, *rest = map(new_gang, range(count - 2))
    preempting, reclaiming = new_gang(count - 2, priority=_HIGH), new_gang(count - 1, queue=other)
    await cluster.create(fixtures)
    await submit(cluster, [first])
    await _until_waiting(cluster, 0)
    await submit(cluster, rest)
    await _until_waiting(cluster, _GANG)
    finished = {"status": {"phase": "Succeeded"}}
    await concurrently(
        cluster.request("PATCH", f"{_PODS}/{pod['metadata']['name']}/status", finished) for pod in first[1:]
    )
    await _until_waiting(cluster, 0)
    await submit(cluster, [preempting, reclaiming])
    await _until_waiting(cluster, 0)
    await cluster.request("DELETE", _PODS, {"gracePeriodSeconds": 0})
    await cluster.request("DELETE", f"/apis/{DRA}/namespaces/default/resourceclaims")
    for batch in [each[0] for each in (first, *rest, preempting, reclaiming)], fixtures:
        await concurrently(cluster.delete(body["kind"], body["metadata"]["name"]) for body in batch)


async def _until_waiting(cluster: Cluster, pods: int) -> None:
    async def reached() -> bool:
        await asyncio.sleep(0.2)
        unbound = await cluster.request("GET", f"{_PODS}?fieldSelector=spec.nodeName%3D&limit={pods + 1}")
        return len(unbound["items"]) == pods

    await eventually(reached, within=300, what=f"all but {pods} pods to be bound")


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
