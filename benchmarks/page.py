"""What one update of `muster ui` costs as the cluster grows: in the command, and in Chromium."""

import asyncio
import shutil
import time

import msgspec
from msgspec.structs import replace
from playwright.async_api import async_playwright

from muster.engine.engine import Engine
from muster.engine.events import Configured, Seen, Synced
from muster.explain.loading import LoadedEngine
from muster.model.pods import PodPhase
from muster.model.resources import GPU
from muster.profile import parse
from muster.sim.replay import workload_file
from muster.sim.replay.workload import START
from muster.ui.page_data import page_data
from muster.ui.server import application, listening

_DRAWS = 5


def cluster(nodes: int) -> LoadedEngine:
    """Three pods of 2 GPUs run on each node, and a gang waits for every 25 nodes."""
    work = workload_file.build(
        {
            "nodes": [{"name": "gpu", "count": nodes, "resources": {"cpu": 96, GPU: 8}}],
            "queues": [{"name": "default"}, {"name": "research"}],
            "jobs": [
                {"name": "runs", "count": nodes // 4, "pods": 12, "requests": {GPU: 2}, "runs": "1h"},
                {"name": "waits", "count": nodes // 25, "pods": 8, "requests": {GPU: 8}, "queue": "research"},
            ],
        }
    )
    pods = [pod for job in work.jobs for pod in job.pods]
    for index in range(3 * nodes):
        pods[index] = replace(pods[index], node=f"gpu-{index // 3}", phase=PodPhase.RUNNING)
    engine, objects = Engine(), [*work.objects, *(job.group for job in work.jobs), *pods]
    for event in Configured(parse("")), *map(Seen, objects), Synced(True):
        engine.apply(event, START)
    return LoadedEngine(engine, [], [])


async def drawing(message: bytes) -> float:
    """The processor time that the page's own thread takes to draw it."""

    async def updates():
        yield message
        await asyncio.Event().wait()

    async with listening(application(updates, lambda _: asyncio.sleep(0)), 0) as url, async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = await browser.new_page()
        await page.goto(url)
        await page.get_by_text("Live").wait_for()
        tools = await page.context.new_cdp_session(page)
        await tools.send("Performance.enable", {"timeDomain": "threadTicks"})
        for _ in range(_DRAWS):
            await page.evaluate("new Promise(done => { onresize(); requestAnimationFrame(done) })")
        metrics = {each["name"]: each["value"] for each in (await tools.send("Performance.getMetrics"))["metrics"]}
        await browser.close()
        return metrics["TaskDuration"] / _DRAWS


if __name__ == "__main__":
    print("| Nodes | Pods | To build an update | Its size | To draw it |\n|" + " --: |" * 5)
    for nodes in 500, 5000:
        loaded, began = cluster(nodes), time.process_time()
        message = msgspec.json.encode(page_data(loaded, START + 600))
        spent, pods = time.process_time() - began, len(loaded.engine.ledger.entries)
        drawn = asyncio.run(drawing(message))
        print(f"| {nodes:,} | {pods:,} | {spent:.2f} s | {len(message) / 1000:,.0f} kB | {drawn:.2f} s |")
