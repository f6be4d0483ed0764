"""Whether gangs get the lowest tier that could hold them, and what a limit costs on a large fabric."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Annotated

import typer
from rich.progress import track

from muster.sandbox.api import Json
from muster.sandbox.objects import gang, nodes, pod, priority_class
from tests.plugins.topology.builders import close, fabric, hard, hypernode, matching, named
from tests.plugins.topology.oracle import compare_placements
from tests.world import World

_GANGS_PER_SEED = 100
_RACKS, _NODES_IN_A_RACK, _RACKS_IN_A_SPINE = 1000, 5, 20
_REPEATS = 5


def check(seeds: int) -> bool:
    judged = [each for seed in track(range(seeds), "Brute force") for each in compare_placements(seed, _GANGS_PER_SEED)]
    possible = [each for each in judged if each.best_tier is not None]
    lowest = sum(each.tier == each.best_tier for each in possible)
    wrong = sum(each.tier != each.best_tier or not each.tightest for each in judged)
    print(f"{len(judged)} gangs, of which {len(possible)} could be placed within their limit")
    print(f"in the lowest tier that could hold them: {lowest} ({lowest / len(possible):.1%})")
    print(f"by tier: {dict(sorted(Counter(each.best_tier for each in possible).items()))}")
    print(f"not in the tightest domain: {sum(not each.tightest for each in judged)}; wrong in any way: {wrong}")
    return not wrong


def large_fabric() -> Iterator[Json]:
    for rack in range(_RACKS):
        yield from nodes(_NODES_IN_A_RACK, f"rack{rack}", gpu=8, cpu=64)
        yield hypernode(f"rack{rack}", 1, matching(f"^rack{rack}-[0-9]+$"))
    for first in range(0, _RACKS, _RACKS_IN_A_SPINE):
        yield hypernode(f"spine{first}", 2, *(named(f"rack{first + i}") for i in range(_RACKS_IN_A_SPINE)))
    yield hypernode("core", 3, matching("^spine", "HyperNode"))


def compare(world: World, title: str, size: int, tier: int) -> None:
    """Gangs with and without the limit take turns. They stay, so each has its own room to find."""
    spent = {"limited": 0.0, "free": 0.0}
    for index in range(_REPEATS):
        for kind in spent:
            name, options = f"{kind}-{len(world.intents)}-{index}", {"gpu": 8, "priority": "high"}
            bodies = close(name, size, hard(tier), **options) if kind == "limited" else gang(name, size, **options)
            began = time.process_time()
            world.add(bodies)
            spent[kind] += (time.process_time() - began) * 1000 / _REPEATS
            if world.reap().bound(name) != size:
                raise RuntimeError(f"{name} was not placed: {world.message(name)}")
    limited, free = spent.values()
    print(f"{title}: {limited:.0f} ms, against {free:.0f} ms with no limit ({limited / free:.1f} times)")


def time_limits() -> None:
    world = fabric(priority_class("high", 1))
    world.engine.audit = tuple  # Recounting 5,000 nodes after each step would be most of the time.
    world.add(list(large_fabric())).wait()
    print(f"cpu time for one gang, on {_RACKS * _NODES_IN_A_RACK} nodes in {_RACKS} racks")
    compare(world, "4 members in a rack", 4, 1)
    compare(world, "64 members in a spine", 64, 2)
    room = world.engine.ledger.nodes
    idle = [node.name for slot, node in room if not room.entries(slot)]
    world.add([pod(f"on-{name}", node=name, gpu=8) for name in idle]).wait()
    compare(world, "4 members in a rack, by eviction", 4, 1)
    compare(world, "64 members in a spine, by eviction", 64, 2)


def main(seeds: Annotated[int, typer.Option(min=1)] = 20) -> None:
    right = check(seeds)
    time_limits()
    raise typer.Exit(not right)


if __name__ == "__main__":
    typer.run(main)
