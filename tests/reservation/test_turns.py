"""A gang that is larger than its queue's share gets a turn, and other queues wait for at most one."""

import pytest

from muster.sandbox.objects import gang, nodes, priority_class, queue
from tests.world import World, configuration

OVERDUE = 301
HOUR = 3600


def singles(name, count, **options):
    return [body for index in range(count) for body in gang(f"{name}{index}", 1, cpu=1, **options)]


def started_above_its_share(**options):
    """Queue a has started a gang of all 4 cpu from a reservation, and queue b has a backlog."""
    world = World(nodes(1), queue("a"), queue("b"), singles("old", 4, queue="b"), config=configuration("reclaim"))
    world.add(gang("large", 4, queue="a", cpu=1, **options), singles("new", 4, queue="b")).wait(OVERDUE)
    for index in range(4):
        world.finish(f"old{index}")
    assert world.bound("large") == 4
    return world


@pytest.mark.parametrize(
    ("deadline", "turn"), [(None, HOUR), (5 * HOUR, 5 * HOUR), (100 * HOUR, 24 * HOUR)], ids=["unknown", "5h", "100h"]
)
def test_it_is_not_reclaimed_before_it_has_had_its_turn(deadline, turn):
    world = started_above_its_share(spec={"activeDeadlineSeconds": deadline} if deadline else {})
    assert world.wait(turn - 60).evicted() == []
    assert "has its turn until" in world.message("new0")
    assert len(world.wait(120).evicted()) == 4


def test_a_turn_survives_a_change_of_leader():
    world = started_above_its_share().wait(600)
    world.restart()
    assert (world.wait(HOUR - 700).evicted(), len(world.wait(200).evicted())) == ([], 4)


def test_small_work_waits_for_one_turn_and_not_for_two():
    world = World(nodes(1), queue("a"), queue("b"), queue("c"), singles("old", 4))
    world.add(gang("first", 4, queue="a", cpu=1)).wait().add(gang("second", 4, queue="b", cpu=1)).wait(OVERDUE)
    world.add(singles("small", 1, queue="c"))
    for index in range(4):
        world.finish(f"old{index}")
    assert world.bound("first", "second", "small0") == (4, 0, 0)
    assert world.wait(600).finish("first").bound("second", "small0") == (0, 1)
    assert world.wait(600).finish("small0").bound("second") == 4


@pytest.mark.parametrize("priority", [None, "high"])
def test_an_idle_queue_goes_before_an_older_backlog_whatever_its_priority(priority):
    world = World(nodes(1), priority_class("high", 9), queue("a"), queue("b"), singles("old", 4, queue="a"))
    world.add(gang("backlog", 2, queue="a", cpu=1, priority=priority)).wait(HOUR)
    world.add(gang("late", 2, queue="b", cpu=1)).wait(OVERDUE)
    assert world.finish("old0").finish("old1").bound("backlog", "late") == (0, 2)


def test_a_claim_to_a_turn_does_not_let_the_queue_s_other_work_pass_its_share():
    world = World(nodes(1), priority_class("high", 9), queue("a"), queue("b"), singles("old", 4, queue="b"))
    world.add(gang("large", 4, queue="a", cpu=1), singles("new", 2, queue="b")).wait(OVERDUE)
    for index in range(3):
        world.finish(f"old{index}").add(gang(f"urgent{index}", 1, queue="a", cpu=1, priority="high"))
    assert world.bound("urgent0", "urgent1", "urgent2", "new0") == (1, 1, 0, 1)


def test_a_queue_with_a_claim_stops_at_its_share_when_much_room_frees_up_at_once():
    world = World(nodes(1), priority_class("high", 9), queue("a"), queue("b"), gang("old", 1, queue="b", cpu=4))
    world.add(gang("large", 4, queue="a", cpu=1), singles("new", 12, queue="b")).wait(OVERDUE)
    world.add(singles("urgent", 4, queue="a", priority="high")).finish("old")
    assert sum(world.bound(*(f"urgent{index}" for index in range(4)))) == 2
