"""How long a gang that cannot fit waits for its reason, while muster is busy with a long burst of binds."""

import asyncio
import statistics
import time
from typing import Annotated

import typer

from benchmarks.trials import UNLIMITED, Binds
from benchmarks.workloads import WORKLOADS, submit
from muster.sandbox.cluster import Cluster
from muster.sandbox.objects import gang
from muster.sandbox.waiting import eventually

_MEMBERS = 4


def reasons(
    limit: Annotated[float, typer.Option(help="The most seconds that a reason may take.")] = 2,
) -> None:
    """Exit with 1 if any reason took longer than the limit, with the default rate limit or with none."""
    longest = 0.0
    for title, flags in ("With the default rate limit", ()), ("With no rate limit", UNLIMITED):
        waits = asyncio.run(_waits(flags))
        print(f"{title}, {len(waits)} reasons took {statistics.median(waits):.2f} s, and at most {max(waits):.2f} s.")
        longest = max(longest, *waits)
    if longest > limit:
        raise typer.Exit(1)


async def _waits(flags: tuple[str, ...]) -> list[float]:
    """Submits one gang that cannot fit after another, from the first bind of the workload `gangs` until its last."""
    workload = WORKLOADS["gangs"]
    async with Cluster.fresh(kubelets=False) as (cluster, _), asyncio.TaskGroup() as tasks:
        await workload.set_up(cluster)
        await submit(cluster, [workload.gang(index) for index in range(workload.gangs)])
        binds = await Binds.counting(cluster, tasks)
        await cluster.start_muster(*flags, wait=False)
        await binds.reach(1)
        burst, waits = tasks.create_task(binds.reach(workload.gangs * workload.size)), []
        while not burst.done():
            waits.append(await _until_explained(cluster, f"late-{len(waits)}"))
        binds.stop()
        return waits


async def _until_explained(cluster: Cluster, name: str) -> float:
    """Returns the seconds from the gang's submission until its PodGroup and all its pods have the reason."""
    objects = gang(name, _MEMBERS, cpu=100)
    await submit(cluster, [objects])
    began = time.monotonic()

    async def explained() -> bool:
        found = await asyncio.gather(*(cluster.get(each["kind"], each["metadata"]["name"]) for each in objects))
        return all("Insufficient cpu" in str(each.get("status")) for each in found)

    await eventually(explained, within=60, what=f"the reason of {name}")
    return time.monotonic() - began


if __name__ == "__main__":
    typer.run(reasons)
