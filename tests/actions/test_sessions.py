import itertools
import random

import pytest

from muster.actions.gang_order import TURNS
from muster.framework import Arguments, Index, Plugin, State
from muster.framework.intents import Bind
from muster.framework.profile import ConfiguredPlugin, Profile, Tiers
from muster.placement.search import SEARCH_STEPS
from muster.profile import parse
from muster.sandbox.objects import gang, node, nodes, pod, pod_group, pods
from tests.world import World


def with_plugin(plugin):
    default = parse("")
    return Profile(default.actions, Tiers([default.tiers.plugins, [ConfiguredPlugin("extra", plugin(Arguments()))]]))


def fussy(point):
    def method(self, *arguments):
        if any("doomed" in str(getattr(each, "name", "") or getattr(each, "key", "")) for each in arguments):
            raise ZeroDivisionError("a plugin's bug")
        return {"checks": (), "preferences": (), "gang_rank": 0, "member_rank": 0}.get(point)

    return type("Fussy", (Plugin,), {point: method})


@pytest.mark.parametrize("point", ["gang_rank", "member_rank", "admit", "limit", "particular", "checks", "preferences"])
def test_a_plugin_that_raises_costs_only_the_gang_in_hand(point):
    world = World(nodes(2), config=with_plugin(fussy(point)))
    world.expect_errors = True
    world.add(*(gang(name, 2, cpu=1, group_spec={"minResources": {"cpu": "2"}}) for name in ("doomed", "fine")))
    assert (world.bound("doomed", "fine"), world.reason("doomed")) == ((0, 2), "SchedulerError")
    assert "a plugin's bug" in world.message("doomed")


def test_a_pod_that_ends_costs_a_few_attempts_however_many_alike_are_waiting():
    asked = []

    class Counting(Plugin):
        def limit(self, gang, *_):
            asked.append(gang.key)

    world = World(nodes(1), pods("job", 200, cpu=4), config=with_plugin(Counting))
    asked.clear()
    assert world.finish("job").bound("job") == 1
    assert len(asked) == 2


def test_a_flood_from_one_namespace_does_not_hold_up_another():
    world = World(pods("flood", 3 * TURNS, namespace="noisy", cpu="1m")).wait()
    world.add(pod("modest", cpu=1), node("vast", cpu=64, pods=9999))
    order = [each.pod.name for each in world.intents if isinstance(each, Bind)]
    assert (len(order), order.index("modest")) == (3 * TURNS + 1, TURNS)


def fits_by_brute_force(sizes, rooms):
    for choice in itertools.product(range(len(rooms)), repeat=len(sizes)):
        loads = [[size for size, at in zip(sizes, choice, strict=True) if at == n] for n in range(len(rooms))]
        if all(
            sum(each[r] for each in load) <= room[r] for load, room in zip(loads, rooms, strict=True) for r in (0, 1)
        ):
            return True
    return False


@pytest.mark.parametrize("seed", range(4))
def test_a_small_gang_is_placed_exactly_when_an_arrangement_exists(seed):
    rng = random.Random(seed)
    for _ in range(40):
        sizes = [(rng.randint(1, 5), rng.randint(1, 3)) for _ in range(rng.randint(2, 6))]
        rooms = [(rng.randint(3, 9), rng.randint(2, 6)) for _ in range(3)]
        members = [pod(f"m{i}", group="g", cpu=cpu, gpu=gpu) for i, (cpu, gpu) in enumerate(sizes)]
        world = World(
            [node(f"n{i}", cpu=cpu, gpu=gpu) for i, (cpu, gpu) in enumerate(rooms)], pod_group("g", len(sizes)), members
        )
        assert world.bound("g") == len(sizes) * fits_by_brute_force(sizes, rooms), (sizes, rooms)


def test_a_gang_that_reaches_the_bound_on_the_search_says_so():
    members = [pod(f"m{i}", group="g", cpu=f"{3400 + i}m") for i in range(17)]
    world = World([node(f"n{i}", cpu=f"{10000 + i}m") for i in range(8)], pod_group("g", 17), members)
    assert f"stopped at its limit of {SEARCH_STEPS}" in world.message("g")


def test_identical_members_go_where_they_would_one_at_a_time():
    cluster = [node(f"n{i}", cpu=5 + 3 * i, memory=f"{40 - 5 * i}Gi") for i in range(6)]
    asks = {"cpu": 1, "memory": "1Gi"}
    together, singly = World(cluster, gang("g", 30, **asks)), World(cluster, pods("g", 30, **asks))
    assert together.nodes_of("g") == singly.nodes_of("g")


class Bound(Index):
    total = 0

    def count(self, entry, slot, sign):
        self.total += sign * (entry.state is State.BOUND)

    def agrees_with(self, recount):
        return self.total == recount.total


@pytest.mark.parametrize(
    "damage",
    [
        lambda ledger: ledger.nodes.used("cpu").fill(0),
        lambda ledger: ledger.accounts["default"].used.clear(),
        lambda ledger: next(iter(ledger.gangs.values())).used.clear(),
        lambda ledger: next(iter(ledger.gangs.values())).placed.clear(),
        lambda ledger: setattr(ledger.index(Bound), "total", 7),
    ],
)
def test_the_audit_finds_and_repairs_damage(damage):
    world = World(nodes(1), gang("g", 2, cpu=2))
    damage(world.engine.ledger)
    assert [difference for found in world.engine.audit() for difference in found]
    assert world.add(pod("more", cpu=1)).bound("more") == 0
    assert world.engine.ledger.index(Bound).total == 2


def test_a_checkpoint_undoes_only_what_came_after_it():
    ledger = World(nodes(1), pods("p", 2, cpu=1)).engine.ledger
    first, second = list(ledger.entries)
    with ledger.transaction():
        ledger.put(first, None)
        mark = ledger.checkpoint()
        ledger.put(second, None)
        ledger.undo(mark)
        assert (list(ledger.entries), ledger.nodes.used("cpu").sum()) == ([second], 1000)
    assert ledger.nodes.used("cpu").sum() == 2000
