import pytest

from muster.framework.intents import Bind, Evict, PatchStatus, RecordEvent
from muster.model.limits import GANG_MEMBERS
from muster.sandbox.objects import gang, manifest, node, nodes, one_to_a_node, pod, pod_group, pods, priority_class
from tests.world import World


def role(name):
    return {"annotations": {"volcano.sh/task-spec": name}, "labels": {"app": name}}


def test_a_gang_slightly_too_large_is_not_bound_until_all_of_it_fits():
    world = World(nodes(2, cpu=2), pod("system", node="node-0", cpu="400m", scheduler="other"), gang("g", 4, cpu=1))
    assert world.bound("g") == 0
    assert world.reason("g") == "Unschedulable"
    assert world.message("g") == (
        "3 of the 4 members that must start together fit. For the next, 0/2 nodes are available: 2 Insufficient cpu. "
        "The gang asks for 4 cpu, and the nodes that it may use have 3600m free. "
        "The cpu is held by other schedulers' pods (400m)."
    )
    assert world.delete("system").bound("g") == 4
    assert world.phase("g") == "Running"


def test_two_gangs_that_each_need_every_node_run_in_turn():
    world = World(nodes(20), pod_group("a", 20), pod_group("b", 20))
    for i in range(20):
        world.add(*(pod(f"{name}-{i}", group=name, cpu=1, **one_to_a_node()) for name in "ab"))
    assert world.bound("a", "b") == (20, 0)
    assert "search" not in world.message("b")
    assert world.finish("a").bound("b") == 20
    assert world.phase("a") == "Completed"


def test_members_that_exit_0_while_terminating_have_not_succeeded():
    world = World(node("big", cpu=4), gang("g", 4, cpu=1)).patch("Node", "big", {"spec": {"unschedulable": True}})
    assert world.terminate("g").finish("g").phase("g") != "Completed"
    assert world.get("PodGroup", "g")["status"]["succeeded"] == 0
    assert world.add(node("small", cpu=2), pods("again", 4, group="g", cpu=1)).bound("g") == 0
    world.restart()
    assert world.bound("g") == 0


def test_members_that_exit_0_at_a_node_s_shutdown_have_failed():
    world = World(node("big", cpu=4), gang("g", 4, cpu=1)).patch("Node", "big", {"spec": {"unschedulable": True}})
    status = world.finish("g", reason="Terminated").wait().get("PodGroup", "g")["status"]
    assert (status["succeeded"], status["failed"]) == (0, 4)
    assert world.add(node("small", cpu=2), pods("again", 4, group="g", cpu=1)).bound("again") == 0


def test_a_missing_member_holds_the_gang_and_is_counted():
    world = World(nodes(1), gang("g", 3, min_member=4, cpu=1))
    assert (world.bound("g"), world.reason("g")) == (0, "WaitingForGang")
    assert world.message("g").startswith("3 of 4 pods exist")


def test_a_gated_member_holds_the_gang_and_is_named():
    gated = pod("late", group="g", cpu=1, spec={"schedulingGates": [{"name": "example.com/wait"}]})
    world = World(nodes(1), gang("g", 2, min_member=3, cpu=1), gated)
    assert world.message("g") == "Pod late has the scheduling gate example.com/wait."
    assert world.patch("Pod", "late", {"spec": {"schedulingGates": None}}).bound("g") == 3


def test_pods_wait_for_the_group_that_they_name():
    world = World(nodes(1), pods("g", 2, group="g", cpu=1))
    assert (world.reason("g"), world.message("g")) == ("WaitingForGang", "PodGroup g does not exist.")
    assert world.add(pod_group("g", 2)).bound("g") == 2


def test_only_our_scheduler_names_are_served():
    world = World(nodes(1), pod("a", cpu=1), pod("b", cpu=1, scheduler="muster"), pod("c", cpu=1, scheduler="other"))
    assert world.bound("a", "b", "c") == (1, 1, 0)


def test_a_name_is_taken_up_and_given_back_with_the_room_of_its_pods_still_counted():
    world = World(nodes(1, cpu=4), gang("a", 2, cpu=1), scheduler_names=frozenset({"muster"}))
    assert (world.bound("a"), world.phase("a")) == (0, None)
    assert (world.serve("muster", "volcano").bound("a"), world.phase("a")) == (2, "Running")
    world.add(gang("b", 2, cpu=2), pod("c", cpu=3, scheduler="muster")).wait().serve("muster").intents.clear()
    assert world.bound("b", "c") == (0, 0)
    assert world.finish("a").wait().bound("b", "c") == (0, 1)
    assert [
        each for each in world.intents if isinstance(each, PatchStatus | RecordEvent) and each.target.name != "c"
    ] == []


def test_role_minimums_hold():
    group = pod_group("g", 5, minTaskMember={"a": 2, "b": 2})
    world = World(nodes(1, cpu=5), group, pods("a", 6, group="g", cpu=1, **role("a")))
    assert world.message("a").startswith("0 of 2 pods of the task b exist")
    assert world.add(pods("b", 2, group="g", cpu=1, **role("b"))).bound("a", "b") == (3, 2)


def test_role_minimums_that_exceed_the_minimum_do_not_hold():
    group = pod_group("g", 2, minTaskMember={"a": 2, "b": 2})
    assert World(nodes(1), group, pods("a", 2, group="g", cpu=1, **role("a"))).bound("a") == 2


def test_succeeded_members_count_towards_the_minimum():
    world = World(nodes(1), gang("g", 2, cpu=1)).finish("g-0").delete("g-1")
    assert world.add(pod("again", group="g", cpu=1)).bound("again") == 1


def test_members_above_the_minimum_take_what_is_left():
    world = World(nodes(1, cpu=3), gang("g", 5, min_member=2, cpu=1))
    assert (world.bound("g"), world.phase("g"), world.reason("g")) == (3, "Running", "Unschedulable")
    assert world.add(node("more", cpu=1)).bound("g") == 4


def test_a_member_that_fits_nowhere_does_not_hold_a_gang_that_can_do_without_it():
    world = World(nodes(1), pod_group("g", 2), pod("a-0", group="g", cpu=9), pods("b", 3, group="g", cpu=1))
    assert world.bound("a-0", "g") == (0, 3)


def test_a_member_without_requests_waits_with_its_gang():
    world = World(nodes(1, cpu=3), gang("g", 2, min_member=3, cpu=2), pod("empty", group="g"), pod("loose"))
    assert world.bound("g", "loose") == (0, 1)
    assert world.add(node("more", cpu=2)).bound("g") == 3


def test_a_terminating_pod_takes_its_room_until_it_is_gone():
    world = World(nodes(1), pod("old", cpu=3)).terminate("old").add(pod("new", cpu=2))
    assert world.bound("new") == 0
    assert world.reap().bound("new") == 1


def test_a_node_whose_gpus_have_vanished_still_takes_cpu_work():
    world = World(nodes(1, gpu=4), pod("holder", gpu=4))
    world.patch("Node", "node-0", {"status": {"allocatable": {"nvidia.com/gpu": "3"}}})
    assert world.add(pod("g", gpu=1), pod("c", cpu=1)).bound("g", "c") == (0, 1)


def test_a_resource_that_a_node_gains_later_is_charged_to_the_pods_already_there():
    world = World(nodes(1), pod("early", node="node-0", gpu=3), pod("g", gpu=2))
    assert world.patch("Node", "node-0", {"status": {"allocatable": {"nvidia.com/gpu": "4"}}}).bound("g") == 0
    assert world.delete("early").bound("g") == 1


def test_a_node_that_comes_back_still_has_its_pods():
    world = World(nodes(1), pod("old", cpu=3)).delete("node-0", "Node").add(nodes(1), pod("new", cpu=2))
    assert world.bound("new") == 0


def test_higher_priority_goes_first_and_then_age():
    world = World(priority_class("high", 9), gang("old", 2, cpu=1)).wait()
    world.add(gang("new", 2, cpu=1), gang("urgent", 2, cpu=1, priority="high"), nodes(1))
    assert world.bound("urgent", "old", "new") == (2, 2, 0)


def test_an_incomplete_gang_goes_before_higher_priority():
    half = pods("early", 2, group="g", node="node-0", cpu=1), gang("g", 2, min_member=4, cpu=1)
    world = World(priority_class("high", 9), nodes(1), gang("rival", 2, cpu=1, priority="high"), *half)
    assert world.bound("g", "rival") == (4, 0)


def test_a_gang_that_never_started_is_released_after_thirty_seconds():
    world = World(nodes(1), pod_group("g", 3), pods("g", 2, group="g", cpu=1))
    ours = {"annotations": {"muster/bound-by": "muster"}, "group": "g", "node": "node-0", "cpu": 1}
    rejected = pod("unlucky", **ours) | {"status": {"phase": "Failed", "reason": "OutOfcpu"}}
    world.delete("g").add(pods("g", 2, **ours), rejected)
    assert world.wait(29).evicted() == []
    assert world.wait(2).evicted() == ["g-0", "g-1"]
    assert any("unlucky failed: OutOfcpu" in said for said in world.events("g"))


def test_a_started_gang_that_loses_a_pod_is_left_to_its_controller_even_by_a_new_leader():
    world = World(nodes(1), gang("g", 3, cpu=1)).wait().delete("g-0")
    world.restart()
    assert world.wait(3600).evicted() == []


def crash_after_binding(world, name, *bodies):
    """Of all that the leader decides about these objects, only that one bind lands."""
    carry_out = world._carry_out
    world._carry_out = lambda sent: isinstance(sent, Bind) and sent.pod.name == name and carry_out(sent)
    world.add(*bodies)
    world._carry_out = carry_out


def test_a_restarted_gang_that_a_crash_left_half_bound_is_not_spared_by_the_record_of_its_last_start():
    world = World(nodes(2), gang("g", 2, cpu=4)).wait().delete("g")
    crash_after_binding(world, "again-0", pods("again", 2, group="g", cpu=4))
    assert "muster/started" in world.get("PodGroup", "g")["metadata"]["annotations"]
    world._remove(world.get("Node", "node-1"))
    world.restart()
    assert world.wait(29).evicted() == []
    assert world.wait(2).evicted() == ["again-0"]


def test_a_gang_that_has_started_again_is_left_to_its_controller_even_by_a_new_leader():
    world = World(nodes(2), gang("g", 2, cpu=4)).delete("g").add(pods("again", 2, group="g", cpu=4))
    world.wait().delete("again-0").restart()
    assert world.wait(3600).evicted() == []


def test_a_gang_that_is_placed_anew_while_its_old_pods_terminate_must_start_anew():
    world = World(nodes(4), gang("g", 2, cpu=4)).wait().terminate("g").wait()
    world.refuse = lambda sent: isinstance(sent, Bind) and sent.pod.name == "again-1" and (422, "vetoed by policy")
    assert world.add(pods("again", 2, group="g", cpu=4)).evicted() == ["again-0"]


def test_a_gang_whose_members_were_replaced_one_by_one_has_still_started_for_a_new_leader():
    world = World(nodes(2), gang("g", 2, cpu=4)).wait()
    for index in range(2):
        world.delete(f"g-{index}").add(pod(f"new-{index}", group="g", cpu=4)).wait()
    world.delete("new-0").restart()
    assert world.wait(3600).evicted() == []


def test_a_queue_can_limit_how_long_a_started_gang_stays_short():
    world = World(nodes(1), gang("g", 3, cpu=1)).wait()
    world.patch("Queue", "default", {"metadata": {"annotations": {"muster/short-of-members-limit": "2m"}}})
    assert world.delete("g-0").wait(119).evicted() == []
    assert world.wait(2).evicted() == ["g-1", "g-2"]


def test_a_refused_bind_releases_the_gang_at_once_and_the_next_try_is_a_dry_run():
    world = World(nodes(1))
    world.refuse = lambda sent: isinstance(sent, Bind) and sent.pod.name == "g-1" and (422, "vetoed by policy")
    assert world.add(gang("g", 2, cpu=1)).evicted() == ["g-0"]
    assert (world.reason("g"), "vetoed by policy" in world.message("g")) == ("BindRefused", True)
    world.reap().intents.clear()
    world.add(pod("g-0", group="g", cpu=1)).wait(600)
    assert {sent.dry_run for sent in world.intents if isinstance(sent, Bind)} == {True}
    assert not [sent for sent in world.intents if isinstance(sent, Evict)]
    world.refuse = lambda sent: None
    assert world.wait(301).bound("g") == 2


@pytest.mark.parametrize(
    ("options", "reason", "said"),
    [
        ({"spec": {"resourceClaims": [{"name": "gpu"}]}}, "WaitingForDevice", "has not been made yet"),
        ({"volcano.sh/vgpu-number": 1}, "Unsupported", "volcano.sh/vgpu-number"),
        ({"annotations": {"volcano.sh/cooldown-time": "soon"}}, "Invalid", "volcano.sh/cooldown-time: 'soon'"),
        ({"cpu": "9223372036854775807", "memory": "7Ei"}, "Unschedulable", "Insufficient cpu"),
    ],
)
def test_a_pod_that_cannot_be_served_says_why_and_hurts_nobody(options, reason, said):
    world = World(nodes(1), pod("odd", **options), pod("plain", cpu=1))
    assert (world.bound("odd", "plain"), world.reason("odd")) == ((0, 1), reason)
    assert said in world.message("odd")


def test_a_gang_past_the_limit_on_members_is_told_the_limit():
    world = World(nodes(1), gang("legion", 1, min_member=2**31 - 1, cpu=1))
    assert f"spec.minMember: 2147483647 is past the limit of {GANG_MEMBERS}" in world.message("legion")


def owned(uid, count):
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "set", "uid": uid, "controller": True}
    made = pods("worker", count, cpu=1)
    for each in made:
        each["metadata"]["ownerReferences"] = [owner]
    return made


def test_the_pods_of_an_owner_with_a_minimum_join_its_automatic_group():
    marks = {"namespace": "default", "annotations": {"scheduling.volcano.sh/group-min-member": "3"}}
    world = World(nodes(1, cpu=2), manifest("apps/v1", "ReplicaSet", "set", marks))
    uid = world.get("ReplicaSet", "set")["metadata"]["uid"]
    assert world.add(owned(uid, 3), pod_group(f"podgroup-{uid}", 3)).bound("worker") == 0
    assert world.add(node("more")).bound("worker") == 3


def test_a_pod_whose_owner_does_not_exist_is_a_gang_of_one():
    assert World(nodes(1), owned("nobody", 2)).bound("worker") == 2
