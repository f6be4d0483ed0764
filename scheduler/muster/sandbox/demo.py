"""The work of `muster demo`: plays five classic faults against a real API server."""

import asyncio

from rich.console import Console
from rich.text import Text

from muster.model.errors import MusterError
from muster.sandbox.cluster import Cluster
from muster.sandbox.scenarios import FAULTS
from muster.sandbox.waiting import UnmetError
from muster.sandbox.wipe import inventory, wipe


def run() -> None:
    if failed := asyncio.run(_play(Console(highlight=False, soft_wrap=True))):
        raise MusterError(f"{failed} of the {len(FAULTS)} checks failed")


async def _play(console: Console) -> int:
    failed = 0
    console.print("Starting etcd and kube-apiserver on loopback, with stand-in kubelets")
    async with Cluster.fresh() as (cluster, _):
        empty = set(await inventory(cluster))
        for number, fault in enumerate(FAULTS, 1):
            title = f"{number}. {fault.__doc__}?"
            with console.status(title):
                await wipe(cluster, empty)
                replica = await cluster.start_muster()
                try:
                    result = Text.assemble(("No: ", "green"), await fault(cluster))
                except UnmetError as error:
                    failed += 1
                    result = Text.assemble(("FAILED: ", "red"), error.line())
                replica.process.require_alive()
                replica.process.kill()
            console.print(Text(title, "bold"), result)
    return failed
