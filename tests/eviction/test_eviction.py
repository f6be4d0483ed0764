import pytest

from muster.framework.intents import Evict
from muster.sandbox.objects import (
    gang,
    manifest,
    node,
    nodes,
    one_to_a_node,
    pod,
    pod_group,
    pods,
    priority_class,
    queue,
)
from tests.world import World, configuration

PREEMPT = configuration("preempt", "proportion", "name: cdp", "name: pdb")
RECLAIM = configuration("reclaim", "capacity")
CLASSES = [priority_class("mid", 5), priority_class("high", 9)]


def urgent(size=1, **options):
    return gang("urgent", size, priority="high", **options)


def budget(app, allowed):
    spec, status = {"selector": {"matchLabels": {"app": app}}}, {"disruptionsAllowed": allowed}
    return manifest("policy/v1", "PodDisruptionBudget", app, {"namespace": "default"}, spec=spec, status=status)


def shares(**cpus):
    return [queue(name, deserved={"cpu": cpu}) for name, cpu in cpus.items()]


def test_a_gang_uses_free_room_first_and_evicts_only_for_the_rest():
    world = World(CLASSES, nodes(3), pod("a", cpu=4), pod("b", cpu=4), config=PREEMPT).add(urgent(2, cpu=4))
    (victim,) = world.evicted()
    assert (world.bound("urgent"), world.reason("urgent")) == (0, "WaitingForEviction")
    assert "because urgent has a higher priority" in world.events(victim)[-1]
    assert world.reap().bound("urgent") == 2


def test_nothing_is_evicted_unless_the_whole_gang_then_fits():
    world = World(CLASSES, nodes(2), pod("low", cpu=4), pod("peer", cpu=4, priority="high"), config=PREEMPT)
    assert world.add(urgent(2, cpu=4)).evicted() == []


@pytest.mark.parametrize("new_leader", [False, True])
def test_freed_room_is_held_until_the_gang_is_bound(new_leader):
    world = World(
        CLASSES, priority_class("top", 99, preemptionPolicy="Never"), nodes(1), pods("low", 2, cpu=2), config=PREEMPT
    )
    world.add(urgent(cpu=4)).wait().delete("low-0").add(pod("sneak", cpu=2, priority="top"))
    if new_leader:
        world.restart()
    assert (world.bound("sneak"), world.reason("sneak")) == (0, "WaitingForQueue")
    assert "held for urgent" in world.message("sneak")
    assert world.reap().bound("urgent", "sneak") == (1, 0)


def test_freed_room_is_given_up_when_the_gang_is_deleted():
    world = World(CLASSES, nodes(1), pods("low", 2, cpu=2), config=PREEMPT).add(urgent(cpu=4)).delete("low-0")
    assert world.add(pod("next", cpu=2)).delete("urgent").bound("next") == 1


def test_terminating_pods_count_as_future_room_first():
    world = World(CLASSES, nodes(1), pods("low", 2, cpu=2), config=PREEMPT).terminate("low-0")
    assert world.add(urgent(cpu=2)).evicted() == []
    assert world.reap().bound("urgent") == 1


def test_pods_above_a_minimum_go_first_and_below_it_the_whole_gang_goes():
    world = World(CLASSES, nodes(1, cpu=5), gang("low", 4, min_member=3, cpu=1), pod("single", cpu=1), config=PREEMPT)
    assert [name[:3] for name in world.add(urgent(cpu=1)).evicted()] == ["low"]
    world.reap().add(pod("more", cpu=2, priority="high"))
    assert world.reap().bound("low", "single", "more") == (0, 1, 1)


def test_the_lowest_priority_goes_and_among_equals_the_least_work():
    world = World(CLASSES, nodes(3), pod("old", cpu=4), config=PREEMPT).wait(3600)
    world.add(pod("young", cpu=4)).wait(60).add(pod("youngest", cpu=4, priority="mid"))
    assert world.add(urgent(cpu=4)).evicted() == ["young"]


def test_one_small_victim_is_preferred_to_a_node_full_of_them():
    running = [*pods("many", 4, node="node-0", cpu=1), pod("one", node="node-1", cpu=1)]
    assert World(CLASSES, nodes(2), running, config=PREEMPT).add(urgent(cpu=4)).evicted() == ["one"]


def test_the_victim_is_the_pod_whose_anti_affinity_is_in_the_way():
    running = pod("loner", cpu=1, **one_to_a_node()), pod("bystander", cpu=1)
    world = World(CLASSES, nodes(1), *running, config=PREEMPT).add(urgent(cpu=1, labels={"exclusive": "true"}))
    assert world.evicted() == ["loner"]
    assert world.reap().bound("urgent") == 1


def test_a_victim_on_another_node_is_found_when_the_rule_spans_a_zone():
    term = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "rival"}}}
    apart = {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}
    cluster = node("big", labels={"zone": "z"}), node("small", cpu=1, labels={"zone": "z"})
    running = pod("rival", node="small", cpu=1), pod("bystander", node="big", cpu=1)
    assert World(CLASSES, *cluster, *running, config=PREEMPT).add(urgent(cpu=2, spec=apart)).evicted() == ["rival"]


def test_a_gang_preempts_for_room_in_its_queue_s_capability():
    world = World(
        CLASSES,
        nodes(4),
        queue("q", capability={"cpu": 4}),
        gang("low", 4, min_member=1, queue="q", cpu=1),
        config=PREEMPT,
    )
    assert len(world.add(urgent(2, queue="q", cpu=1)).evicted()) == 2
    assert world.reap().bound("urgent", "low") == (2, 2)


def test_members_above_the_minimum_evict_one_at_a_time():
    world = World(CLASSES, nodes(1), pods("low", 4, cpu=1), config=PREEMPT).add(urgent(3, min_member=1, cpu=1))
    assert [len(world.evicted()), len(world.reap().evicted()), len(world.reap().evicted())] == [1, 2, 3]
    assert world.reap().bound("urgent", "low") == (3, 1)


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"annotations": {"volcano.sh/preemptable": "false"}}, "low (it is marked as not preemptable)"),
        ({"namespace": "kube-system"}, "a gang of queue default (it is critical to the system)"),
        ({"labels": {"volcano.sh/cooldown-time": "1h"}}, "low (it is in its cooldown time)"),
    ],
)
def test_a_gang_that_may_not_evict_is_told_what_was_spared(options, why):
    world = World(CLASSES, nodes(1), pod("low", cpu=4, **options), config=PREEMPT).add(urgent(cpu=4))
    assert (world.evicted(), f"Eviction spared {why}." in world.message("urgent")) == ([], True)


def test_a_pod_is_evicted_when_its_cooldown_ends():
    world = World(CLASSES, nodes(1), pod("low", cpu=4, labels={"volcano.sh/cooldown-time": "1m"}), config=PREEMPT)
    assert (world.add(urgent(cpu=4)).wait(59).evicted(), world.wait(2).evicted()) == ([], ["low"])


def test_a_policy_of_never_evicts_nobody():
    world = World(priority_class("high", 9, preemptionPolicy="Never"), nodes(1), pod("low", cpu=4), config=PREEMPT)
    assert world.add(urgent(cpu=4)).evicted() == []


def test_a_disruption_budget_is_counted_over_all_victims_with_or_without_the_plugin():
    world = World(CLASSES, nodes(1), pods("low", 4, cpu=1), budget("low", 1), config=configuration("preempt"))
    assert world.add(urgent(2, cpu=1)).evicted() == []
    assert "its disruption budget allows 1" in world.message("urgent")
    assert len(world.patch("PodDisruptionBudget", "low", {"status": {"disruptionsAllowed": 2}}).evicted()) == 2


def test_a_refused_eviction_is_reported_and_retried():
    world = World(CLASSES, nodes(1), pod("low", cpu=4), config=PREEMPT)
    world.refuse = lambda sent: isinstance(sent, Evict) and (429, "would violate the budget")
    assert "would violate the budget" in world.add(urgent(cpu=4)).events("low")[-1]
    world.refuse = lambda sent: None
    assert world.wait(6).reap().bound("urgent") == 1


def test_a_victim_that_outstays_its_grace_by_a_minute_is_planned_around():
    world = World(CLASSES, nodes(2), pods("low", 2, cpu=4), config=PREEMPT).add(urgent(cpu=4))
    assert (len(world.wait(89).evicted()), len(world.wait(2).evicted())) == (1, 2)


def test_a_new_leader_finishes_evicting_a_gang():
    world = World(CLASSES, nodes(1), gang("low", 2, cpu=2), config=PREEMPT).wait()
    world.refuse = lambda sent: isinstance(sent, Evict) and sent.pod.name == "low-1" and (500, "lost")
    world.add(urgent(cpu=2)).reap()
    world.refuse = lambda sent: None
    world.restart()
    assert world.reap().bound("urgent", "low") == (1, 0)


def test_with_evictions_turned_off_the_victims_are_only_named():
    world = World(CLASSES, nodes(1), gang("low", 2, cpu=2), config=PREEMPT, evict=False).add(urgent(cpu=4))
    assert (world.evicted(), "It would evict 2 pods, of low." in world.message("urgent")) == ([], True)


@pytest.mark.parametrize("action", ["reclaim", "gangreclaim"])
def test_reclaim_takes_back_a_queue_s_share_and_no_more(action):
    config = configuration(action, "capacity")
    world = World(nodes(1), shares(a=1, b=3), gang("a", 4, min_member=1, queue="a", cpu=1), config=config)
    world.add(gang("b", 4, min_member=1, queue="b", cpu=1))
    for _ in range(5):
        world.reap()
    assert (world.bound("a", "b"), len(world.evicted())) == ((1, 3), 3)
    assert "past its share of 3 cpu" in world.message("b")


def test_one_whole_gang_goes_and_not_half_of_two():
    halves = [pod(f"{name}-{i}", group=name, node=f"node-{i}", cpu=1) for name in "xy" for i in range(2)]
    groups = [pod_group(name, 2, queue="a") for name in "xy"]
    world = World(nodes(2, cpu=2), shares(a=2, b=2), groups, halves, config=RECLAIM).add(gang("b", 2, queue="b", cpu=1))
    assert world.evicted() in (["x-0", "x-1"], ["y-0", "y-1"])


def test_one_cpu_does_not_cost_a_large_gang():
    world = World(nodes(4), shares(a=15, b=1), gang("train", 4, queue="a", cpu=4), config=RECLAIM)
    assert world.add(gang("notebook", 1, queue="b", cpu=1)).evicted() == []
    assert "spared train (that would leave queue a 15 cpu below its share" in world.message("notebook")


def test_reclaim_judges_only_what_the_gang_lacks():
    queues = [queue(name, deserved={"nvidia.com/gpu": 2}) for name in "ab"]
    world = World(nodes(1, gpu=4), queues, gang("a", 4, min_member=1, queue="a", gpu=1), config=RECLAIM)
    assert len(world.add(gang("b", 2, queue="b", gpu=1, cpu=1)).evicted()) == 2


def test_a_queue_that_is_not_reclaimable_is_spared():
    queues = queue("a", reclaimable=False), queue("b", deserved={"cpu": 4})
    world = World(nodes(1), *queues, gang("a", 1, queue="a", cpu=4), config=RECLAIM).add(gang("b", 1, queue="b", cpu=4))
    assert (world.evicted(), "queue a is not reclaimable" in world.message("b")) == ([], True)


def test_a_team_that_borrows_from_its_sibling_is_safe_from_another_branch():
    tree = [
        *shares(x=4, y=8),
        *(queue(name, parent=parent, deserved={"cpu": cpu}) for name, parent, cpu in ("ax2", "bx2", "cy8")),
    ]
    config = configuration("reclaim", "capacity, enableHierarchy: true")
    world = World(nodes(1), tree, gang("a", 4, min_member=1, queue="a", cpu=1), config=config)
    assert world.add(gang("c", 1, queue="c", cpu=1)).evicted() == []
    assert len(world.add(gang("b", 2, queue="b", cpu=1)).evicted()) == 2


def test_waiting_work_does_not_start_in_free_room_that_a_preemptor_needs():
    world = World(CLASSES, nodes(2), pod("low", cpu=4), pod("peer", cpu=4, priority="high"), config=PREEMPT)
    world.add(urgent(2, cpu=4), pod("backlog", cpu=4)).finish("peer").wait()
    assert (world.evicted(), world.reap().bound("urgent", "backlog")) == (["low"], (2, 0))


def test_a_cheap_victim_is_spared_if_a_dearer_one_that_must_go_frees_enough():
    cheap, dear = pod("cheap", cpu=2, node="small"), gang("dear", 2, cpu=2, priority="mid", node="large")
    world = World(CLASSES, node("small", cpu=2), node("large"), cheap, dear, config=PREEMPT)
    assert world.add(urgent(2, cpu=2)).evicted() == ["dear-0", "dear-1"]
