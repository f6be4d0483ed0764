"""Eviction and reservations free room inside one domain."""

import string

import pytest

from muster.sandbox.objects import gang, pod, priority_class, queue
from tests.plugins.topology.builders import (
    SOFT,
    close,
    fabric,
    hard,
    partitioned,
    racks,
    racks_of,
)

CLASSES = [priority_class("low", 1), priority_class("middle", 5), priority_class("high", 9)]


def on(*nodes, **options):
    return [pod(f"on-{node}", node=node, gpu=8, **options) for node in nodes]


def test_preemption_clears_the_domain_that_costs_least():
    world = fabric(racks(a=3, b=3, c=2), CLASSES, on("a-0", "a-1", "b-0"))
    world.add(close("g", 3, hard(1), priority="high"))
    assert world.evicted() == ["on-b-0"]
    assert racks_of(world.reap(), "g") == "bbb"


def test_cheap_victims_in_several_racks_are_of_no_use():
    cheap, dear = on("a-0", "b-0", priority="low"), on("b-1", priority="middle") + on("a-1", priority="high")
    world = fabric(racks(a=2, b=2), CLASSES, cheap, dear).add(close("g", 2, hard(1), priority="high"))
    assert world.evicted() == ["on-b-0", "on-b-1"]


def test_nobody_is_evicted_when_no_domain_can_be_cleared():
    world = fabric(racks(a=2, b=2), CLASSES, on("a-0", "b-0"), on("a-1", "b-1", priority="high"))
    assert world.add(close("g", 2, hard(1), priority="high")).evicted() == []


@pytest.mark.parametrize("limit", [hard(1), SOFT])
def test_the_cheapest_of_many_full_racks_is_found(limit):
    names = string.ascii_lowercase
    running = [on(f"{rack}-0", f"{rack}-1", priority="low" if rack == "w" else "middle") for rack in names]
    world = fabric(racks(**dict.fromkeys(names, 2)), CLASSES, *running)
    assert world.add(close("g", 2, limit, priority="high")).evicted() == ["on-w-0", "on-w-1"]


def test_the_freed_domain_is_held_across_a_change_of_leader():
    world = fabric(racks(a=2, b=1), CLASSES, on("a-0")).add(close("g", 2, hard(1), priority="high")).wait()
    world.restart()
    assert world.add(gang("small", 2, min_member=1, gpu=8)).nodes_of("small") == ["b-0"]
    assert racks_of(world.reap(), "g") == "aa"


def test_each_subgroup_has_a_domain_cleared_for_it():
    world = fabric(racks(a=2, b=2, c=2, d=1), CLASSES, on("a-0", "a-1", "b-0", "c-0"))
    world.add(partitioned("g", "0011", hard(1), size=2, priority="high"))
    assert world.evicted() == ["on-b-0", "on-c-0"]
    assert racks_of(world.reap(), "g") == "bbcc"


def test_reclaim_frees_one_domain():
    greedy = [gang(f"g{index}", 1, gpu=8, queue="greedy") for index in range(4)]
    world = fabric(racks(a=2, b=2), queue("greedy"), *greedy).wait().add(close("g", 2, hard(1)))
    assert len(world.evicted()) == 2
    assert racks_of(world.reap(), "g") in ("aa", "bb")


def test_a_reservation_holds_the_domain_that_frees_up_first():
    def until(seconds, *nodes):
        return on(*nodes, spec={"activeDeadlineSeconds": seconds})

    running = until(1000, "a-0") + until(9000, "a-1") + until(2000, "b-0") + until(3000, "b-1")
    world = fabric(racks(a=2, b=2), running, close("g", 2, hard(1))).wait(301)
    world.finish("on-a-0").finish("on-b-0").add(gang("small", 2, min_member=1, gpu=8))
    assert world.nodes_of("small") == ["a-0"]
    assert racks_of(world.finish("on-b-1"), "g") == "bb"
