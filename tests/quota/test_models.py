"""Quotas for each GPU model, and the preference for one model."""

import pytest

from muster.sandbox.objects import gang, nodes, pod, priority_class, queue
from tests.plugins.topology.builders import hard, hypernode, matching
from tests.world import World, configuration

LABEL = "nvidia.com/gpu.product"
GPU, H100, A100 = "nvidia.com/gpu", "nvidia.com/gpu@H100", "nvidia.com/gpu@A100"
CAPACITY = configuration("preempt, reclaim", "capacity", "name: network-topology-aware")
OVERDUE = 301


def cluster(*bodies, h=2, a=2, config=CAPACITY, label=LABEL):
    """The nodes are named after their model, and have 8 GPUs each."""
    models = nodes(h, "h", gpu=8, labels={label: "H100"}), nodes(a, "a", gpu=8, labels={label: "A100"})
    return World(priority_class("high", 9), *models, *bodies, config=config)


def job(name, size=1, *, on=None, queue="team", **options):
    spec = {"nodeSelector": {LABEL: on}} if on else {}
    return gang(name, size, queue=queue, **{"gpu": 8, "spec": spec} | options)


def models_of(world, name):
    return "".join(node[0] for node in world.nodes_of(name))


def test_a_pod_is_charged_for_its_model_too_and_the_status_says_so():
    world = cluster(queue("team"), job("g", on="H100")).wait()
    allocated = world.get("Queue", "team")["status"]["allocated"]
    assert (allocated[GPU], allocated[H100], A100 in allocated) == ("8", "8", False)


def test_work_that_needs_a_model_waits_for_its_capability_and_other_work_takes_the_rest():
    world = cluster(queue("team", capability={H100: 8}), job("first", on="H100"))
    world.add(job("second", on="H100"), job("any"))
    assert (world.bound("second"), models_of(world, "any")) == (0, "a")
    assert (world.reason("second"), f"capability of 8 {H100}" in world.message("second")) == ("WaitingForQueue", True)
    assert "held by first (8)" in world.message("second")
    assert world.finish("first").bound("second") == 1


def test_a_capability_holds_for_work_that_picks_the_nodes_by_another_label():
    by_name = {"nodeSelector": {"kubernetes.io/hostname": "h-1"}}
    world = cluster(queue("team", capability={H100: 8}), job("first", node="h-0")).add(job("second", spec=by_name))
    assert (world.bound("second"), world.reason("second")) == (0, "WaitingForQueue")
    assert world.finish("first").bound("second") == 1


def test_work_that_names_no_model_is_told_of_both_obstacles():
    world = cluster(queue("team", capability={H100: 0}), job("full", 2, on="A100", queue="default")).add(job("any"))
    assert "Insufficient nvidia.com/gpu" in world.message("any")
    assert f"capability of 0 {H100}" in world.message("any")
    assert models_of(world.finish("full"), "any") == "a"


def test_a_gang_that_no_model_allows_alone_is_divided_within_the_capabilities():
    world = cluster(queue("team", capability={H100: 8, A100: 16}), h=3, a=3)
    assert models_of(world.add(job("g", 3)), "g") == "aah"
    assert world.add(job("more")).bound("more") == 0


def test_a_gang_that_must_be_divided_waits_for_nodes_and_starts_when_they_free_up():
    world = cluster(queue("team", capability={H100: 8}), job("old", 2, on="H100", queue="default"), config="")
    assert world.add(job("g", 3)).reason("g") == "Unschedulable"
    assert models_of(world.finish("old"), "g") == "aah"


def test_idle_gpus_of_one_model_do_not_stand_in_for_a_guarantee_of_another():
    world = cluster(queue("prod", guarantee={"resource": {H100: 8}}), queue("team"))
    assert models_of(world.add(job("fill", 4, min_member=1)), "fill") == "aah"
    assert world.add(job("serve", on="H100", queue="prod")).bound("serve") == 1


@pytest.mark.parametrize("on", ["H100", None])
def test_a_share_of_one_model_is_reclaimed_although_each_queue_has_as_many_gpus(on):
    world = cluster(queue("x", deserved={H100: 8}), queue("y", deserved={H100: 8, A100: 16}))
    world.add(job("hog", 2, min_member=1, on="H100", queue="x"), job("slow", 2, on="A100", queue="y"))
    assert world.add(job("fast", on=on, queue="y")).reap().bound("fast", "hog", "slow") == (1, 1, 2)


def test_borrowing_one_model_does_not_cost_a_queue_its_share_of_another():
    world = cluster(queue("x", deserved={H100: 8}), queue("y", deserved={GPU: 8}), h=1, a=1)
    world.add(job("borrowed", on="A100", queue="x")).wait(3600).add(job("own", on="H100", queue="x"))
    assert world.add(job("new", queue="y")).evicted() == ["borrowed-0"]


def test_work_that_names_no_model_prefers_one_within_its_share():
    world = cluster(queue("x", deserved={H100: 8}), queue("y", deserved={A100: 8}))
    world.add(job("of-x", queue="x"), job("of-y", queue="y"))
    assert (models_of(world, "of-x"), models_of(world, "of-y")) == ("h", "a")


@pytest.mark.parametrize("options", [{"on": "H100"}, {}])
def test_a_gang_preempts_for_room_in_the_capability_of_a_model(options):
    world = cluster(queue("team", capability={H100: 8, A100: 0}), job("low", on="H100"))
    assert world.add(job("urgent", priority="high", **options)).reap().bound("urgent", "low") == (1, 0)


@pytest.mark.parametrize(("arguments", "evicted"), [("", 0), (f", arguments: {{model-label: {LABEL}}}", 1)])
def test_proportion_splits_each_model_only_if_it_is_told_the_label(arguments, evicted):
    world = cluster(queue("x"), queue("y"), config=configuration("reclaim", f"proportion{arguments}"))
    world.add(job("hog", 2, min_member=1, on="H100", queue="x"), job("slow", 2, on="A100", queue="y"))
    assert len(world.add(job("fast", on="H100", queue="y")).evicted()) == evicted


def test_the_model_may_be_in_another_label():
    config = configuration("", "capacity, arguments: {model-label: example.com/gpu}")
    world = cluster(queue("team", capability={A100: 0}), config=config, label="example.com/gpu")
    assert models_of(world.add(job("g", 4, min_member=1)), "g") == "hh"


def test_a_node_that_gets_its_label_late_is_charged_from_then_on():
    world = World(nodes(2, gpu=8), queue("team", capability={H100: 8}), job("first", node="node-0"))
    for name in "node-0", "node-1":
        world.patch("Node", name, {"metadata": {"labels": {LABEL: "H100"}}})
    assert world.add(job("second")).bound("second") == 0


def test_a_model_that_no_node_has_is_reported_on_the_queue():
    events = cluster(queue("team", capability={"nvidia.com/gpu@h100": 8})).events("team")
    assert events == [f"No node has nvidia.com/gpu@h100. The nodes have {A100}, {H100}."]


@pytest.mark.parametrize(("size", "models"), [(2, {"aa", "hh"}), (3, {"aaa"}), (4, {"aaah", "aahh"})])
def test_a_task_takes_one_model_whenever_one_can_hold_it(size, models):
    assert models_of(cluster(queue("team"), a=3, config="").add(job("g", size)), "g") in models


def test_members_above_the_minimum_follow_the_model_that_can_hold_them_all():
    assert models_of(cluster(queue("team"), h=3, config="").add(job("g", 3, min_member=1)), "g") == "hhh"


def test_a_rack_of_one_model_is_preferred_to_a_mixed_one():
    racks = hypernode("mixed", 1, matching("^[ha]-0$")), hypernode("pure", 1, matching("^a-[123]$"))
    world = cluster(queue("team"), *racks, h=1, a=4).add(job("g", 2, group_spec={"networkTopology": hard(1)}))
    assert models_of(world, "g") == "aa"


def test_a_reservation_keeps_to_the_models_that_its_queue_allows():
    old = [pod(f"old-{name}", node=name, gpu=8) for name in ("h-0", "h-1", "a-0", "a-1")]
    world = cluster(queue("team", capability={H100: 0}), old, config="").add(job("g", 2)).wait(OVERDUE)
    world.finish("old-h-0").finish("old-a-0").add(job("small", 2, min_member=1, queue="team", gpu=1))
    assert world.add(pod("other", gpu=8)).nodes_of("other") == ["h-0"]
    assert models_of(world.finish("old-a-1"), "g") == "aa"
