"""Submits one-pod Jobs all at once, and checks that the time to finish them grows with their number."""

import asyncio
import time
from typing import Annotated

import psutil
import typer

from benchmarks.trials import UNLIMITED, resident
from muster.controllers.api import JOB
from muster.sandbox.api import Json
from muster.sandbox.cluster import Cluster
from muster.sandbox.objects import manifest, nodes, pod

_JOBS = "/apis/batch.volcano.sh/v1alpha1/jobs"
_SMALL_SHARE = 5
_TIMEOUT = 3600


def jobs(
    count: Annotated[int, typer.Option(min=_SMALL_SHARE, help="How many Jobs the larger run has.")] = 5000,
    node_count: Annotated[int, typer.Option("--nodes", min=1, help="Each has room for 8 pods.")] = 40,
    slack: Annotated[float, typer.Option(help="How many times longer a Job may take in the larger run.")] = 1.5,
) -> None:
    """Run a fifth of the Jobs, then all. Exit with 1 if time grew faster, or a kubelet rejected a pod."""
    small, large = (asyncio.run(_run(each, node_count)) / each for each in (count // _SMALL_SHARE, count))
    print(f"A Job took {large / small:.2f} times as long among {count:,} as among {count // _SMALL_SHARE:,}.")
    if large / small > slack:
        raise typer.Exit(1)


def _job(index: int) -> Json:
    model = pod("one", cpu=1, run_for=0.5)
    template = {"metadata": {"annotations": model["metadata"]["annotations"]}, "spec": model["spec"]}
    return manifest(*JOB, f"job-{index}", spec={"tasks": [{"name": "main", "replicas": 1, "template": template}]})


async def _run(count: int, node_count: int) -> float:
    async with Cluster.fresh() as (cluster, _):
        await cluster.create(nodes(node_count, cpu=8))
        daemon = await cluster.start_muster(*UNLIMITED)
        version = (await cluster.request("GET", _JOBS))["metadata"]["resourceVersion"]
        start = time.monotonic()
        async with asyncio.timeout(_TIMEOUT):
            phases, _ = await asyncio.gather(_endings(cluster, version, count), cluster.create(map(_job, range(count))))
        seconds, cpu = time.monotonic() - start, sum(psutil.Process(daemon.process.pid).cpu_times()[:2])
        completed, rejections = list(phases.values()).count("Completed"), cluster.kubelets.rejections
        print(
            f"{completed:,} of {count:,} Jobs completed in {seconds:.1f} s ({count / seconds:.0f} a second)."
            f" muster used {cpu:.1f} s of CPU and {resident(daemon.process):.0f} MiB,"
            f" and the kubelets rejected {len(rejections)} pods."
        )
        if rejections or completed < count:
            raise typer.Exit(1)
        return seconds


async def _endings(cluster: Cluster, version: str, count: int) -> dict[str, str]:
    """The last phase of each Job, once all have ended."""
    ended: dict[str, str] = {}
    while True:
        async for _, job in cluster.watch(_JOBS, version):
            name, version = job["metadata"]["name"], job["metadata"]["resourceVersion"]
            phase = job.get("status", {}).get("state", {}).get("phase")
            if phase in ("Completed", "Failed") and name not in ended:
                ended[name] = phase
                if len(ended) % 500 == 0:
                    typer.echo(f"{len(ended):,} of {count:,} Jobs have ended", err=True)
                if len(ended) == count:
                    return ended


if __name__ == "__main__":
    typer.run(jobs)
