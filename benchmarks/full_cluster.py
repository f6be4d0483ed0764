"""What one pod that ends costs the engine on a full cluster with a varied backlog, and the engine's longest pauses."""

import random
import time
from collections.abc import Callable, Iterator

import typer

from muster.codec.fields import Json, format_time
from muster.daemon.gc_tuning import tune_garbage_collector
from muster.engine.engine import Engine
from muster.framework.intents import Bind, Evict
from muster.model.charges import MODEL_LABEL
from muster.sandbox.objects import gang, nodes, one_to_a_node, pod, priority_class, queue
from tests.plugins.topology.builders import hard, hypernode, matching, named
from tests.world import START, World, configuration

app = typer.Typer(add_completion=False)

CONFIGURATION = configuration(
    "preempt, reclaim", "capacity, enableHierarchy: true", "name: drf", "name: gpupack", "name: network-topology-aware"
)
DEPARTMENTS, TEAMS_IN_A_DEPARTMENT = 5, 10
NODES_IN_A_RACK, RACKS_IN_A_SPINE, GPUS = 10, 10, 8
SHAPES = {(1, 1): 30, (1, 2): 15, (1, 4): 12, (1, 8): 12, (4, 2): 6, (2, 8): 10, (4, 8): 8, (8, 8): 5, (16, 8): 2}
"""Pods and the GPUs of each, with how common such gangs are."""
SECONDS_BETWEEN_ENDS = 0.5
MOST_MILLISECONDS, MOST_GROWTH, LONGEST_PAUSE = 10, 2, 0.25


class TimedEngine(Engine):
    """It adds up its own processor time, so that the stand-in cluster's is left out."""

    spent = longest_pause = 0.0

    def apply(self, event, now):
        self._timed(lambda: Engine.apply(self, event, now))

    def pending(self, now):
        return self._timed(lambda: Engine.pending(self, now))

    def step(self, now):
        steps = super().step(now)
        return iter(lambda: self._timed(lambda: next(steps, None)), None)

    def audit(self):
        return iter(())

    def _timed(self, work: Callable):
        began = time.process_time()
        result = work()
        seconds = time.process_time() - began
        self.spent, self.longest_pause = self.spent + seconds, max(self.longest_pause, seconds)
        return result


class TimedWorld(World):
    engine_type = TimedEngine


def infrastructure(size: int, models: int) -> Iterator[Json]:
    """The teams deserve equal parts of each model, and together all of them. Each rack has one model."""
    yield from (priority_class("low", 1), priority_class("high", 2), queue("root"))
    names = [f"nvidia.com/gpu@M{model}" for model in range(models)] if models > 1 else ["nvidia.com/gpu"]
    each = size * GPUS // (DEPARTMENTS * TEAMS_IN_A_DEPARTMENT * models)
    for department in range(DEPARTMENTS):
        yield queue(f"d{department}", parent="root", deserved=dict.fromkeys(names, each * TEAMS_IN_A_DEPARTMENT))
        for team in range(TEAMS_IN_A_DEPARTMENT):
            yield queue(f"d{department}-t{team}", parent=f"d{department}", deserved=dict.fromkeys(names, each))
    racks = range(size // NODES_IN_A_RACK)
    for rack in racks:
        labels = {MODEL_LABEL: f"M{rack % models}"}
        yield from nodes(NODES_IN_A_RACK, f"rack{rack}", labels=labels, cpu=128, memory="1Ti", gpu=GPUS)
        yield hypernode(f"rack{rack}", 1, matching(f"^rack{rack}-[0-9]+$"))
    for first in racks[::RACKS_IN_A_SPINE]:
        yield hypernode(f"spine{first}", 2, *(named(f"rack{rack}") for rack in racks[first:][:RACKS_IN_A_SPINE]))


def job(name: str, pods: int, gpus: int, chance: random.Random, **options) -> list[Json]:
    return gang(
        name,
        pods,
        queue=f"d{chance.randrange(DEPARTMENTS)}-t{chance.randrange(TEAMS_IN_A_DEPARTMENT)}",
        priority=chance.choice(["low", "low", "low", "high"]),
        gpu=gpus,
        cpu=gpus * chance.choice([4, 8, 12]),
        memory=f"{gpus * chance.choice([32, 64, 96])}Gi",
        **options,
    )


def running_work(size: int, chance: random.Random) -> Iterator[Json]:
    """It takes every GPU. Half of it states how long it runs."""
    for index in range(size):
        node, gpus = "rack{}-{}".format(*divmod(index, NODES_IN_A_RACK)), chance.choice([1, 2, 4, 8, 8, 8])
        for number in range(GPUS // gpus):
            spec = chance.choice([{}, {"activeDeadlineSeconds": chance.randrange(5, 10) * 3600}])
            group, member = job(f"runs-{index}-{number}", 1, gpus, chance, node=node, spec=spec)
            yield group
            yield member | {
                "status": {"phase": "Running", "startTime": format_time(START - chance.randrange(4 * 3600))}
            }


def backlog(count: int, chance: random.Random) -> Iterator[Json]:
    """A third of the gangs keep their members on separate nodes, and a third must stay under one switch."""
    for index, (pods, gpus) in enumerate(chance.choices(list(SHAPES), list(SHAPES.values()), k=count)):
        switch = {"group_spec": {"networkTopology": hard(1 if pods <= NODES_IN_A_RACK else 2)}}
        yield from job(f"waits-{index}", pods, gpus, chance, **([{}, one_to_a_node(), switch][index % 3 * (pods > 1)]))


def full_world(size: int, overdue: bool, seed: int, models: int = 1) -> World:
    """The evictions that the backlog can make at once are over. Unless it is `overdue`, nothing is reserved."""
    chance = random.Random(seed)
    world = TimedWorld(list(infrastructure(size, models)), list(running_work(size, chance)), config=CONFIGURATION)
    world.add(list(backlog(size * 3 // 2, chance)))
    for _ in range(12):
        world.reap().wait(30 if overdue else 5)
    return world


def milliseconds_an_end(world: World, ends: int, seed: int) -> float:
    """All that the engine does while pods end, two each second: its sessions, binds, evictions and reports.

    The victims of those evictions end too, and are counted.
    """
    running = [each for each in world.objects.values() if each["kind"] == "Pod" and "nodeName" in each["spec"]]
    world.intents.clear()
    world.engine.spent = 0.0
    for body in random.Random(seed).sample(running, ends):
        if body["metadata"]["uid"] in world.objects:
            world.delete(body["metadata"]["name"])
        world.wait(SECONDS_BETWEEN_ENDS).reap()
    return world.engine.spent / (ends + len(world.evicted())) * 1000


@app.command()
def ends(small: int = 200, large: int = 2000, ends: int = 100, models: int = 1, seed: int = 1) -> None:
    """Fails if an end costs over 10 ms on the large cluster, or over twice what it costs on the small one."""
    tune_garbage_collector()
    print("| Nodes | Waiting | Holds | Binds | Evictions | ms for a pod that ends | Longest pause, ms |")
    print("| --: " * 7 + "|")
    passed = True
    for overdue in False, True:
        costs = []
        for size in small, large:
            world = full_world(size, overdue, seed, models)
            waiting = [each for each in world.engine.ledger.gangs.values() if each.waiting]
            costs.append(milliseconds_an_end(world, ends, seed))
            binds = sum(isinstance(each, Bind) and not each.dry_run for each in world.intents)
            evictions = sum(isinstance(each, Evict) for each in world.intents)
            counts = size, len(waiting), sum(each.hold is not None for each in waiting), binds, evictions
            cells = *(f"{count:,}" for count in counts), f"{costs[-1]:.1f}", f"{world.engine.longest_pause * 1000:.0f}"
            print(f"| {' | '.join(cells)} |", flush=True)
            passed &= world.engine.longest_pause <= LONGEST_PAUSE
        passed &= costs[1] <= min(MOST_MILLISECONDS, MOST_GROWTH * costs[0])
    raise typer.Exit(0 if passed else 1)


def _unlike_members(world: World) -> World:
    group, *members = gang("large", 2400, gpu=1)
    for index, member in enumerate(members):
        member["spec"]["containers"][0]["resources"]["requests"]["memory"] = f"{1024 + index}Mi"
    return world.add(nodes(400, cpu=128, memory="1Ti", gpu=GPUS), _one_on_each(400, gpu=4)).add([group, *members])


def _anti_affinity(world: World) -> World:
    world.add(nodes(5000, cpu=128, memory="1Ti", gpu=GPUS), _one_on_each(500, gpu=1))
    return world.add(gang("large", 5000, gpu=GPUS, **one_to_a_node()))


def _one_on_each(count: int, **requests) -> list[Json]:
    return [pod(f"runs-{index}", node=f"node-{index}", labels={"app": "runs"}, **requests) for index in range(count)]


@app.command()
def pauses() -> None:
    """One huge gang is refused, becomes overdue, reserves room and then starts. Fails if a pause is over 250 ms."""
    tune_garbage_collector()
    print("| Gang | Longest pause, ms | Seconds in all |\n| --- | --: | --: |")
    longest = 0.0
    for title, submit in ("2,400 unlike members", _unlike_members), ("5,000 with anti-affinity", _anti_affinity):
        world = submit(TimedWorld(config=CONFIGURATION)).wait(400).finish("runs")
        if world.bound("large") != len(world.pods("large")):
            raise RuntimeError(f"The gang of {title} did not start: {world.message('large')}")
        print(f"| {title} | {world.engine.longest_pause * 1000:.0f} | {world.engine.spent:.1f} |", flush=True)
        longest = max(longest, world.engine.longest_pause)
    raise typer.Exit(0 if longest <= LONGEST_PAUSE else 1)


if __name__ == "__main__":
    app()
