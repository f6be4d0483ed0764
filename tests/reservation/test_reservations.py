import pytest

from muster.codec.fields import format_time
from muster.sandbox.objects import gang, nodes, pod, pods, priority_class, queue
from tests.world import START, World

OVERDUE = 301


def ending(seconds):
    return {"spec": {"activeDeadlineSeconds": seconds}}


def half_full(*more, **options):
    """One node of 4 cpu with 2 in use, and a gang of 4 that has waited long enough."""
    return World(nodes(1), pod("running", cpu=2, **options), *more).add(gang("large", 4, cpu=1)).wait(OVERDUE)


def test_small_work_passes_a_large_gang_for_five_minutes_and_then_no_longer():
    world = World(nodes(1), pod("running", cpu=2)).add(gang("large", 4, cpu=1)).wait(290)
    assert world.add(pod("early", cpu=1)).wait(11).add(pod("late", cpu=1)).bound("early", "late") == (1, 0)
    assert (world.reason("late"), "held for large" in world.message("late")) == ("WaitingForQueue", True)
    assert (world.reason("large"), "being reserved" in world.message("large")) == ("Unschedulable", True)
    assert world.finish("running").finish("early").bound("large", "late") == (4, 0)


def test_a_reservation_follows_the_room_that_frees_up_and_holds_no_more_than_its_need():
    world = World(nodes(8, cpu=1), pods("old", 8, cpu=1)).add(gang("large", 3, cpu=1), pods("small", 9, cpu=1))
    world.wait(OVERDUE)
    for name in "old-7", "old-2", "old-5":
        assert world.bound("large", "small") == (0, 0)
        world.finish(name)
    assert world.bound("large") == 3


def test_a_stated_waiting_time_counts_above_the_operator_s_floor():
    large = gang("large", 4, cpu=1)
    large[0]["metadata"]["annotations"] = {"volcano.sh/sla-waiting-time": "1s"}
    for floor, passes in (0, 0), (60, 1):
        world = World(nodes(1), pod("running", cpu=2), patience_floor=floor).add(large).wait(5)
        assert world.add(pod("small", cpu=1)).bound("small") == passes


@pytest.mark.parametrize("options", [{"scheduler": "other", "node": "node-0"}, {"spec": {"restartPolicy": "Always"}}])
def test_a_gang_blocked_by_a_pod_that_never_ends_holds_nothing(options):
    assert half_full(**options).add(pod("small", cpu=1)).bound("small") == 1


def test_a_gang_that_its_queue_does_not_allow_holds_nothing():
    world = half_full().patch("Queue", "default", {"spec": {"capability": {"cpu": 3}}})
    assert world.add(pod("small", cpu=1)).bound("small") == 1


def test_higher_priority_and_a_guarantee_may_take_held_room():
    world = half_full(priority_class("high", 9), queue("vip"))
    assert world.add(pod("urgent", cpu=1, priority="high")).bound("urgent") == 1
    assert world.add(gang("owed", 1, queue="vip", cpu=1)).bound("owed") == 0
    assert world.patch("Queue", "vip", {"spec": {"guarantee": {"resource": {"cpu": 1}}}}).bound("owed") == 1


def test_a_queue_above_its_share_holds_nothing_against_one_below():
    world = World(nodes(1), queue("other"), pod("running", cpu=3)).add(gang("large", 4, cpu=1)).wait(OVERDUE)
    assert world.add(gang("modest", 3, min_member=1, queue="other", cpu=1)).bound("modest") == 1


def test_two_overdue_gangs_do_not_hold_half_each():
    world = World(nodes(4, cpu=1), queue("a"), queue("b"), pods("old", 4, cpu=1))
    world.add(gang("a", 4, queue="a", cpu=1)).wait().add(gang("b", 4, queue="b", cpu=1)).wait(OVERDUE)
    for i in range(4):
        world.finish(f"old-{i}")
    assert world.bound("a", "b") == (4, 0)
    assert world.finish("a-0").add(pod("small", cpu=1)).finish("a").bound("b", "small") == (4, 0)


def test_held_room_is_lent_only_to_work_that_ends_before_the_estimated_start():
    world = half_full(**ending(3600))
    world.add(pod("endless", cpu=1), pod("long", cpu=1, **ending(3400)), pod("short", cpu=1, **ending(3200)))
    assert world.bound("endless", "long", "short") == (0, 0, 1)
    assert world.wait().get("PodGroup", "large")["metadata"]["annotations"]["muster/estimated-start"] == format_time(
        START + 3600
    )


def test_an_end_that_has_passed_is_unknown():
    world = half_full(**ending(400)).wait(200)
    assert "muster/estimated-start" not in world.get("PodGroup", "large")["metadata"]["annotations"]
    assert world.add(pod("short", cpu=1, **ending(1))).bound("short") == 0


def test_a_borrower_that_overruns_is_evicted_when_it_alone_is_in_the_way():
    world = half_full(**ending(3600)).add(pod("borrower", cpu=1, **ending(60)))
    assert world.wait(600).evicted() == []
    assert world.finish("running").evicted() == ["borrower"]
    assert world.reap().bound("large") == 4


def test_a_reservation_survives_a_change_of_leader():
    world = half_full().add(pod("small", cpu=1)).wait()
    world.restart()
    assert world.bound("small") == 0


def test_a_reservation_that_gains_nothing_for_an_hour_lapses_for_an_hour():
    world = half_full().add(pod("first", cpu=1))
    assert (world.wait(3500).bound("first"), world.wait(200).bound("first")) == (0, 1)
    world.restart()
    assert world.wait(3000).add(pod("second", cpu="500m")).bound("second") == 1
    assert world.wait(700).add(pod("third", cpu="500m")).bound("third") == 0


def test_a_borrower_that_is_not_preemptable_is_spared_though_it_overruns():
    borrower = pod("borrower", cpu=1, annotations={"volcano.sh/preemptable": "false"}, **ending(60))
    world = half_full(**ending(3600)).add(borrower).wait(600).finish("running")
    assert (world.bound("borrower"), world.evicted()) == (1, [])
