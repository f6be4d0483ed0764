import pytest

from muster.codec.fields import format_time
from muster.sandbox.objects import gang, nodes, pod, pods, priority_class, queue
from tests.world import START, World

OVERDUE = 301
HOUR = 3600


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


def test_a_higher_priority_in_the_same_queue_may_take_held_room():
    assert half_full(priority_class("high", 9)).add(pod("urgent", cpu=1, priority="high")).bound("urgent") == 1


def test_only_a_guarantee_takes_room_that_is_held_for_a_queue_of_higher_priority():
    world = half_full(priority_class("high", 9), queue("other")).patch("Queue", "default", {"spec": {"priority": 1}})
    assert world.add(gang("urgent", 1, queue="other", cpu=1, priority="high")).bound("urgent") == 0
    assert world.patch("Queue", "other", {"spec": {"guarantee": {"resource": {"cpu": 1}}}}).bound("urgent") == 1


def test_a_queue_above_its_share_holds_nothing_against_one_below():
    world = World(nodes(1), queue("other"), pod("running", cpu=3)).add(gang("large", 4, cpu=1)).wait(OVERDUE)
    assert world.add(gang("modest", 3, min_member=1, queue="other", cpu=1)).bound("modest") == 1


def test_two_overdue_gangs_do_not_hold_half_each():
    world = World(nodes(4, cpu=1), queue("a"), queue("b"), pods("old", 4, cpu=1))
    world.add(gang("a", 4, queue="a", cpu=1)).wait().add(gang("b", 4, queue="b", cpu=1)).wait(OVERDUE)
    for i in range(4):
        world.finish(f"old-{i}")
    assert world.bound("a", "b") == (4, 0)
    assert world.finish("a").bound("b") == 4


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


def test_a_reservation_outlasts_an_ordinary_job_of_unknown_length():
    world = half_full().add(pod("small", cpu=1)).wait(8 * HOUR)
    assert world.bound("small") == 0
    assert world.finish("running").bound("large", "small") == (4, 0)


def test_no_room_stays_idle_for_days_behind_a_pod_that_may_never_end():
    world = half_full().add(pod("small", cpu=1))
    assert (world.wait(11 * HOUR).bound("small"), world.wait(2 * HOUR).bound("small")) == (0, 1)


def test_where_long_jobs_are_ordinary_a_reservation_waits_longer():
    world = World(nodes(1), pods("earlier", 3, cpu=1)).wait(30 * HOUR).finish("earlier")
    world.add(pod("running", cpu=2)).add(gang("large", 4, cpu=1)).wait(OVERDUE).add(pod("small", cpu=1))
    assert (world.wait(40 * HOUR).bound("small"), world.wait(21 * HOUR).bound("small")) == (0, 1)


@pytest.mark.parametrize(("horizon", "passes"), [(12 * HOUR, 1), (100 * HOUR, 0)])
def test_a_distant_start_holds_nothing_against_work_of_unknown_length(horizon, passes):
    world = World(nodes(1), pod("running", cpu=2, **ending(48 * HOUR)), reservation_horizon=horizon)
    world.add(gang("large", 4, cpu=1)).wait(OVERDUE)
    assert world.add(pod("unknown", cpu=1), pod("longer", cpu=1, **ending(60 * HOUR))).bound("unknown", "longer") == (
        passes,
        0,
    )


def test_a_distant_reservation_becomes_firm_as_its_start_nears():
    world = half_full(**ending(48 * HOUR)).wait(37 * HOUR)
    assert world.add(pod("unknown", cpu=1)).bound("unknown") == 0


def test_reserved_room_is_lent_to_the_shortest_work_first():
    world = half_full(**ending(HOUR)).add(pod("longer", cpu=2, **ending(900)), pod("shorter", cpu=2, **ending(600)))
    assert world.bound("longer", "shorter") == (0, 1)


@pytest.mark.parametrize(
    "options",
    [
        {"annotations": {"volcano.sh/preemptable": "false"}, **ending(60)},
        {"spec": {"activeDeadlineSeconds": 60, "terminationGracePeriodSeconds": 86400}},
    ],
)
def test_reserved_room_is_not_lent_to_work_that_could_not_be_evicted_in_time(options):
    assert half_full(**ending(HOUR)).add(pod("borrower", cpu=1, **options)).bound("borrower") == 0
