"""How the engine's cost grows with nodes and with queues, and its memory at Kubernetes' limits."""

import statistics
import time
from collections.abc import Iterator

import psutil
import typer

from benchmarks.rig import Rig, running
from muster.codec.fields import Json
from muster.daemon.gc_tuning import tame_collector
from muster.framework.intents import Bind
from muster.sandbox.objects import gang, node, pod, queue

app = typer.Typer(add_completion=False)
GANGS, SIZE = 100, 100


def _cluster(nodes: int, queues: int) -> Rig:
    rig = Rig()
    rig.feed(queue(f"q{index}") for index in range(queues))
    rig.feed(node(f"node-{index}", cpu=64, memory="256Gi") for index in range(nodes))
    for index in range(queues):
        group, member = gang(f"resident-{index}", 1, queue=f"q{index}", cpu=1)
        rig.feed([group, running(member, f"node-{index % nodes}")])
    rig.rest()
    return rig


def _placements_a_second(rig: Rig, queues: int) -> float:
    for index in range(GANGS):
        asks = {"cpu": f"{250 * (2 + index % 8)}m", "memory": "1Gi"}
        rig.feed(gang(f"gang-{index}", SIZE, queue=f"q{index % queues}", **asks))
    seconds, intents = rig.run()
    return sum(isinstance(intent, Bind) for intent in intents) / seconds


def _microseconds_an_event(rig: Rig) -> float:
    """A running pod appears and is deleted: decoding, the ledger, and the step that follows."""
    rig.rest()
    samples = []
    for index in range(20):
        start = time.process_time()
        for turn in range(25):
            body = running(pod(f"brief-{index}-{turn}", cpu=1, annotations=_IN_Q0), f"node-{turn}")
            rig.feed([body])
            rig.run()
            rig.delete(body)
            rig.run()
        samples.append((time.process_time() - start) / 50 * 1e6)
    return statistics.median(samples)


_IN_Q0 = {"scheduling.volcano.sh/queue-name": "q0"}


@app.command()
def speed() -> None:
    """100 gangs of 100, with the default configuration, from the waiting pods to their Bind intents."""
    print("| Nodes | Queues | Placements/s | µs for an event | Longest pause, ms |\n| --- | --- | --- | --- | --- |")
    tame_collector()
    for nodes, queues in (500, 10), (5000, 10), (50_000, 10), (5000, 1000):
        rig = _cluster(nodes, queues)
        rate, event = _placements_a_second(rig, queues), _microseconds_an_event(rig)
        print(
            f"| {nodes:,} | {queues:,} | {rate:,.0f} | {event:.0f} | {rig.longest_pause * 1000:.0f} |",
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
    tame_collector()
    rig = Rig()
    rig.feed([queue("default"), *(node(f"node-{index}", cpu=64, memory="256Gi") for index in range(nodes))])
    rig.feed(_full_cluster(nodes, pods, gang_size))
    rig.rest()
    differences = rig.drain(rig.engine.audit())
    print(f"Resident: {psutil.Process().memory_info().rss / 2**20:.0f} MiB")
    print(f"Longest pause, with an audit of {len(differences)} differences: {rig.longest_pause * 1000:.0f} ms")


if __name__ == "__main__":
    app()
