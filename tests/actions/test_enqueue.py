import pytest

from muster.sandbox.objects import gang, manifest, node, nodes, pod, pod_group, pods, priority_class, queue
from tests.world import World, configuration


def needing(name, cpu, **spec):
    return pod_group(name, minResources={"cpu": str(cpu)}, **spec)


def test_abandoned_groups_do_not_keep_a_small_pod_off_an_empty_cluster():
    world = World(nodes(1, cpu=10), [needing(f"left{i}", 6) for i in range(3)], pod("web", cpu="100m"))
    assert world.bound("web") == 1


def test_overcommit_gives_the_numbers_and_the_holder():
    world = World(nodes(1, cpu=10), needing("early", 9)).wait().add(needing("late", 7))
    assert (world.phase("early"), world.phase("late")) == ("Inqueue", "Pending")
    assert world.message("late") == (
        "Not admitted yet: it asks for 7 cpu, and there is room to admit 3 more. The cluster admits work up to 12 "
        "(1.2 times its size): running pods use 0, and groups admitted earlier are waiting for 9. "
        "The cpu is held by early (9)."
    )
    assert world.delete("early", "PodGroup").phase("late") == "Inqueue"


def test_a_debt_lapses_after_five_minutes_even_across_a_restart_and_the_group_stays_admitted():
    world = World(nodes(1, cpu=10), needing("early", 9)).wait(200).add(needing("late", 7))
    world.restart()
    assert world.wait(90).phase("late") == "Pending"
    assert (world.wait(10).phase("late"), world.phase("early")) == ("Inqueue", "Inqueue")


def test_a_group_whose_pods_exist_is_not_subject_to_overcommit():
    world = World(nodes(1, cpu=10), needing("early", 9)).wait()
    assert world.add(gang("g", 7, cpu=1, group_spec={"minResources": {"cpu": "7"}})).bound("g") == 7


def test_the_first_in_line_is_admitted_so_that_it_can_bring_nodes():
    world = World(needing("first", 8)).wait().add(needing("second", 8))
    assert (world.phase("first"), world.phase("second")) == ("Inqueue", "Pending")


def test_what_is_owed_at_a_lower_priority_does_not_count():
    world = World(nodes(1), priority_class("high", 9), needing("low", 4)).wait()
    assert world.add(needing("urgent", 4, priorityClassName="high")).phase("urgent") == "Inqueue"


def test_quota_keys_in_min_resources_are_read_as_room_or_not_at_all():
    asks = {"requests.cpu": "3", "limits.cpu": "90", "count/pods": "900"}
    world = World(queue("q", capability={"cpu": 4}), pod_group("a", queue="q", minResources=asks)).wait()
    assert (world.phase("a"), world.add(needing("b", 2, queue="q")).phase("b")) == ("Inqueue", "Pending")


def test_a_driver_keeps_its_queue_s_room_for_its_executors():
    spark = {"queue": "q", "group_spec": {"minResources": {"cpu": "2"}}, "cpu": 1}
    world = World(nodes(1, cpu=8), queue("q", capability={"cpu": 2}), gang("a", 1, **spark)).wait()
    assert world.add(gang("b", 1, **spark)).reason("b") == "WaitingForQueue"
    assert world.add(pod("executor", group="a", cpu=1)).bound("a", "b") == (2, 0)
    assert world.finish("a").bound("b") == 1


def test_drivers_do_not_crowd_out_all_executors():
    apps = [gang(f"app{i}", 1, cpu=1, group_spec={"minResources": {"cpu": "2"}}) for i in range(4)]
    world = World(nodes(1), *apps)
    assert world.bound("app0", "app1", "app2", "app3") == (1, 1, 0, 0)
    assert world.add(node("more", cpu=2)).bound("app2", "app3") == (1, 0)


def test_a_lone_driver_is_placed_so_that_its_executors_can_bring_nodes():
    assert World(nodes(1), gang("app", 1, cpu=1, group_spec={"minResources": {"cpu": "50"}})).bound("app") == 1


def test_a_group_whose_pods_fit_no_node_is_owed_nothing():
    never = gang("never", 1, queue="q", cpu=8, group_spec={"minResources": {"cpu": "8"}})
    world = World(nodes(2), queue("q", capability={"cpu": 8}), never).wait()
    assert world.add(needing("small", 1, queue="q")).phase("small") == "Inqueue"


def test_with_preempt_on_work_that_could_be_preempted_does_not_count_against_a_capability():
    for actions, phase in ("", "Pending"), ("preempt", "Inqueue"):
        cluster = nodes(2), queue("q", capability={"cpu": 4}), priority_class("high", 9)
        world = World(*cluster, gang("low", 4, queue="q", cpu=1), config=configuration(actions))
        assert world.add(needing("urgent", 4, queue="q", priorityClassName="high")).phase("urgent") == phase


def test_sla_admits_an_overdue_group_that_a_later_tier_refuses():
    config = """
    actions: enqueue, allocate
    tiers:
    - plugins: [{name: gang}, {name: sla, arguments: {sla-waiting-time: 1m}}]
    - plugins: [{name: overcommit}, {name: predicates}]
    """
    world = World(nodes(1), needing("early", 4), config=config).wait().add(needing("late", 4))
    assert (world.wait(50).phase("late"), world.wait(10).phase("late")) == ("Pending", "Inqueue")


def test_resourcequota_counts_what_is_used_and_what_is_promised_but_not_a_group_s_own_pods():
    status = {"hard": {"requests.cpu": "10"}, "used": {"requests.cpu": "5"}}
    quota = manifest("v1", "ResourceQuota", "team", {"namespace": "default"}, spec={}, status=status)
    world = World(nodes(9), quota, needing("a", 3), config=configuration("", "proportion", "name: resourcequota"))
    assert "ResourceQuota team allows 10 cpu. This asks for 3, and 2 is left" in world.add(needing("b", 3)).message("b")
    assert world.add(pods("b", 3, group="b", cpu=1)).bound("b") == 3


@pytest.mark.parametrize(
    ("hard", "stated", "words"),
    [
        ({"limits.cpu": "8"}, {"cpu": 3, "limits.cpu": 6}, "allows 8 limits.cpu. This asks for 6, and 2 is left"),
        ({"limits.cpu": "8"}, {"cpu": 6}, "allows 8 limits.cpu. This asks for 6, and 2 is left"),
        ({"limits.memory": "3Gi"}, {"pods": 2, "limits.memory": "2Gi"}, "This asks for 2Gi, and 1Gi is left"),
        ({"count/pods": "3"}, {"pods": 2, "count/pods": 2}, "allows 3 count/pods"),
    ],
)
def test_resourcequota_admits_one_group_at_a_time_by_limits_and_counts(hard, stated, words):
    quota = manifest("v1", "ResourceQuota", "team", {"namespace": "default"}, spec={"hard": hard})
    groups = [pod_group(name, minResources=stated) for name in "ab"]
    world = World(nodes(9), quota, groups, config=configuration("", "proportion", "name: resourcequota"))
    assert (world.phase("a"), world.phase("b")) == ("Inqueue", "Pending")
    assert words in world.message("b")


def test_the_queue_gate_is_removed_only_from_as_many_pods_as_the_queue_has_room_for():
    gated = {"schedulingGates": [{"name": "scheduling.volcano.sh/queue-allocation-gate"}]}
    world = World(queue("q", capability={"cpu": 2}), *(gang(name, 1, queue="q", cpu=1, spec=gated) for name in "abc"))
    assert ["schedulingGates" in world.wait().pods(name)[0]["spec"] for name in "abc"] == [False, False, True]
    assert world.add(nodes(1)).finish("a").bound("b", "c") == (1, 1)


def test_a_group_whose_pods_are_gated_is_owed_nothing_until_the_gates_go():
    gates = {"schedulingGates": [{"name": "example.com/later"}]}
    gated = gang("gated", 1, queue="q", cpu=1, spec=gates, group_spec={"minResources": {"cpu": "4"}})
    world = World(nodes(1), queue("q", capability={"cpu": 6}), gated).wait()
    assert world.add(needing("next", 3, queue="q")).phase("next") == "Inqueue"
    world.patch("Pod", "gated-0", {"spec": {"schedulingGates": None}})
    assert world.add(needing("last", 1, queue="q")).phase("last") == "Pending"


@pytest.mark.parametrize("new_leader", [False, True])
def test_a_group_whose_pods_have_all_gone_after_running_is_owed_nothing(new_leader):
    ran = gang("ran", 3, queue="q", cpu=1, group_spec={"minResources": {"cpu": "4"}})
    world = World(nodes(4), queue("q", capability={"cpu": 4}), ran).wait().delete("ran").wait()
    if new_leader:
        world.restart()
    assert world.add(needing("next", 4, queue="q")).phase("next") == "Inqueue"


def test_drivers_leave_room_for_executors_in_their_own_pool_and_hinder_none_in_another():
    def app(name, pool):
        return gang(name, 1, cpu=1, spec={"nodeSelector": {"pool": pool}}, group_spec={"minResources": {"cpu": "2"}})

    pools = node("a", labels={"pool": "a"}), node("b", cpu=2, labels={"pool": "b"}), node("large", cpu=64)
    world = World(*pools, *(app(f"app{i}", "a") for i in range(3)), app("other", "b"))
    assert world.bound("app0", "app1", "app2", "other") == (1, 1, 0, 1)
