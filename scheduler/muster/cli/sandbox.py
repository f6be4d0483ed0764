"""`muster sandbox`: a throwaway cluster with muster running, to try with kubectl."""

import asyncio
import contextlib
import shlex
import signal
from typing import Annotated

import typer

from muster.sandbox import objects
from muster.sandbox.api import Json
from muster.sandbox.cluster import Cluster
from muster.sandbox.programs import program

# What makes Deployments, StatefulSets, Jobs, budgets and deletions behave as they do on a real cluster.
_CONTROLLERS = (
    "deployment",
    "replicaset",
    "statefulset",
    "job",
    "disruption",
    "garbagecollector",
    "namespace",
)
_ROOM: Json = {"cpu": 32, "memory": "256Gi", "gpu": 8}


def sandbox(nodes: Annotated[int, typer.Option(min=0, max=5000, help="How many nodes to make.")] = 4) -> None:
    """Run a throwaway control plane and muster until Ctrl-C. Pods are scheduled, but no container runs."""
    with contextlib.suppress(asyncio.CancelledError, KeyboardInterrupt):
        asyncio.run(_serve(nodes))


async def _serve(count: int) -> None:
    if task := asyncio.current_task():
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    typer.echo("Starting etcd, kube-apiserver and muster on loopback", err=True)
    kubectl = await program("kubectl")
    async with Cluster.fresh() as (cluster, _):
        await cluster.create(objects.nodes(count, **_ROOM))
        await cluster.start_controllers(*_CONTROLLERS)
        replica = await cluster.start_muster()
        typer.echo(
            f"Ready: {count} nodes, each with {_ROOM['cpu']} cpu, {_ROOM['memory']} and {_ROOM['gpu']} GPUs."
            " In another terminal:\n\n"
            f"  export KUBECONFIG={shlex.quote(str(cluster.kubeconfig))}\n"
            f'  export PATH={shlex.quote(str(kubectl.parent))}:"$PATH"\n'
            "  kubectl get nodes,queues\n\n"
            f"muster listens on {replica.url} and logs to {replica.process.log}\n"
            "Ctrl-C removes everything."
        )
        while True:
            for process in cluster.workspace.processes:
                process.require_alive()
            await asyncio.sleep(1)
