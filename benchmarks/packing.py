"""How well GPUs are packed: the `openb` trace's pods, shuffled, one at a time, with no departures."""

import random
import statistics
import time
from pathlib import Path
from typing import Annotated, NamedTuple

import typer
from msgspec.structs import replace
from rich.console import Console
from rich.table import Table

from muster.model.resources import GPU, Resources
from muster.profile import DEFAULT, parse
from muster.sim.replay import openb
from muster.sim.replay.simulated_cluster import SimulatedCluster
from muster.sim.replay.workload import START, Workload
from muster.state.nodes import copies_in

HELM = DEFAULT.replace("  - name: gpupack\n", "")
BEST_FIT = HELM.replace("  - name: nodeorder\n", "") + f"    arguments: {{binpack.resources: {GPU}}}\n"
CONFIGURATIONS = {"muster": DEFAULT, "Volcano's Helm default": HELM, "best fit": BEST_FIT}

_LOAD = 0.8
_APART = 0.01
"""Seconds between arrivals, so that a pass is over before any pod has waited long enough for a reservation."""


class Results(NamedTuple):
    at_first_refusal: float
    at_end: float
    large_pods: int
    cpu_seconds: float


HEADINGS = ("% at first refusal", "% at the end", "8-GPU pods at 80%", "CPU seconds")


def shuffled(trace: Workload, seed: int) -> Workload:
    pods = [job.pods[0] for job in trace.jobs]
    random.Random(seed).shuffle(pods)
    jobs = (
        replace(trace.jobs[0], pods=(replace(pod, created=START + i * _APART),), arrives=i * _APART, runs=None)
        for i, pod in enumerate(pods)
    )
    return Workload(trace.objects, tuple(jobs))


def large_pod(trace: Workload) -> Resources:
    """The trace's most common request for 8 GPUs."""
    shapes = [job.pods[0].shape for job in trace.jobs]
    return statistics.mode(shape for shape in shapes if shape.requests[GPU] == 8).requests


def measure(workload: Workload, configuration: str, large: Resources) -> Results:
    began = time.process_time()
    cluster = SimulatedCluster(workload, parse(configuration))
    nodes, waitlist = cluster.engine.ledger.nodes, cluster.engine.waitlist
    first = large_pods = None
    share = 0.0
    for done in cluster.run():
        share = int(nodes.used(GPU).sum()) / nodes.total[GPU]
        if first is None and any(waitlist.firsts()):
            first = share
        if large_pods is None and share >= _LOAD:
            large_pods = int(copies_in(large, nodes.room).sum())
        if done == 1:
            break
    return Results(100 * (share if first is None else first), 100 * share, large_pods or 0, time.process_time() - began)


def main(
    folder: Annotated[Path, typer.Argument(help="Has openb_node_list_gpu_node.csv and openb_pod_list_default.csv.")],
    seeds: Annotated[int, typer.Option(min=1)] = 10,
) -> None:
    trace = openb.read(folder / "openb_node_list_gpu_node.csv", folder / "openb_pod_list_default.csv")
    large, progress = large_pod(trace), Console(stderr=True)
    passes: dict[str, list[Results]] = {name: [] for name in CONFIGURATIONS}
    for seed in range(seeds):
        workload = shuffled(trace, seed)
        for name, configuration in CONFIGURATIONS.items():
            passes[name].append(figures := measure(workload, configuration, large))
            progress.print(f"seed {seed}, {name}:", *(f"{each:.2f}" for each in figures))
    table = Table("Configuration", *HEADINGS, title=f"Mean (least to most) of {seeds} seeds")
    for name, results in passes.items():
        columns = zip(*results, strict=True)
        table.add_row(name, *(f"{statistics.mean(each):.2f} ({min(each):.1f} to {max(each):.1f})" for each in columns))
    Console(width=140).print(table)


if __name__ == "__main__":
    typer.run(main)
