"""One `muster run` process, seen from outside."""

import signal
from dataclasses import dataclass

import aiohttp
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from muster.sandbox.processes import Process
from muster.sandbox.waiting import eventually


@dataclass(frozen=True)
class Replica:
    process: Process
    url: str

    async def get(self, path: str) -> tuple[int, str]:
        async with aiohttp.request("GET", self.url + path) as response:
            return response.status, await response.text()

    async def samples(self) -> list[Sample]:
        _, text = await self.get("/metrics")
        return [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    async def metric(self, name: str, **labels: str) -> float:
        """The sum of the series with that name and those labels."""
        samples = await self.samples()
        return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())

    async def ready(self) -> bool:
        self.process.require_alive()
        return (await self.get("/readyz"))[0] == 200

    async def until_ready(self) -> None:
        await eventually(self.ready, within=90, what="muster to be ready")

    async def stop(self) -> int | None:
        """Sends SIGTERM, and returns the exit status."""
        self.process.send(signal.SIGTERM)
        await eventually(lambda: self.process.status is not None, what="muster to exit")
        return self.process.status
