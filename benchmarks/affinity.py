"""Times the placing of a gang with hostname anti-affinity, beside few running pods and ten times as many.

Every running job has an anti-affinity term of its own.
"""

import itertools
import statistics
from collections.abc import Iterator

import typer

from benchmarks.harness import Harness, running
from muster.codec.fields import Json
from muster.framework.intents import Bind
from muster.sandbox import objects

JOB_SIZE = 10
ROUNDS = 7
MOST_RATIO = 1.5


def apart(job: str) -> Json:
    term = {"topologyKey": objects.HOSTNAME, "labelSelector": {"matchLabels": {objects.APP: job}}}
    return {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}


def running_pods(count: int, nodes: int) -> Iterator[Json]:
    for index in range(count):
        job = f"job-{index // JOB_SIZE}"
        options: Json = {"scheduler": "default-scheduler", "labels": {objects.APP: job}, "spec": apart(job)}
        yield running(objects.pod(f"pod-{index}", cpu=1, **options), f"node-{index % nodes}")


def cluster(nodes: int, pods: int) -> Harness:
    harness = Harness()
    harness.feed([objects.queue("default"), *objects.nodes(nodes, cpu=128)])
    harness.feed(running_pods(pods, nodes))
    harness.rest()
    return harness


def place(harness: Harness, name: str, members: int) -> float:
    """The seconds until a new gang's binds are decided. The gang is then removed."""
    gang = objects.gang(name, members, cpu=1, spec=apart(name))
    harness.feed(gang)
    seconds, intents = harness.run()
    taken = {each.node for each in intents if isinstance(each, Bind)}
    if len(taken) != members:
        raise SystemExit(f"{members} members were given {len(taken)} nodes")
    for body in gang:
        harness.delete(body)
    harness.rest()
    return seconds


def main(nodes: int = 2000, members: int = 512, pods: int = 10_000) -> None:
    print(f"A gang of {members} on {nodes} nodes. The first gang also builds the indexes.", flush=True)
    harnesses = {count: cluster(nodes, count) for count in (pods, 10 * pods)}
    times: dict[int, list[float]] = {count: [] for count in harnesses}
    for turn, (count, harness) in itertools.product(range(ROUNDS + 1), harnesses.items()):
        times[count].append(place(harness, f"gang-{turn}", members))
    medians = {count: statistics.median(seconds[1:]) for count, seconds in times.items()}
    for count, median in medians.items():
        print(f"{count:>9,} running pods: {1000 * median:6.1f} ms (first: {1000 * times[count][0]:.0f} ms)")
    ratio = medians[10 * pods] / medians[pods]
    print(f"ratio: {ratio:.2f} (at most {MOST_RATIO})")
    raise typer.Exit(int(ratio > MOST_RATIO))


if __name__ == "__main__":
    typer.run(main)
