"""What reservations do for large gangs, and what they cost: three policies on one seeded mix of work."""

import argparse
import random
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from statistics import mean, median

from msgspec.structs import replace

from muster.model.resources import GPU
from muster.profile import DEFAULT, parse
from muster.sim.replay import workload_file
from muster.sim.replay.results import measure
from muster.sim.replay.simulated_cluster import SimulatedCluster
from muster.sim.replay.tables import format_duration
from muster.sim.replay.workload import START, Workload
from muster.state.settings import Settings

NODES, GPUS_ON_A_NODE = 32, 8
MIX = (
    # name, share of the GPU-hours, pods, GPUs of each, shortest and longest run in minutes
    ("one", 0.20, 1, 1, 30, 480),
    ("two", 0.15, 1, 2, 30, 480),
    ("four", 0.20, 1, 4, 30, 480),
    ("node", 0.20, 1, 8, 30, 480),
    ("large", 0.15, 4, 8, 120, 480),
    ("huge", 0.10, 8, 8, 120, 480),
)
POLICIES = {
    "No reservations": (Settings(reserve=False), DEFAULT),
    "Reservations alone": (Settings(), DEFAULT.replace(", backfill", "")),
    "Reservations with backfill": (Settings(), DEFAULT),
}


def workload(seed: int, load: float, days: float) -> Workload:
    """Each stream offers its share of the load exactly, in number. Its jobs arrive at independent times."""
    streams = [
        {
            "name": name,
            "count": round(share * load * NODES * GPUS_ON_A_NODE * days * 1440 / (pods * gpus * mean(minutes))),
            "pods": pods,
            "requests": {"cpu": 10 * gpus, "memory": f"{80 * gpus}Gi", GPU: gpus},
            "runs": "{}m..{}m".format(*minutes),
            "estimate": "1x",
        }
        for name, share, pods, gpus, *minutes in MIX
    ]
    node = {"name": "gpu", "count": NODES, "resources": {"cpu": 96, "memory": "768Gi", GPU: GPUS_ON_A_NODE}}
    built, chance = workload_file.build({"seed": seed, "nodes": [node], "jobs": streams}), random.Random(seed)
    jobs = []
    for job in built.jobs:
        arrives = chance.uniform(0, days * 86400)
        pods = tuple(replace(pod, created=START + arrives) for pod in job.pods)
        group = job.group and replace(job.group, created=START + arrives)
        jobs.append(replace(job, arrives=arrives, pods=pods, group=group))
    return replace(built, jobs=tuple(jobs))


def trial(policy: str, seed: int, load: float, days: float) -> tuple[float, list[float], list[float]]:
    """The share of GPUs in use while jobs arrive, the large gangs' waits, and the small jobs'."""
    settings, configuration = POLICIES[policy]
    cluster = SimulatedCluster(workload(seed, load, days), parse(configuration), settings)
    for _ in cluster.run():
        pass
    figures = measure(policy, cluster)
    if figures.finished != figures.jobs:
        raise RuntimeError(f"{policy}, seed {seed}: only {figures.finished} of {figures.jobs} jobs finished")
    large = [job_run.first_wait for job_run in cluster.job_runs if job_run.job.minimum > 1]
    small = [job_run.first_wait for job_run in cluster.job_runs if job_run.job.minimum == 1]
    return figures.utilisation[GPU].while_arriving, large, small


def row(policy: str, trials: Iterable[tuple[float, list[float], list[float]]]) -> str:
    used, large_by_seed, small_by_seed = zip(*trials, strict=True)
    large, small = list(chain(*large_by_seed)), list(chain(*small_by_seed))
    each_seed = ", ".join(format_duration(max(each)) for each in large_by_seed)
    cells = [
        format_duration(median(large)),
        format_duration(max(large)),
        each_seed,
        format_duration(median(small)),
        format_duration(max(small)),
    ]
    return f"| {policy} | {mean(used):.1%} | {' | '.join(cells)} |"


def compare(seeds: int, load: float, days: float) -> None:
    print(f"{load:.0%} load, {days:g} days, {seeds} seeds")
    print("| Policy | GPUs in use | Large gangs: median | Worst | Worst by seed | Small jobs: median | Worst |")
    print("| --- |" + " --: |" * 6, flush=True)
    with ProcessPoolExecutor() as pool:
        trials = {name: pool.map(partial(trial, name, load=load, days=days), range(seeds)) for name in POLICIES}
        for policy, each in trials.items():
            print(row(policy, each), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--load", type=float, default=0.9, help="the GPU-hours offered, as a share of the cluster's")
    parser.add_argument("--days", type=float, default=7)
    compare(**vars(parser.parse_args()))
