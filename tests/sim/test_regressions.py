"""Faults that the simulation found, each as the shortest story that shows it."""

import itertools

import pytest

from muster.engine.events import Answer
from muster.engine.evictions import RETRY
from muster.framework.intents import Bind, Evict
from muster.model.pods import QUEUE_GATE
from muster.sandbox.objects import HOSTNAME, gang, node, nodes, pod, pod_group, pods, priority_class, queue
from tests.world import World, configuration

PREEMPT, RECLAIM = configuration("preempt"), configuration("reclaim")
HIGH = priority_class("high", 100)
DENIED = 403, "a policy denies it"
GATED = {"schedulingGates": [{"name": QUEUE_GATE}]}


def lasting(name, seconds, cpu):
    return pod(name, cpu=cpu, spec={"activeDeadlineSeconds": seconds})


def test_a_reason_that_falls_due_just_after_a_beat_is_written_without_spinning():
    world = World(node("n"))
    world.add(pod("large", cpu=8))
    world.now += 0.3
    world.settle()
    assert world.reason("large") == "Unschedulable"


def test_an_eviction_is_retried_when_its_refusal_comes_late():
    world = World(HIGH, node("n"), pod("old", cpu=4), config=PREEMPT)
    unanswered, carry_out = [], world._carry_out
    world._carry_out = lambda intent: (unanswered.append if isinstance(intent, Evict) else carry_out)(intent)
    world.add(pod("new", cpu=4, priority="high")).wait(5)
    for _ in range(2):
        world.engine.apply(Answer(unanswered[-1], *DENIED), world.now)
        assert world.settle()._wake <= world.now + RETRY
        world.wait(8)
    assert len(unanswered) == 3


def test_a_gang_whose_last_pod_cannot_be_evicted_may_become_whole_again():
    world = World(HIGH, nodes(2), gang("old", 2, cpu=4), config=PREEMPT)
    world.refuse = lambda request: DENIED if isinstance(request, Evict) and request.pod.name == "old-1" else None
    world.add(gang("new", 2, cpu=4, priority="high")).reap().delete("new").wait(100)
    world.add(pod("old-2", group="old", cpu=4))
    assert world.bound("old") == 2


def test_a_member_is_not_bound_after_a_dry_run_during_which_its_gang_fell_short():
    def refuse(request):
        if isinstance(request, Bind) and request.dry_run:
            rehearsed.append(request)
            world._remove(world.get("Pod", "g-0"))
        return DENIED if isinstance(request, Bind) and not rehearsed else None

    rehearsed = []
    world = World(nodes(2), gang("g", 2, cpu=4)).delete("g-1")
    world.refuse = refuse
    world.add(pod("g-2", group="g", cpu=4)).wait(10)
    assert rehearsed
    assert world.bound("g") == 0


def test_a_pod_is_not_bound_to_a_node_that_was_cordoned_during_its_dry_run():
    def refuse(request):
        if isinstance(request, Bind) and request.dry_run:
            rehearsed.append(request)
            world._write(world.get("Node", "n"), {"spec": {"unschedulable": True}})
        return DENIED if isinstance(request, Bind) and not rehearsed else None

    rehearsed = []
    world = World(node("n"))
    world.refuse = refuse
    assert world.add(pod("p", cpu=1)).wait(10).bound("p") == 0
    assert (len(rehearsed), world.reason("p")) == (1, "Unschedulable")


def test_a_gated_pod_is_told_what_it_asks_for_and_what_is_spoken_for():
    world = World(node("n"), queue("q", capability={"cpu": "10"}), gang("ahead", 1, queue="q", cpu=8))
    world.add(gang("gated", 1, queue="q", cpu=4, spec=GATED))
    assert "asks for 4, and 2 is left after the 8 that gangs ahead of it are waiting for" in world.message("gated")


def test_a_gate_does_not_stay_for_the_sake_of_work_of_lower_priority():
    world = World(HIGH, node("n"), queue("q", capability={"cpu": "10"}), gang("low", 1, queue="q", cpu=8))
    world.add(gang("gated", 1, queue="q", priority="high", cpu=4, spec=GATED))
    assert world.bound("gated") == 1


def test_a_group_that_has_met_its_minimum_and_is_not_admitted_again_says_why():
    needs = {"minResources": {"cpu": "2"}}
    world = World(node("n"), queue("q", capability={"cpu": "2"}), gang("g", 1, queue="q", cpu=2, group_spec=needs))
    world.finish("g").add(gang("other", 1, queue="q", cpu=2)).add(pod("late", group="g", cpu=2))
    assert world.phase("g") == "Pending"
    assert "capability of 2 cpu" in world.get("PodGroup", "g")["status"]["conditions"][0]["message"]


def test_pods_that_outlast_their_group_still_count_against_its_queue():
    world = World(node("n"), queue("q", capability={"cpu": "2"}), gang("old", 1, queue="q", cpu=2))
    world.delete("old", kind="PodGroup").add(gang("new", 1, queue="q", cpu=2))
    assert world.bound("new") == 0
    assert world.delete("old").bound("new") == 1


def test_a_member_whose_bind_is_unanswered_makes_no_other_member_surplus():
    world = World(HIGH, nodes(2), gang("old", 2, cpu=2), config=PREEMPT)
    carry_out = world._carry_out
    world._carry_out = lambda intent: None if isinstance(intent, Bind) else carry_out(intent)
    world.add(pod("old-2", group="old", cpu=2)).add(pod("new", cpu=4, priority="high"))
    assert world.evicted() == []


def test_room_held_for_a_gang_that_restarts_does_not_count_against_its_admission():
    options = {"queue": "q", "priority": "high", "group_spec": {"minResources": {"cpu": "2"}}}
    world = World(HIGH, node("n"), queue("q", capability={"cpu": "3"}), config=PREEMPT)
    world.add(gang("low", 1, queue="q", cpu=1), gang("g", 1, cpu=2, **options)).wait()
    world.terminate("g-0").add(pod("g-1", group="g", priority="high", cpu=2)).wait().reap()
    assert world.bound("g") == 1


def test_a_pod_placed_elsewhere_can_make_its_queue_s_other_pods_reclaimable():
    def in_zone(name):
        return {"spec": {"nodeSelector": {"zone": name}}}

    world = World(
        [node("a", labels={"zone": "a"}), node("b", labels={"zone": "b"}), queue("red")],
        gang("first", 1, cpu=4, **in_zone("a")),
        gang("second", 1, cpu=4, spec={"schedulingGates": [{"name": "example.com/wait"}]}),
        config=configuration("reclaim"),
    )
    assert world.add(gang("claimant", 1, cpu=4, queue="red", **in_zone("a"))).wait().evicted() == []
    assert world.patch("Pod", "second-0", {"spec": {"schedulingGates": None}}).wait().evicted() == ["first-0"]


def elastic(**more):
    """Three of its five members are enough, and the first asks for a GPU."""
    return pod_group("g", 3, **more), pod("a", group="g", cpu=2, gpu=1, **more), pods("w", 4, group="g", cpu=2, **more)


def test_a_member_that_fits_no_node_does_not_keep_the_others_from_room_that_frees_up():
    world = World(nodes(2), pods("old", 2, cpu=4)).add(*elastic())
    assert "The cpu is held by old-0 (4), old-1 (4)" in world.message("g")
    assert world.delete("old").bound("a", "g") == (0, 4)


def test_a_member_that_fits_no_node_does_not_keep_the_others_from_preempting():
    world = World(HIGH, nodes(2), pods("old", 2, cpu=4), config=PREEMPT).add(*elastic(priority="high"))
    assert world.reap().bound("a", "g") == (0, 4)


def test_a_member_that_fits_no_node_does_not_keep_the_others_from_a_reservation():
    world = World(nodes(2), pods("old", 2, cpu=4)).add(*elastic()).wait(301)
    assert world.delete("old-0").add(pod("small", cpu=1)).bound("small") == 0
    assert world.delete("old-1").bound("g") >= 3


@pytest.mark.parametrize(
    ("members", "lack"),
    [
        ([pod("a", group="g", cpu=3), pod("b", group="g", cpu=1, gpu=3)], "One pod asks for 3 nvidia.com/gpu"),
        (
            pods("a", 3, group="g", cpu=1, gpu=2),
            "asks for 6 nvidia.com/gpu, and the nodes that it may use have 4 in all:",
        ),
        (pods("a", 3, group="g", cpu=2.5), "have 8 in all, in pieces that do not suit pods of 2500m:"),
    ],
)
def test_a_gang_that_is_too_large_is_told_what_empty_nodes_lack_and_not_what_is_merely_in_use(members, lack):
    world = World(nodes(2, gpu=2), pods("old", 2, cpu=4)).add(pod_group("g", len(members)), members)
    assert lack in world.message("g")


def test_an_elastic_gang_starts_with_members_that_are_larger_but_ask_for_less_of_what_is_short():
    world = World(nodes(4, gpu=1), queue("q", capability={"cpu": "2"}))
    world.add(pod_group("g", 1, queue="q"), pod("a", group="g", cpu=3), pod("b", group="g", cpu=1, gpu=1))
    assert world.bound("a", "b") == (0, 1)


def test_a_reservation_behind_a_pod_that_has_not_begun_does_not_keep_the_engine_busy():
    pulling = pod("pulling", node="b", cpu=2, spec={"activeDeadlineSeconds": 900}) | {"status": {"phase": "Pending"}}
    world = World(node("a"), node("b", cpu=2), queue("q"), pod("running", node="a", cpu=2), pulling)
    world.patch("Queue", "default", {"spec": {"priority": 1}})
    world.add(gang("first", 1, cpu=4)).wait(301).add(gang("second", 1, queue="q", cpu=2)).wait(301)
    assert "held for first" in world.message("second")
    assert "it should start by" in world.message("second")
    world._create(node("c", cpu=1))
    for _ in range(10):
        world.now += 0.001
        list(world.engine.step(world.now))
    assert not world.engine.pending(world.now)


def test_work_that_passes_an_eviction_leaves_room_for_the_guarantee_that_the_victims_were_using():
    world = World(HIGH, node("n", cpu=8), queue("red", guarantee={"resource": {"cpu": "4"}}), config=RECLAIM)
    world.add(gang("old", 3, queue="red", cpu=2))
    world.add(gang("new", 3, cpu=1, priority="high"), pods("small", 2, cpu=1))
    assert (len(world.evicted()), world.bound("small")) == (3, 1)
    assert world.reap().bound("new") == 3


def test_work_that_fits_no_node_does_not_add_to_a_queues_claim_before_its_first_turn():
    shares = queue("red", deserved={"cpu": "2"}), queue("blue", deserved={"cpu": "2"})
    world = World(HIGH, node("n"), *shares, config=configuration("reclaim", "capacity"))
    world.add(gang("old", 4, queue="red", cpu=1))
    world.add(gang("one", 1, queue="blue", cpu=1, priority="high"), gang("nowhere", 2, queue="blue", cpu=1, gpu=1))
    assert world.evicted() == []
    assert "this queue is only 1 short" in world.message("one")


def test_an_extra_member_waits_for_the_dry_run_of_a_task_that_its_gang_lacks():
    def member(name, role):
        return pod(name, group="g", cpu=1, annotations={"volcano.sh/task-spec": role})

    world = World(node("n"), pod_group("g", 1, minTaskMember={"m": 1}), member("m-0", "m"), member("w-0", "w"))
    world.finish("w-0").delete("m-0")
    world.refuse = lambda sent: isinstance(sent, Bind) and sent.pod.name == "m-1" and DENIED
    world.add(member("m-1", "m"))
    unanswered, carry_out = [], world._carry_out
    world._carry_out = lambda sent: (unanswered.append if world.refuse(sent) else carry_out)(sent)
    world.add(member("w-1", "w")).wait(10)
    assert [each.dry_run for each in unanswered] == [True]
    assert world.bound("w-1") == 0


def test_room_that_is_reserved_on_other_nodes_does_not_keep_out_work_of_higher_priority_for_a_guarantees_sake():
    world = World(HIGH, nodes(2), queue("red", guarantee={"resource": {"cpu": "2"}}))
    world.add(pod("a", node="node-0", cpu=2), pod("b", node="node-1", cpu=1), gang("large", 2, queue="red", cpu=4))
    world.patch("Queue", "default", {"spec": {"priority": 1}})
    assert world.wait(301).add(pod("urgent", cpu=3)).bound("urgent") == 1


def test_a_gang_that_was_chosen_before_it_began_is_running_while_its_eviction_is_refused():
    pulling = [each | {"status": {"phase": "Pending"}} for each in pods("old", 2, group="old", node="n", cpu=2)]
    world = World(HIGH, node("n"), pod_group("old", 2), pulling, config=PREEMPT)
    world.refuse = lambda sent: isinstance(sent, Evict) and DENIED
    assert world.add(pod("new", cpu=4, priority="high")).evicted() == ["old-0", "old-1"]
    assert world.phase("old") == "Running"


def test_a_pod_is_not_bound_to_a_node_that_filled_up_just_after_its_dry_run():
    def answer_and_intrude(sent):
        carry_out(sent)
        if isinstance(sent, Bind) and sent.dry_run:
            world._create(pod("intruder", node="n", cpu=4))

    world = World(node("n"))
    world.refuse = lambda sent: isinstance(sent, Bind) and DENIED
    world.add(pod("p", cpu=1))
    carry_out, world._carry_out, world.refuse = world._carry_out, answer_and_intrude, lambda sent: None
    assert world.wait(10).bound("intruder", "p") == (1, 0)


def test_a_dry_run_that_is_answered_while_many_gangs_are_reviewed_is_followed_by_its_bind():
    world = World(node("n"))
    world.refuse = lambda sent: isinstance(sent, Bind) and DENIED
    world.add(pod("p", cpu=1))
    unanswered, carry_out = [], world._carry_out
    world._carry_out = lambda sent: (unanswered.append if isinstance(sent, Bind) else carry_out)(sent)
    world.wait(10)
    world._carry_out, world.refuse = carry_out, lambda sent: None
    for each in pods("large", 300, cpu=8):
        world._create(each)
    world._write(world.get("Pod", "p"), {"metadata": {"labels": {"edited": "yes"}}})
    step = world.engine.step(world.now)
    for sent in itertools.chain(next(step), unanswered, itertools.chain.from_iterable(step)):
        carry_out(sent)
    assert world.settle().bound("p") == 1


def test_a_gang_whose_master_never_ran_is_released_however_many_workers_run():
    marks = {"volcano.sh/task-spec": "w", "muster/bound-by": "muster"}
    workers = pods("w", 3, group="g", node="n", cpu=1, annotations=marks)
    world = World(node("n"), pod_group("g", 2, minTaskMember={"m": 1, "w": 1}), workers)
    assert world.wait(31).evicted() == ["w-0", "w-1", "w-2"]


def test_a_gang_stops_asking_for_nodes_when_other_work_takes_its_part_of_the_capability():
    world = World(node("n"), queue("q", capability={"cpu": "2"}), gang("stuck", 2, queue="q", cpu=1, gpu=1))
    assert world.reason("stuck") == "Unschedulable"
    world.add(gang("small", 1, queue="q", cpu=1))
    assert world.reason("stuck") == "WaitingForQueue"
    assert "This asks for 2, and 1 is left." in world.message("stuck")


def test_a_gate_is_removed_once_the_gang_ahead_no_longer_fits_in_the_capability():
    world = World(node("n"), queue("q", capability={"cpu": "2"}), gang("stuck", 2, queue="q", cpu=1, gpu=1)).wait()
    assert world.add(gang("gated", 1, queue="q", cpu=1, spec=GATED)).wait(10).bound("gated") == 0
    assert world.add(gang("small", 1, queue="q", cpu=1)).wait(10).bound("small", "gated") == (1, 1)


def test_two_reservations_do_not_trade_nodes_for_ever():
    running = [gang(f"old{index}", 1, queue="b", cpu=2, node=f"node-{index}") for index in range(3)]
    world = World(node("node-0", cpu=2), node("node-1"), node("node-2"), queue("a"), queue("b"), *running)
    world.add(gang("large", 4, queue="a", cpu=2)).wait(301).add(gang("small", 1, queue="b", cpu=2)).wait(301)
    world.add(pod("brief")).finish("brief").wait()
    assert all("being reserved" in world.message(name) for name in ("large", "small"))
    assert world.finish("old0").finish("old1").bound("large", "small") == (4, 0)


def test_room_reserved_beyond_a_share_goes_to_the_gang_of_highest_priority_that_may_evict():
    backlog = [gang(f"older{cpu}", 1, queue="a", cpu=f"{cpu}m", priority="mid") for cpu in range(3000, 3020)]
    running = gang("first", 1, queue="b", cpu=4, node="node-0"), gang("second", 1, queue="a", cpu=4, node="node-1")
    for body in running[0][1], running[1][1]:
        body["metadata"].setdefault("annotations", {})["volcano.sh/preemptable"] = "false"
    config = configuration("preempt", "capacity")
    world = World(HIGH, nodes(2), queue("a", deserved={"cpu": "8"}), queue("b"), *running, config=config)
    world.add(gang("reserves", 1, queue="b", cpu=4)).wait(301)
    world.add(priority_class("mid", 50), *backlog).wait().add(gang("urgent", 1, queue="a", cpu=4, priority="high"))
    assert world.finish("first").bound("urgent") == 1


@pytest.mark.parametrize(("ours", "theirs"), [("node-0", "node-1"), ("node-1", "node-0")])
def test_a_gang_that_evicts_a_reservation_starts_there_and_not_in_another(ours, theirs):
    spared = {"cpu": 4, "annotations": {"volcano.sh/preemptable": "false"}}
    running = gang("old0", 1, queue="a", node=ours, **spared), gang("old1", 1, queue="b", node=theirs, **spared)
    cluster = nodes(2, cpu=6), queue("a", deserved={"cpu": "6"}), queue("b")
    world = World(HIGH, priority_class("mid", 50), *cluster, *running, config=configuration("preempt", "capacity"))
    world.add(gang("urgent", 1, queue="a", cpu=4, priority="high", spec={"nodeSelector": {HOSTNAME: ours}}))
    world.add(gang("shareless", 1, queue="b", cpu=4, spec={"nodeSelector": {HOSTNAME: theirs}})).wait(301)
    assert list(world.add(gang("small", 1, queue="a", cpu=2, priority="mid")).nodes_of("small")) == [theirs]


def test_room_that_a_reserving_gang_leaves_behind_goes_to_the_highest_priority():
    near = {"weight": 100, "preference": {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": ["x"]}]}}
    prefers_x = {"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [near]}}}
    old = pod("old-0", group="old", cpu=2, node="x"), pod("old-1", group="old", cpu=3, node="y")
    old[1]["spec"]["activeDeadlineSeconds"] = 1000
    world = World(HIGH, node("x", cpu=2), node("y", cpu=3), queue("a", priority=1), queue("b"), pod_group("old"), *old)
    world.add(gang("reserves", 1, queue="a", cpu=2, spec=prefers_x)).wait(301)
    world.add(*(gang(f"other{cpu}", 1, queue="b", cpu=f"{cpu}m") for cpu in range(2980, 3000))).wait()
    world.add(gang("urgent", 1, queue="b", cpu=3, priority="high")).finish("old")
    assert (list(world.nodes_of("reserves")), world.bound("urgent")) == (["x"], 1)


def test_a_gang_that_outgrows_its_share_while_it_has_a_reservation_gets_a_turn():
    def singles(name):
        return [gang(f"{name}{index}", 1, queue="b", cpu=1) for index in range(4)]

    world = World(nodes(1), queue("a"), queue("b"), *singles("old"))
    world.add(gang("large", 1, queue="a", cpu=1), *singles("new")).wait(301)
    world.add(*(pod(f"large-{index}", group="large", cpu=1) for index in (1, 2, 3)))
    world.patch("PodGroup", "large", {"spec": {"minMember": 4}}).wait(301)
    for index in range(4):
        world.finish(f"old{index}").wait()
    assert world.bound("large") == 4


@pytest.mark.parametrize(("priority", "evicted"), [(None, 0), ("high", 3)])
def test_a_running_gang_whose_podgroup_is_deleted_has_no_members_to_spare(priority, evicted):
    world = World(HIGH, nodes(3), gang("old", 3, cpu=4), config=PREEMPT).wait().delete("old", "PodGroup")
    assert len(world.add(gang("new", 1, cpu=4, priority=priority)).wait().evicted()) == evicted


def test_a_group_whose_only_pod_is_of_no_task_in_its_minimum_is_tried_for_admission():
    minimum = {"minTaskMember": {"master": 1}, "minResources": {"cpu": "4"}}
    full = queue("q", capability={"cpu": "4"}), gang("old", 1, queue="q", cpu=4)
    world = World(HIGH, node("n"), *full, config=PREEMPT)
    world.add(pod("worker", group="g", cpu=1), pod_group("g", 1, queue="q", priorityClassName="high", **minimum))
    assert "of the task master" in world.wait().message("worker")


def test_a_gang_starts_in_its_freed_room_though_guaranteed_work_has_started_beside_it():
    taint = {"key": "special", "effect": "NoSchedule"}
    needs_the_gpus = {"cpu": 1, "gpu": 2, "spec": {"tolerations": [taint]}}
    guarantees = (queue(name, guarantee={"resource": {"cpu": cpu}}) for name, cpu in (("red", 1), ("blue", 5)))
    world = World(HIGH, node("n", cpu=6, gpu=2), node("other", spec={"taints": [taint]}), *guarantees, config=PREEMPT)
    world.add(gang("old", 1, **needs_the_gpus)).add(gang("guaranteed", 1, queue="red", **needs_the_gpus))
    assert world.add(gang("urgent", 1, cpu=1, priority="high")).evicted() == ["old-0"]
    assert world.bound("urgent") == 0
    assert world.reap().bound("urgent", "guaranteed") == (1, 1)


def test_a_gang_that_grows_during_its_eviction_does_not_gain_guaranteed_room():
    world = World(HIGH, node("n"), queue("red", guarantee={"resource": {"cpu": 3}}), config=PREEMPT)
    assert world.add(gang("old", 1, cpu=1)).add(gang("urgent", 1, cpu=1, priority="high")).evicted() == ["old-0"]
    world.add(pod("urgent-1", group="urgent", cpu=1)).patch("PodGroup", "urgent", {"spec": {"minMember": 2}})
    assert world.reap().bound("urgent") == 0


def test_a_reservation_does_not_go_round_three_gangs_that_each_come_before_the_next():
    world = World(
        HIGH, node("n"), queue("a"), queue("b"), gang("running", 1, cpu=4), config=configuration("", "capacity")
    )
    for name, in_queue, priority in ("oldest", "a", None), ("other", "b", None), ("urgent", "a", "high"):
        world.add(gang(name, 1, queue=in_queue, cpu=4, priority=priority)).wait(10)
    world.wait(1800)
    for _ in range(6):
        world.wait(300)
        assert [name for name in ("oldest", "other", "urgent") if "being reserved" in world.message(name)] == ["other"]


def test_a_borrower_that_is_stopping_makes_no_time_for_another():
    world = World(node("n"), lasting("running", 3600, cpu=2)).add(gang("large", 4, cpu=1)).wait(301)
    assert world.add(lasting("first", 20, cpu=1)).wait(21).finish("running").evicted() == ["first"]
    assert world.add(lasting("second", 20, cpu=1)).bound("second") == 0
    assert world.reap().bound("large") == 4


def test_a_gang_whose_binds_are_refused_evicts_no_more_until_a_dry_run_passes():
    world = World(HIGH, node("n"), pod("first", cpu=4), config=PREEMPT)
    world.refuse = lambda sent: isinstance(sent, Bind) and sent.pod.name.startswith("urgent") and DENIED
    world.add(gang("urgent", 2, cpu=2, priority="high")).reap().add(pod("second", cpu=4)).wait(1000)
    assert (world.bound("second"), world.evicted(), world.reason("urgent")) == (1, ["first"], "BindRefused")
    world.refuse = lambda sent: None
    assert world.wait(301).evicted() == ["first", "second"]
    assert world.reap().bound("urgent") == 2


def test_a_gang_whose_podgroup_is_deleted_during_its_binds_has_no_members_to_spare():
    def delete_the_group(sent):
        if isinstance(sent, Bind) and sent.pod.name == "old-0":
            world._remove(world.get("PodGroup", "old"))

    world = World(nodes(3), config=PREEMPT)
    world.refuse = delete_the_group
    assert world.add(gang("old", 3, cpu=4)).wait().add(gang("new", 1, cpu=4)).wait().evicted() == []


def test_a_borrower_is_not_evicted_for_a_reservation_whose_room_goes_to_more_urgent_work():
    world = World(HIGH, node("n"), lasting("running", 3600, cpu=2)).add(gang("large", 4, cpu=1)).wait(301)
    world.add(lasting("borrower", 20, cpu=1)).wait(21).add(pod("urgent", cpu=2, priority="high"))
    assert (world.finish("running").bound("urgent"), world.evicted()) == (1, [])
    assert world.finish("urgent").evicted() == ["borrower"]


def test_room_that_is_held_for_gated_replacements_does_not_keep_their_gates_on():
    group, *members = gang("g", 2, queue="q", cpu=1)
    group["metadata"]["annotations"] = {"muster/replaces-pods": "deleted"}
    world = World(node("n"), queue("q", capability={"cpu": 2}), group, *members).wait()
    world.terminate("g").add(pods("again", 2, group="g", cpu=1, spec=GATED))
    assert world.reap().wait().bound("g") == 2
