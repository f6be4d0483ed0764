"""Seeded gangs come and go on a small three-tier fabric, and each placement is judged by trying every assignment."""

import functools
import itertools
import random
from math import inf
from typing import NamedTuple

from muster.sandbox.objects import node, pod, pod_group
from tests.plugins.topology.builders import SOFT, fabric, hard, hypernode, named


class Comparison(NamedTuple):
    tier: float | None
    """The lowest that contains the gang as it was placed. It is infinite for the whole cluster."""
    best_tier: float | None
    """The lowest that could have held it within its limit."""
    tightest: bool
    """No domain of that tier would have held a gang of equal members with less room to spare."""


def compare_placements(seed, gangs):
    rng = random.Random(seed)
    domains, bodies, free = _fabric(rng)
    world, running = fabric(bodies), {}
    for index in range(gangs):
        while running and rng.random() < 0.4:
            _leave(world, rng.choice(sorted(running)), running, free)
        name, highest_tier = f"g{index}", rng.choice([1, 2, 3, inf])
        asks = [(rng.choice([1, 2, 4, 8]), rng.choice([2, 8, 20]))] * rng.randint(1, 7)
        asks += [(rng.choice([0, 4]), 12)] * rng.choice([0, 0, 1, 2])
        holding = [
            (tier, nodes)
            for tier, nodes in domains
            if tier <= highest_tier and _fits(tuple(sorted(asks, reverse=True)), tuple(sorted(free[n] for n in nodes)))
        ]
        world.add(
            pod_group(name, len(asks), networkTopology=SOFT if highest_tier == inf else hard(highest_tier)),
            [pod(f"{name}-{i}", group=name, gpu=gpu, cpu=cpu) for i, (gpu, cpu) in enumerate(asks)],
        )
        used = [each["spec"]["nodeName"] for each in world.pods(name) if "nodeName" in each["spec"]]
        yield _compare(used, asks, domains, holding, free)
        running[name] = list(zip(used, asks, strict=False))
        _charge(running[name], free, -1)
        if not used:
            _leave(world, name, running, free)


def _fabric(rng):
    """Two cores, of two spines, of two racks, of one to three unequal nodes."""
    free, bodies, domains = {}, [], []
    for rack in map("".join, itertools.product("01", repeat=3)):
        for index in range(rng.randint(1, 3)):
            free[f"n{rack}-{index}"] = gpu, cpu = rng.choice([4, 8, 8]), rng.choice([32, 64])
            bodies.append(node(f"n{rack}-{index}", gpu=gpu, cpu=cpu))
    for tier in 1, 2, 3:
        for path in map("".join, itertools.product("01", repeat=4 - tier)):
            inside = [name for name in free if name.startswith(f"n{path}")]
            members = [named(each, "Node") for each in inside] if tier == 1 else [named(f"h{path}{i}") for i in "01"]
            bodies.append(hypernode(f"h{path}", tier, *members))
            domains.append((tier, inside))
    return [*domains, (inf, list(free))], bodies, free


@functools.lru_cache(maxsize=2**16)
def _fits(asks, rooms):
    if not asks:
        return True
    gpu, cpu = asks[0]
    return any(
        _fits(asks[1:], tuple(sorted((*rooms[:i], (gpus - gpu, cpus - cpu), *rooms[i + 1 :]))))
        for i, (gpus, cpus) in enumerate(rooms)
        if gpus >= gpu and cpus >= cpu
    )


def _compare(used, asks, domains, holding, free):
    def copies(nodes):
        return sum(min(free[name][0] // asks[0][0], free[name][1] // asks[0][1]) for name in nodes)

    best = holding[0][0] if holding else None
    if not used:
        return Comparison(None, best, True)
    tier, nodes = next((tier, nodes) for tier, nodes in domains if set(used) <= set(nodes))
    rivals = [copies(others) for its_tier, others in holding if its_tier == tier]
    return Comparison(tier, best, len(set(asks)) > 1 or copies(nodes) == min(rivals, default=None))


def _leave(world, name, running, free):
    world.delete(name).delete(name, "PodGroup")
    _charge(running.pop(name), free, 1)


def _charge(placement, free, sign):
    for name, (gpu, cpu) in placement:
        free[name] = free[name][0] + sign * gpu, free[name][1] + sign * cpu
