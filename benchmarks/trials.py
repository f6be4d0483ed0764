"""One measurement of one scheduler, on a control plane of its own."""

import asyncio
import random
import statistics
import time
from collections import Counter
from dataclasses import dataclass

import psutil
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.workloads import Workload, submit
from muster.model.errors import MusterError
from muster.sandbox.api import Json, concurrently
from muster.sandbox.cluster import Cluster
from muster.sandbox.processes import Process
from muster.sandbox.replica import Replica
from muster.sandbox.waiting import eventually

MUSTER, KUBE_SCHEDULER, CEILING = SCHEDULERS = ("muster", "kube-scheduler", "ceiling")
UNLIMITED = ("--kube-api-qps=10000", "--kube-api-burst=10000")
_TIMEOUT = 600
_WARM_UP = 3


@dataclass(frozen=True)
class Result:
    figure: float
    """Pods a second, or the median milliseconds from a gang's submission to its last bind."""
    mebibytes: float = 0
    stall: float = 0
    """muster's own count of the longest that its loop was kept waiting, in milliseconds."""


def resident(process: Process) -> float:
    return psutil.Process(process.pid).memory_info().rss / 2**20


class Binds:
    """Counts the workload's pods as the API server reports them bound."""

    def __init__(self, cluster: Cluster, tasks: asyncio.TaskGroup, version: str) -> None:
        self._cluster = cluster
        self._count = 0
        self._changed = asyncio.Condition()
        self.stop = tasks.create_task(self._follow(version)).cancel

    @classmethod
    async def counting(cls, cluster: Cluster, tasks: asyncio.TaskGroup) -> "Binds":
        """Counts from now on, in a task of the group, until `stop` is called."""
        listing = await cluster.request("GET", "/api/v1/pods?limit=1")
        return cls(cluster, tasks, listing["metadata"]["resourceVersion"])

    async def _follow(self, version: str) -> None:
        while True:
            ours = "spec.schedulerName=volcano,spec.nodeName!="
            async for change, pod in self._cluster.watch("/api/v1/pods", version, ours):
                version = pod["metadata"]["resourceVersion"]
                self._count += change == "ADDED"
                async with self._changed:
                    self._changed.notify_all()

    async def reach(self, count: int) -> None:
        try:
            async with asyncio.timeout(_TIMEOUT), self._changed:
                await self._changed.wait_for(lambda: self._count >= count)
        except TimeoutError:
            raise MusterError(f"only {self._count} of {count} pods were bound in {_TIMEOUT} s") from None


async def trial(workload: Workload, scheduler: str) -> Result:
    async with Cluster.fresh(kubelets=False) as (cluster, _), asyncio.TaskGroup() as tasks:
        await workload.set_up(cluster)
        gangs = [workload.gang(index) for index in range(workload.gangs)]
        if not workload.in_turn:
            await submit(cluster, gangs)
        binds = await Binds.counting(cluster, tasks)
        await asyncio.sleep(2)  # Let the API server finish with the set-up.

        async def until_bound(batch: list[list[Json]], total: int) -> None:
            if scheduler == CEILING:
                await _bind_blindly(cluster, workload, batch)
            await binds.reach(total * workload.size)

        began = time.monotonic()
        process, replica = await _start(cluster, scheduler)
        if workload.in_turn:
            waits = []
            for number, gang in enumerate(gangs, 1):
                began = time.monotonic()
                await submit(cluster, [gang])
                await until_bound([gang], number)
                waits.append(time.monotonic() - began)
                await asyncio.sleep(random.Random(number).uniform(0.1, 0.9))  # Avoid keeping time with a periodic loop.
            figure = 1000 * statistics.median(waits[_WARM_UP:])
        else:
            await until_bound(gangs, len(gangs))
            figure = len(gangs) * workload.size / (time.monotonic() - began)
        binds.stop()
        return Result(figure, resident(process) if process else 0, await _stall(replica) if replica else 0)


async def _start(cluster: Cluster, scheduler: str) -> tuple[Process | None, Replica | None]:
    if scheduler == MUSTER:
        # As the administrator, like the other two, so that the API server treats all three alike.
        replica = await cluster.start_muster(f"--kubeconfig={cluster.kubeconfig}", *UNLIMITED, wait=False)
        return replica.process, replica
    return await cluster.start_kube_scheduler("volcano") if scheduler == KUBE_SCHEDULER else None, None


async def _stall(replica: Replica) -> float:
    return 1000 * await replica.metric("muster_loop_stall_seconds")


async def _bind_blindly(cluster: Cluster, workload: Workload, gangs: list[list[Json]]) -> None:
    def bind(index: int, pod: Json):
        name = pod["metadata"]["name"]
        binding = {"metadata": {"name": name}, "target": {"name": workload.node(index)}}
        return cluster.request("POST", f"/api/v1/namespaces/default/pods/{name}/binding", binding)

    members = (pod for gang in gangs for pod in gang[1:])
    await concurrently(bind(index, pod) for index, pod in enumerate(members))


async def at_rest(workload: Workload, seconds: float) -> str:
    """What muster spends while only node heartbeats arrive."""
    async with Cluster.fresh(kubelets=False) as (cluster, _):
        await workload.set_up(cluster)
        replica = await cluster.start_muster(*UNLIMITED)
        daemon = replica.process

        async def settled() -> bool:
            before = await _writes(cluster)
            await asyncio.sleep(5)
            return before == await _writes(cluster)

        await eventually(settled, within=_TIMEOUT, what="muster to stop writing")
        writes, usage, began = await _writes(cluster), psutil.Process(daemon.pid), time.monotonic()
        usage.cpu_percent()
        beats = 0
        while time.monotonic() - began < seconds:
            await _heartbeat(cluster, workload.node(beats))
            beats += 1
            # An unchanged kubelet posts its node's status every five minutes.
            await asyncio.sleep(min(began + beats * 300 / workload.nodes, began + seconds) - time.monotonic())
        percent, written = usage.cpu_percent(), await _writes(cluster) - writes
        return (
            f"At rest for {seconds:g} s, with {workload.nodes:,} nodes, {workload.running:,} running pods,"
            f" {workload.unschedulable:,} gangs that cannot fit and {beats:,} node heartbeats:"
            f" {percent:.1f}% of a core, {resident(daemon):.0f} MiB, a stall of {await _stall(replica):.0f} ms,"
            f" and {written.total()} writes but for the Leases. {dict(written) or ''}"
        )


async def _heartbeat(cluster: Cluster, node: str) -> None:
    ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": time.strftime("%FT%TZ", time.gmtime())}
    await cluster.patch("Node", f"{node}/status", {"status": {"conditions": [ready]}})


async def _writes(cluster: Cluster) -> Counter[str]:
    """By the API server's own count, which includes writes that change nothing. Nodes are our heartbeats."""
    counts: Counter[str] = Counter()
    lines = (await cluster.run("kubectl", "get", "--raw", "/metrics")).stdout.splitlines()
    requests = "\n".join(line for line in lines if line.startswith("apiserver_request_total{"))
    for sample in (each for family in text_string_to_metric_families(requests) for each in family.samples):
        verb, resource = sample.labels["verb"], sample.labels["resource"]
        if verb not in ("GET", "LIST", "WATCH") and resource not in ("leases", "nodes"):
            counts[resource] += int(sample.value)
    return counts
