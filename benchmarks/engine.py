"""How the engine's cost grows with nodes and with queues, and its memory at Kubernetes' limits."""

import statistics
import time
from collections.abc import Iterator

import psutil
import typer

from benchmarks.harness import Harness, running
from muster.codec.fields import Json
from muster.daemon.gc_tuning import tune_garbage_collector
from muster.framework.intents import Bind
from muster.sandbox.objects import gang, node, pod, queue

app = typer.Typer(add_completion=False)
GANGS, SIZE = 100, 100


def _cluster(nodes: int, queues: int) -> Harness:
    harness = Harness()
    harness.feed(queue(f"q{index}") for index in range(queues))
    harness.feed(node(f"node-{index}", cpu=64, memory="256Gi") for index in range(nodes))
    for index in range(queues):
        group, member = gang(f"resident-{index}", 1, queue=f"q{index}", cpu=1)
        harness.feed([group, running(member, f"node-{index % nodes}")])
    harness.rest()
    return harness


def _placements_a_second(harness: Harness, queues: int) -> float:
    for index in range(GANGS):
        asks = {"cpu": f"{250 * (2 + index % 8)}m", "memory": "1Gi"}
        harness.feed(gang(f"gang-{index}", SIZE, queue=f"q{index % queues}", **asks))
    seconds, intents = harness.run()
    return sum(isinstance(intent, Bind) for intent in intents) / seconds


def _microseconds_an_event(harness: Harness) -> float:
    """A running pod appears and is deleted: decoding, the ledger, and the step that follows."""
    harness.rest()
    samples = []
    for index in range(20):
        start = time.process_time()
        for turn in range(25):
            body = running(pod(f"brief-{index}-{turn}", cpu=1, annotations=_IN_Q0), f"node-{turn}")
            harness.feed([body])
            harness.run()
            harness.delete(body)
            harness.run()
        samples.append((time.process_time() - start) / 50 * 1e6)
    return statistics.median(samples)


_IN_Q0 = {"scheduling.volcano.sh/queue-name": "q0"}


@app.command()
def speed() -> None:
    """100 gangs of 100, with the default configuration, from the waiting pods to their Bind intents."""
    print("| Nodes | Queues | Placements/s | µs for an event | Longest pause, ms |\n| --- | --- | --- | --- | --- |")
    tune_garbage_collector()
    for nodes, queues in (500, 10), (5000, 10), (50_000, 10), (5000, 1000):
        harness = _cluster(nodes, queues)
        rate, event = _placements_a_second(harness, queues), _microseconds_an_event(harness)
        print(
            f"| {nodes:,} | {queues:,} | {rate:,.0f} | {event:.0f} | {harness.longest_pause * 1000:.0f} |",
            flush=True,
        )


def _full_cluster(nodes: int, pods: int, size: int) -> Iterator[Json]:
    for index in range(pods // size):
        if index % (10_000 // size) == 0:
            typer.echo(f"{index * size:,} of {pods:,} pods", err=True)
        group, *members = gang(f"training-job-{index}", size, namespace=f"team-{index % 50}", cpu=1, memory="2Gi")
        yield group
        for rank, member in enumerate(members):
            member["metadata"]["labels"] |= {
                "rank": str(rank),
                "role": "worker",
                "team": f"team-{index % 50}",
            }
            yield running(member, f"node-{(index * size + rank) % nodes}")


@app.command()
def memory(nodes: int = 5000, pods: int = 150_000, gang_size: int = 1) -> None:
    """Every pod is ours and running. Gangs of one, each with a PodGroup, are the worst case."""
    tune_garbage_collector()
    harness = Harness()
    harness.feed([queue("default"), *(node(f"node-{index}", cpu=64, memory="256Gi") for index in range(nodes))])
    harness.feed(_full_cluster(nodes, pods, gang_size))
    harness.rest()
    differences = harness.drain(harness.engine.audit())
    print(f"Resident: {psutil.Process().memory_info().rss / 2**20:.0f} MiB")
    print(f"Longest pause, with an audit of {len(differences)} differences: {harness.longest_pause * 1000:.0f} ms")


if __name__ == "__main__":
    app()
