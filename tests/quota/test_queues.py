import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from muster.controllers.api import owner_reference, ref_of
from muster.model.limits import QUEUE_DEPTH
from muster.sandbox.objects import gang, manifest, namespace, node, nodes, pod, queue
from muster_plugins.queues.water_filling import ShareBounds, fill
from tests.world import World, configuration

CAPACITY = configuration("", "capacity")
TREE = configuration("", "capacity, enableHierarchy: true")


def crowd(name, size=20, **options):
    return gang(name, size, min_member=1, queue=name, cpu=1, **options)


def guaranteed(name, cpu, **spec):
    return queue(name, guarantee={"resource": {"cpu": cpu}}, **spec)


def test_weights_split_a_contended_cluster():
    world = World(queue("a", weight=3), queue("b"), crowd("a"), crowd("b"), nodes(3))
    assert world.bound("a", "b") == (9, 3)


def test_stated_shares_split_a_contended_cluster():
    queues = queue("a", deserved={"cpu": 4}), queue("b", deserved={"cpu": 8})
    assert World(*queues, crowd("a"), crowd("b"), nodes(3), config=CAPACITY).bound("a", "b") == (4, 8)


def test_shares_never_leave_the_cluster_idle():
    world = World(
        queue("a"), queue("b"), gang("a", 1, queue="a", gpu=6), gang("b", 1, queue="b", gpu=6), node("n", gpu=10)
    )
    assert sorted(world.bound("a", "b")) == [0, 1]


def test_a_queue_of_higher_priority_is_served_first():
    assert World(queue("a"), queue("b", priority=1), crowd("a"), crowd("b"), nodes(1)).bound("a", "b") == (0, 4)


def test_a_capability_limits_only_what_it_lists():
    world = World(nodes(1, gpu=8), queue("q", capability={"nvidia.com/gpu": 2}), gang("x", 1, queue="q", gpu=2, cpu=1))
    world.add(gang("over", 1, queue="q", gpu=1), gang("z", 1, queue="q", cpu=1))
    assert (world.bound("over", "z"), world.reason("over")) == ((0, 1), "WaitingForQueue")
    assert world.message("over") == (
        "Queue q has a capability of 2 nvidia.com/gpu. This asks for 1, and 0 is left. "
        "The nvidia.com/gpu is held by x (2)."
    )
    status = world.get("Queue", "q")["status"]
    assert (status["state"], status["allocated"]["cpu"], status["running"], status["inqueue"]) == ("Open", "2", 2, 1)
    assert world.patch("Queue", "q", {"spec": {"capability": None}}).bound("over") == 1


@pytest.mark.parametrize("config", ["", CAPACITY])
def test_an_unused_guarantee_is_kept_free(config):
    world = World(node("n", cpu=10), guaranteed("vip", 4), queue("rest"), crowd("rest"), config=config)
    assert (world.bound("rest"), world.reason("rest")) == (6, "WaitingForQueue")
    assert "4 that is kept free as the guarantee of queue vip" in world.message("rest")
    assert world.add(crowd("vip")).bound("vip") == 4


@pytest.mark.parametrize("config", ["", CAPACITY, TREE])
def test_a_guarantee_beyond_the_cluster_is_reported_and_ignored_until_the_nodes_come(config):
    world = World(nodes(4, cpu=41), guaranteed("greedy", 10000), gang("plain", 2, cpu=1), config=config)
    assert world.events("greedy") == ["The guarantee of 10000 cpu is ignored: the cluster has 164 in all."]
    assert world.bound("plain") == 2
    assert world.add(node("vast", cpu=9838), pod("later", cpu=1)).bound("later") == 0


def test_a_later_guarantee_gets_what_is_left():
    world = World(node("n", cpu=10), guaranteed("older", 6)).wait().add(guaranteed("newer", 9), crowd("newer"))
    assert world.bound("newer") == 4
    assert world.events("newer")[0].startswith("The guarantee of 9 cpu is cut to 4")


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (queue("other"), "Queue q does not exist."),
        (queue("q") | {"status": {"state": "Closed"}}, "Queue q is Closed, and starts nothing new."),
        (queue("q", {"muster/allowed-namespaces": "a, b"}), "Queue q does not allow the namespace default."),
        (queue("q", capability={"cpu": "-1"}), "Queue q is invalid: spec.capability.cpu: -1 is negative."),
        (queue("q", parent="nowhere"), "Queue q has the parent nowhere, which does not exist."),
        (queue("q", parent="q"), "The parents of queue q form a cycle: q -> q."),
    ],
)
def test_a_queue_that_cannot_serve_hurts_only_its_own_work(body, said):
    world = World(nodes(1), body, gang("g", 1, queue="q", cpu=1), pod("plain", cpu=1), config=TREE)
    assert (world.bound("g", "plain"), world.reason("g"), world.message("g")) == ((0, 1), "WaitingForQueue", said)


@pytest.mark.parametrize("config", ["", TREE])
def test_the_root_runs_no_work(config):
    world = World(nodes(1), queue("root"), gang("g", 1, queue="root", cpu=1), config=config)
    assert (world.bound("g"), world.reason("g")) == (0, "WaitingForQueue")
    assert world.message("g").startswith("Queue root stands for the whole cluster")


def test_allowed_namespaces_cover_the_queues_below():
    queues = queue("org", {"muster/allowed-namespaces": "speech,vision"}), queue("team", parent="org")
    work = gang("in", 1, queue="team", namespace="vision", cpu=1), gang("out", 1, queue="team", cpu=1)
    assert World(nodes(1), *queues, *work, config=TREE).bound("in", "out") == (1, 0)


def test_a_namespace_can_name_its_default_queue():
    marks = {"annotations": {"scheduling.volcano.sh/queue-name": "small"}}
    world = World(nodes(1), namespace("default", **marks), queue("small", capability={"cpu": 1}), pod("p", cpu=2))
    assert "Queue small" in world.message("p")


def test_groups_that_name_no_queue_go_to_the_default_queue():
    world = World(nodes(1), queue("small", capability={"cpu": 1}), gang("g", 1, cpu=2), default_queue="small")
    assert "Queue small" in world.message("g")


def test_a_pod_without_a_group_is_of_its_owner_s_queue():
    marks = {"namespace": "default", "annotations": {"scheduling.volcano.sh/queue-name": "small"}}
    world = World(nodes(1), queue("small", capability={"cpu": 1}), manifest("apps/v1", "ReplicaSet", "web", marks))
    member = pod("p", cpu=2)
    member["metadata"]["ownerReferences"] = [owner_reference(ref_of(world.get("ReplicaSet", "web")))]
    assert "Queue small" in world.add(member).message("p")


def test_a_parent_s_capability_binds_its_children_and_their_use_rolls_up():
    queues = queue("org", capability={"cpu": 6}), queue("a", parent="org"), queue("b", parent="org")
    world = World(*queues, crowd("a"), crowd("b"), node("n", cpu=100), config=TREE)
    assert world.bound("a", "b") == (3, 3)
    assert world.message("a").startswith("Queue org has a capability of 6 cpu")
    assert [world.get("Queue", name)["status"]["allocated"]["cpu"] for name in ("org", "a")] == ["6", "3"]


def test_a_guarantee_is_kept_free_inside_the_parent_s_capability():
    queues = queue("org", capability={"cpu": 6}), guaranteed("a", 4, parent="org"), queue("b", parent="org")
    world = World(node("n", cpu=100), *queues, crowd("b"), config=TREE)
    assert (world.bound("b"), world.add(crowd("a")).bound("a")) == (2, 4)


def test_a_guarantee_beyond_its_parent_hurts_only_itself():
    queues = queue("org", capability={"cpu": 6}), guaranteed("a", 7, parent="org"), queue("b", parent="org")
    world = World(node("n", cpu=100), *queues, crowd("b"), config=TREE)
    assert (world.bound("b"), world.events("a")) == (6, ["The guarantee of 7 cpu is ignored: queue org has 6 in all."])


def test_branches_share_before_their_leaves_do():
    orgs = queue("x", deserved={"cpu": 6}), queue("y", deserved={"cpu": 6})
    leaves = queue("a", parent="x", weight=2), queue("b", parent="x"), queue("c", parent="y")
    world = World(*orgs, *leaves, crowd("a"), crowd("b"), crowd("c"), nodes(3), config=TREE)
    assert world.bound("a", "b", "c") == (4, 2, 6)


def test_a_queue_moved_to_another_parent_takes_its_use_along():
    queues = queue("x", capability={"cpu": 2}), queue("y"), queue("a", parent="x")
    world = World(nodes(1), *queues, crowd("a"), config=TREE).wait()
    assert world.patch("Queue", "a", {"spec": {"parent": "y"}}).wait().bound("a") == 4
    assert [world.get("Queue", name)["status"]["allocated"]["cpu"] for name in "xy"] == ["0", "4"]


def test_a_tree_past_the_limit_on_depth_is_told_the_limit():
    chain = [queue(f"q{i}", parent=f"q{i - 1}" if i else "root") for i in range(QUEUE_DEPTH + 1)]
    world = World(chain, config=TREE)
    assert world.events(f"q{QUEUE_DEPTH - 1}") == []
    assert world.events(f"q{QUEUE_DEPTH}") == [
        f"Queue q{QUEUE_DEPTH} is past the limit of {QUEUE_DEPTH} levels of queues."
    ]


def test_only_as_many_gangs_ask_for_nodes_as_the_capability_has_room_for():
    world = World(queue("q", capability={"nvidia.com/gpu": 8}), gang("first", 2, queue="q", gpu=4)).wait()
    world.add(gang("second", 2, queue="q", gpu=4))
    assert (world.reason("first"), world.reason("second")) == ("Unschedulable", "WaitingForQueue")
    assert world.delete("first").delete("first", "PodGroup").reason("second") == "Unschedulable"


vessels = st.builds(
    lambda w, a, b: ShareBounds(w, min(a, b), max(a, b)), st.integers(1, 9), st.integers(0, 30), st.integers(0, 99)
)


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(0, 300), st.lists(vessels, max_size=6))
def test_filling_keeps_to_floors_and_ceilings_and_wastes_less_than_one_each(amount, among):
    parts = fill(amount, among)
    assert all(each.floor <= part <= each.ceiling for each, part in zip(among, parts, strict=True))
    possible = max(min(amount, sum(each.ceiling for each in among)), sum(each.floor for each in among))
    assert possible - len(among) <= sum(parts) <= possible


def test_a_gang_that_waits_for_nodes_hears_when_its_queue_changes():
    world = World(queue("q", capability={"cpu": 1}), gang("a", 1, queue="q", cpu=1)).wait()
    assert world.add(gang("b", 1, queue="q", cpu=1)).reason("b") == "WaitingForQueue"
    assert world.patch("Queue", "q", {"spec": {"capability": {"cpu": 2}}}).reason("b") == "Unschedulable"
    world.patch("Queue", "q", {"status": {"state": "Closed"}})
    assert (world.reason("a"), world.reason("b")) == ("WaitingForQueue", "WaitingForQueue")
