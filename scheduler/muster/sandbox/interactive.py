"""The work of `muster sandbox`: keeps a throwaway cluster and muster running until it is interrupted."""

import asyncio
import contextlib
import shlex
import signal

import typer

from muster.sandbox import devices, objects
from muster.sandbox.api import Json
from muster.sandbox.cluster import Cluster
from muster.sandbox.programs import program

# These make Deployments, StatefulSets, Jobs, budgets and deletions behave as they do on a real cluster.
_CONTROLLERS = (
    "deployment",
    "replicaset",
    "statefulset",
    "job",
    "disruption",
    "garbagecollector",
    "namespace",
    "resourceclaim-controller",
)
_NODE: Json = {"cpu": 32, "memory": "256Gi", "gpu": 8}


def offered_devices(nodes: int) -> list[Json]:
    """Gives each node four whole GPUs, and one that can be shared."""
    whole = [devices.device(f"gpu-{index}", {"index": index}, {"memory": "80Gi"}) for index in range(4)]
    cards = [*whole, devices.shared_device("shared", "80Gi")]
    return [devices.device_class(), *(devices.resource_slice(f"node-{index}", cards) for index in range(nodes))]


def run(nodes: int, with_devices: bool) -> None:
    with contextlib.suppress(asyncio.CancelledError, KeyboardInterrupt):
        asyncio.run(_serve(nodes, with_devices))


async def _serve(count: int, with_devices: bool) -> None:
    if task := asyncio.current_task():
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    typer.echo("Starting etcd, kube-apiserver and muster on loopback", err=True)
    kubectl = await program("kubectl")
    async with Cluster.fresh() as (cluster, _):
        await cluster.create(objects.nodes(count, **_NODE))
        if with_devices:
            await cluster.create(offered_devices(count))
        await cluster.start_controllers(*_CONTROLLERS)
        replica = await cluster.start_muster()
        typer.echo(
            f"Ready: {count} nodes, each with {_NODE['cpu']} cpu, {_NODE['memory']} and {_NODE['gpu']} GPUs."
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
