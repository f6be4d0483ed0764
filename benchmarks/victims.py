"""How long it takes to plan the evictions for a gang of 128, as the cluster grows."""

from benchmarks.harness import Harness, running
from muster.framework.intents import Evict, Patch
from muster.profile import DEFAULT
from muster.sandbox.objects import gang, node, priority_class, queue

MEMBERS = 128
GPUS = 8


def plan(nodes: int) -> tuple[float, int]:
    """Every GPU runs a pod of its own, in gangs of 1 to 4. Each member of the newcomer needs a whole node."""
    harness = Harness(DEFAULT.replace("allocate, backfill", "allocate, preempt, backfill"))
    harness.feed([queue("default"), priority_class("high", 1000)])
    harness.feed(node(f"node-{index}", cpu=64, gpu=GPUS) for index in range(nodes))
    placed = 0
    while left := nodes * GPUS - placed:
        group, *members = gang(f"low-{placed}", min(1 + placed * 7 % 11 % 4, left), cpu=4, gpu=1)
        harness.feed([group, *(running(each, f"node-{(placed + i) // GPUS}") for i, each in enumerate(members))])
        placed += len(members)
    harness.rest()
    harness.feed(gang("urgent", MEMBERS, priority="high", cpu=32, gpu=GPUS))
    seconds, intents = harness.run()
    if not any(isinstance(intent, Evict | Patch) for intent in intents):
        raise SystemExit("nothing was evicted")
    return seconds, harness.engine.stats.last_victims


def main() -> None:
    print("| Nodes | Running pods | Victims | Seconds | ms for 100 nodes |\n| --- | --- | --- | --- | --- |")
    for nodes in 250, 500, 1000, 2000, 4000:
        seconds, victims = plan(nodes)
        print(
            f"| {nodes:,} | {nodes * GPUS:,} | {victims:,} | {seconds:.2f} | {seconds / nodes * 1e5:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
