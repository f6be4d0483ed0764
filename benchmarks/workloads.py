"""The work that each scheduler is timed on."""

import math
from dataclasses import dataclass, replace

from muster.sandbox.api import Json
from muster.sandbox.cluster import Cluster
from muster.sandbox.devices import claim, device_class, resource_slice, using
from muster.sandbox.objects import gang, nodes, one_to_a_node, pod, queue


@dataclass(frozen=True)
class Workload:
    nodes: int
    gangs: int
    size: int
    exclusive: bool = False
    """One pod to a node, by anti-affinity."""
    running: int = 0
    """Other schedulers' pods, already on the nodes."""
    unschedulable: int = 0
    """Gangs of 8 that fit no node, and wait throughout."""
    in_turn: bool = False
    """Each gang is submitted once the last is bound, and latency is measured instead of throughput."""

    backlog: int = 0
    """Gangs of GPU pods that wait in 20 queues, while our own pods use every GPU and eviction is on."""
    claims: bool = False
    """Each pod has a ResourceClaim for one of its node's 8 devices."""

    def scaled(self, factor: float) -> "Workload":
        counts = {
            name: math.ceil(getattr(self, name) * factor)
            for name in ("nodes", "gangs", "running", "unschedulable", "backlog")
        }
        if self.exclusive:
            counts["nodes"] = counts["gangs"] * self.size
        if self.in_turn:
            counts["gangs"] = max(counts["gangs"], 5)
        return replace(self, **counts)

    async def set_up(self, cluster: Cluster) -> None:
        gpus = {"gpu": 8} if self.backlog else {}
        await cluster.create(queue("default"), nodes(self.nodes, cpu=64, memory="256Gi", **gpus))
        if self.backlog:
            await self._fill(cluster)
        if self.claims:
            await cluster.create(device_class(), (resource_slice(self.node(each), 8) for each in range(self.nodes)))
            await cluster.create(
                claim(f"gang-{index}-{member}") for index in range(self.gangs) for member in range(self.size)
            )
        await cluster.create(
            pod(f"other-{index}", scheduler="other", node=self.node(index), cpu=1) for index in range(self.running)
        )
        await submit(
            cluster, [gang(f"unschedulable-{index}", 8, cpu=100 + index % 10) for index in range(self.unschedulable)]
        )

    async def _fill(self, cluster: Cluster) -> None:
        await cluster.configure(evicting_configuration())
        await cluster.create(queue(f"team-{index}", weight=1 + index % 3) for index in range(20))
        running = [
            gang(f"runs-{index}", 2, queue=f"team-{index % 20}", scheduler="muster", node=self.node(index), gpu=4)
            for index in range(self.nodes)
        ]
        waiting = [
            gang(f"waits-{index}", 1 + index % 4, queue=f"team-{index % 20}", scheduler="muster", gpu=2 ** (index % 4))
            for index in range(self.backlog)
        ]
        for group, *_ in waiting:
            group["metadata"]["annotations"] = {"volcano.sh/sla-waiting-time": "1s"}
        await submit(cluster, running + waiting)

    def gang(self, index: int) -> list[Json]:
        options = one_to_a_node() if self.exclusive else {}
        made = gang(f"gang-{index}", self.size, cpu=f"{250 * (2 + index % 8)}m", memory="1Gi", **options)
        for member in made[1:] if self.claims else ():
            member["spec"] |= using(member["metadata"]["name"])
        return made

    def node(self, index: int) -> str:
        return f"node-{index % self.nodes}"


def evicting_configuration(gangs: bool = True, by_past_use: bool = False) -> str:
    """Returns the default configuration, with preempt and reclaim."""
    return f"""
actions: enqueue, allocate, preempt, reclaim, backfill
tiers:
- plugins: [{{name: priority}}, {"{name: gang}, " * gangs}{{name: conformance}}]
- plugins: [{{name: overcommit}}, {{name: drf}}, {{name: predicates}}, {{name: nodeorder}}, {{name: binpack}},
    {{name: gpupack}}, {{name: proportion, arguments: {{{"usage-half-life: 1m" * by_past_use}}}}}]
"""


async def submit(cluster: Cluster, gangs: list[list[Json]]) -> None:
    await cluster.create((each[0] for each in gangs), (member for each in gangs for member in each[1:]))


WORKLOADS = {
    "gangs": Workload(1000, 100, 100),
    "singles": Workload(1000, 5000, 1),
    "exclusive": Workload(2000, 20, 100, exclusive=True),
    "wide": Workload(5000, 100, 100, running=20_000),
    "latency": Workload(1000, 40, 8, running=5000, in_turn=True),
    "backlog": Workload(1000, 40, 8, running=5000, unschedulable=500, in_turn=True),
    "full": Workload(500, 40, 8, backlog=750, in_turn=True),
    "devices": Workload(250, 20, 100, claims=True),
}
AT_REST = Workload(5000, 0, 0, running=20_000, unschedulable=500)
