"""The five annotations of a queue's policy."""

import pytest

from muster.codec.fields import format_time
from muster.codec.policy import decode_policy, encode_policy
from muster.framework.intents import Evict
from muster.sandbox.objects import gang, nodes, pod, priority_class, queue
from tests.eviction.test_eviction import CLASSES, PREEMPT, budget, urgent
from tests.world import START, World, configuration

TREE = configuration("reclaim", "capacity, enableHierarchy: true", "name: cdp")
CRITICAL = priority_class("system-cluster-critical", 2_000_000_000)
MARKED = {"annotations": {"volcano.sh/preemptable": "false"}}
A_DAY_TO_STOP = {"spec": {"terminationGracePeriodSeconds": 86400}}


def policy(name="root", **values):
    return queue(name, {f"muster/{key.replace('_', '-')}": value for key, value in values.items()})


def with_budgets_enforced(world):
    def refuse(sent):
        is_refused = isinstance(sent, Evict) and not sent.overrides_budget and sent.pod.name.startswith("g")
        return is_refused and (429, "Cannot evict pod as it would violate the pod's disruption budget.")

    world.refuse = refuse
    return world


def shared(protect="within-share"):
    """Four nodes, of which `greedy` deserves one."""
    queues = queue("greedy", deserved={"cpu": 4}), queue("owner", deserved={"cpu": 12})
    return World(nodes(4), CRITICAL, policy(protect=protect), *queues, config=TREE)


@pytest.mark.parametrize(("protect", "evicted"), [("within-share", ["g1-0", "g2-0", "g3-0"]), ("always", [])])
@pytest.mark.parametrize(
    "options",
    [MARKED, {"annotations": {"volcano.sh/cooldown-time": "24h"}}, {"priority": "system-cluster-critical"}, {}],
    ids=["mark", "cooldown", "class", "budget"],
)
def test_protection_reaches_as_far_as_the_share_and_covers_the_oldest_work(options, protect, evicted):
    world = shared(protect) if options else with_budgets_enforced(shared(protect))
    for index in range(4):
        world.add(gang(f"g{index}", 1, queue="greedy", cpu=4, **options), [] if options else budget(f"g{index}", 0))
        world.wait(5)
    assert world.add(gang("mine", 3, queue="owner", cpu=4)).evicted() == evicted
    assert world.reap().bound("mine") == len(evicted)


@pytest.mark.parametrize(("minimum", "left"), [(1, ["g-0"]), (4, [])])
def test_a_minimum_is_protected_only_if_all_of_it_fits_the_share(minimum, left):
    world = shared().add(gang("g", 4, min_member=minimum, queue="greedy", cpu=4, **MARKED))
    world.add(gang("mine", 3, queue="owner", cpu=4)).reap()
    assert (world.bound("mine"), [each["metadata"]["name"] for each in world.pods("g")]) == (3, left)


def test_beyond_the_share_a_budget_is_a_preference():
    world = with_budgets_enforced(shared()).add(gang("old", 2, min_member=1, queue="greedy", cpu=4)).wait(3600)
    world.add(gang("g", 2, min_member=1, queue="greedy", cpu=4), budget("g", 0))
    assert world.add(gang("mine", 1, queue="owner", cpu=4)).evicted() == ["old-1"]


def test_a_capped_grace_period_makes_a_slow_pod_an_ordinary_victim():
    world = World(CLASSES, nodes(2), policy(max_grace_period="20s"), pod("old", cpu=4), config=PREEMPT).wait(3600)
    world.add(pod("slow", cpu=4, **A_DAY_TO_STOP)).add(urgent(cpu=4))
    assert [(each.pod.name, each.grace) for each in world.intents if isinstance(each, Evict)] == [("slow", 20)]


def test_a_pod_that_its_owner_has_deleted_is_hurried_only_when_its_room_is_needed():
    world = World(
        CLASSES, nodes(1), policy(max_grace_period="20s"), pod("slow", cpu=4, **A_DAY_TO_STOP), config=PREEMPT
    )
    assert world.terminate("slow").wait(60).evicted() == []
    world.add(urgent(cpu=4))
    assert world.get("Pod", "slow")["metadata"]["deletionTimestamp"] == format_time(world.now + 20)


def test_a_higher_priority_counts_as_the_maximum_until_that_is_lifted():
    world = World(CLASSES, nodes(1), policy(max_priority="5"), pod("mid", cpu=4, priority="mid"), config=PREEMPT)
    assert world.add(urgent(cpu=4)).evicted() == []
    assert world.patch("Queue", "root", {"metadata": {"annotations": None}}).evicted() == ["mid"]


@pytest.mark.parametrize("new_leader", [False, True])
def test_young_work_is_evicted_as_soon_as_it_has_had_its_minimum_run_time(new_leader):
    world = World(CLASSES, nodes(1), policy(min_run_time="100s"), pod("low", cpu=4), config=PREEMPT)
    world.wait(10).add(urgent(cpu=4))
    assert "minimum run time of 1m40s" in world.message("urgent")
    if new_leader:
        world.restart()
    assert world.wait(85).evicted() == []
    assert world.wait(4).evicted() == ["low"]


@pytest.mark.parametrize("new_leader", [False, True])
def test_a_gang_is_warned_and_then_stopped_whole_whatever_protects_it(new_leader):
    world = World(nodes(2), policy(max_run_time="1h"), gang("g", 2, cpu=4, **MARKED), budget("g", 0))
    with_budgets_enforced(world).wait(3300)
    assert f"will be stopped at {format_time(START + 3600)}" in world.events("g")[-1]
    if new_leader:
        world.restart()
    assert (world.wait(290).bound("g"), world.wait(10).bound("g")) == (2, 0)


def test_replacing_members_one_by_one_does_not_put_the_time_limit_off():
    world = World(nodes(2), policy(max_run_time="1h"), gang("g", 1, cpu=1)).wait(3000)
    assert world.add(pod("g-1", group="g", cpu=1)).delete("g-0").wait(601).bound("g") == 0


def test_with_evictions_off_a_time_limit_is_only_reported():
    world = World(nodes(1), policy(max_run_time="1m"), pod("p", cpu=1), evict=False).wait(100)
    assert (world.bound("p"), "runs on" in world.events("p")[-1]) == (1, True)


def test_a_time_limit_is_a_known_end_and_lets_work_borrow_reserved_room():
    def member(name, queue_name, **options):
        return gang(name, 1, queue=queue_name, cpu=2, **options)

    world = World(nodes(1), policy("hour", max_run_time="1h"), policy("brief", max_run_time="5m"))
    world.add(member("service", "hour", spec={"restartPolicy": "Always"})).add(gang("large", 4, cpu=1)).wait(301)
    assert f"start by {format_time(START + 3600)}" in world.message("large")
    assert world.add(member("long", "hour")).add(member("short", "brief", **MARKED)).bound("long", "short") == (0, 1)


def test_the_strictest_value_above_a_queue_holds():
    team = policy("team", max_run_time="2h", max_priority="5", min_run_time="1m") | {"spec": {"parent": "org"}}
    world = World(
        policy(protect="within-share", min_run_time="5m"), policy("org", max_run_time="90m"), team, config=TREE
    )
    assert encode_policy(world.engine.view(world.now).queues.policy("team")) == {
        "muster/protect": "within-share",
        "muster/max-priority": "5",
        "muster/min-run-time": "5m",
        "muster/max-run-time": "1h30m",
    }


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("protect", "never"),
        ("max-grace-period", "5"),
        ("max-priority", "1e3"),
        ("min-run-time", "-1m"),
        ("max-run-time", "0"),
    ],
)
def test_a_bad_value_is_reported_on_its_queue_and_stops_nothing(key, value):
    annotations = {"muster/max-priority": "7", "muster/min-run-time": "1s", f"muster/{key}": value}
    world = World(nodes(1), queue("root", annotations), pod("p", cpu=1), config=TREE)
    assert (world.bound("p"), world.events("root")[0].startswith(f"muster/{key}: ")) == (1, True)
    assert encode_policy(decode_policy(annotations)[0]).keys() == annotations.keys() - {f"muster/{key}"}
