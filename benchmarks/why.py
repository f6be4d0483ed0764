"""Times `muster why` on 1,000 nodes with 10,000 pods, beside a plain listing of the same pods and nodes."""

import asyncio
import json
import resource
import statistics
import time
from collections.abc import Awaitable, Callable

import typer

from benchmarks.workloads import submit
from muster.model.errors import MusterError
from muster.sandbox.cluster import Cluster
from muster.sandbox.objects import gang, nodes, queue

TARGET = 5.0
_SIZE = 8


async def set_up(cluster: Cluster, count: int) -> str:
    """Every GPU is taken, and a quarter as many again are waited for. Returns the gang that is last in line."""
    await cluster.create(queue("default"), nodes(count, cpu=64, memory="512Gi", gpu=_SIZE))
    running = [gang(f"runs-{i}", _SIZE, node=f"node-{i}", cpu=4, gpu=1) for i in range(count)]
    waiting = [gang(f"waits-{i:04}", _SIZE, cpu=4, gpu=1) for i in range(count // 4)]
    await submit(cluster, running + waiting)
    return str(waiting[-1][0]["metadata"]["name"])


async def timed(work: Callable[[], Awaitable[object]], runs: int) -> tuple[float, float]:
    """The median seconds on the clock, and of the child's processor time."""
    clock, processor = [], []
    for _ in range(runs):
        began, used = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        await work()
        clock.append(time.monotonic() - began)
        processor.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used)
    return statistics.median(clock), statistics.median(processor)


async def measure(count: int, runs: int) -> bool:
    async with Cluster.fresh(kubelets=False) as (cluster, _):
        print(f"Making {count:,} nodes and {count * 10:,} pods", flush=True)
        name = await set_up(cluster, count)
        advice: list[str] = []

        async def why() -> None:
            done = await cluster.run("muster", "why", name, "-o", "json")
            if done.returncode:
                raise MusterError(done.stderr)
            advice[:] = (each["text"] for each in json.loads(done.stdout)["suggestions"])

        async def listing() -> None:
            await asyncio.gather(
                *(cluster.run("kubectl", "get", "--raw", f"/api/v1/{kind}") for kind in ("pods", "nodes"))
            )

        floor, _ = await timed(listing, runs)
        clock, processor = await timed(why, runs)
    print(f"listing     {floor:5.2f} s")
    print(f"muster why  {clock:5.2f} s, {clock / floor:.1f} times that; {processor:.2f} s of processor time")
    print(*advice, sep="\n")
    return clock <= TARGET


def main(nodes: int = 1000, runs: int = 3) -> None:
    """Fails if the median is above 5 s."""
    raise typer.Exit(0 if asyncio.run(measure(nodes, runs)) else 1)


if __name__ == "__main__":
    typer.run(main)
