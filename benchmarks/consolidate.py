"""What `consolidate` gains on a fragmented cluster, and how much work it loses."""

import random

from msgspec.structs import replace

from muster.model.groups import PodGroup, Replaces
from muster.model.pods import PodPhase
from muster.model.resources import GPU
from muster.profile import DEFAULT, parse
from muster.sim.replay import workload_file
from muster.sim.replay.results import measure
from muster.sim.replay.simulated_cluster import SimulatedCluster
from muster.sim.replay.workload import START, Job, Workload

NODES, SEEDS, HOUR = 64, 5, 3600


def fragmented(seed: int) -> Workload:
    """Each node has pods of 1 to 4 GPUs that have run for up to 4 hours, and 32 pods of 8 GPUs wait."""
    chance = random.Random(seed)
    sizes = [
        (node, size) for node in range(NODES) for size in chance.choice([[1], [2], [4], [1, 2], [2, 4], [1, 1, 4]])
    ]
    small = [{"name": f"small-{index}", "requests": {GPU: size}} for index, (_, size) in enumerate(sizes)]
    large = {"name": "large", "count": 32, "requests": {GPU: 8}, "at": "1m"}
    nodes = [{"name": "gpu", "count": NODES, "resources": {GPU: 8}}]
    work = workload_file.build({"nodes": nodes, "jobs": [*small, large]})

    def running(job: Job, node: int) -> Job:
        """Its controller makes it again if it is evicted."""
        (pod,), started = job.pods, START - chance.uniform(0, 4 * HOUR)
        group = PodGroup(name=pod.name, namespace=pod.namespace, uid=f"group/{pod.uid}", replaces=Replaces.DELETED)
        pod = replace(pod, node=f"gpu-{node}", phase=PodPhase.RUNNING, started=started, has_run=True, group=group.name)
        return replace(job, pods=(pod,), group=group)

    placed = [running(job, node) for job, (node, _) in zip(work.jobs, sizes, strict=False)]
    return replace(work, jobs=(*placed, *work.jobs[len(placed) :]))


def trial(seed: int, configuration: str) -> tuple[int, int, int, float]:
    cluster = SimulatedCluster(fragmented(seed), parse(configuration))
    for _ in cluster.run():
        pass
    evictions = measure("", cluster).evictions
    started = sum(run.first_wait is not None for run in cluster.job_runs if "large" in run.job.name)
    return started, evictions.pods, evictions.never_restarted, evictions.lost_gpu_hours


if __name__ == "__main__":
    print("| Actions | 8-GPU pods that start | Pods moved | Left without a node | GPU-hours lost |")
    print("| --- |" + " --: |" * 4)
    for name, text in (
        ("The default", DEFAULT),
        ("With `consolidate`", DEFAULT.replace("backfill", "consolidate, backfill")),
    ):
        columns = zip(*(trial(seed, text) for seed in range(SEEDS)), strict=True)
        print(f"| {name} | {' | '.join(f'{sum(each) / SEEDS:.1f}' for each in columns)} |", flush=True)
