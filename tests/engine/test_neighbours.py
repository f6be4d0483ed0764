"""Other schedulers' nominated pods, and node autoscalers."""

import pytest

from muster.codec.annotations import DO_NOT_DISRUPT, SCALE_DOWN_DISABLED, SCALE_DOWN_PROTECTION
from muster.framework.intents import PatchStatus
from muster.sandbox.objects import gang, nodes, pod, priority_class
from tests.world import World, configuration

PROTECTED = {DO_NOT_DISRUPT: "true", SCALE_DOWN_DISABLED: "true"}


def nominate(world, name, node):
    return world.patch("Pod", name, {"status": {"nominatedNodeName": node}})


def nominated(namespace="default", **options):
    """Another scheduler's pod is to have the room of a victim that is leaving, and a pod of ours waits for it."""
    world = World(nodes(1), priority_class("high", 1000), pod("victim", cpu=4))
    world.add(pod("ours", cpu=4, **options), pod("agent", cpu=1, scheduler="default-scheduler", namespace=namespace))
    return nominate(world, "agent", "node-0").terminate("victim").reap()


@pytest.mark.parametrize("priority", [None, "high"])
def test_a_nominated_pod_keeps_its_room_through_a_change_of_leader_and_is_named(priority):
    world = nominated(priority=priority)
    assert "held by default-scheduler's nominated pod agent (1)" in world.message("ours")
    assert world.serve("volcano").bound("ours") == 0
    world.restart()
    assert world.bound("ours") == 0


def test_a_nominated_pod_of_another_namespace_is_not_named():
    assert "held by default-scheduler's nominated pods (1)" in nominated("kube-system").message("ours")


@pytest.mark.parametrize(
    "change",
    [
        lambda world: nominate(world, "agent", None),
        lambda world: nominate(world, "agent", "elsewhere"),
        lambda world: world.patch("Pod", "agent", {"spec": {"nodeName": "elsewhere"}}),
        lambda world: world.terminate("agent"),
        lambda world: world.delete("agent"),
    ],
)
def test_the_room_is_free_again_when_the_nomination_ends(change):
    assert change(nominated()).bound("ours") == 1


def test_a_nomination_that_was_left_on_a_pod_of_ours_takes_no_room():
    world = nominate(World(nodes(1), pod("stuck", cpu=9)), "stuck", "node-0")
    assert world.add(pod("ours", cpu=4)).bound("ours") == 1


def annotate(world, annotations):
    return world.patch("Node", "node-0", {"metadata": {"annotations": annotations}}).wait()


def annotations_of(world, node="node-0"):
    found = world.wait(10).get("Node", node)["metadata"].get("annotations", {})
    return {key: value for key, value in found.items() if key != SCALE_DOWN_PROTECTION}


def holding(before=None):
    """An eviction is freeing node-0 for the gang `urgent`."""
    world = World(nodes(1), priority_class("high", 1000), gang("victim", 1, cpu=4), config=configuration("preempt"))
    world.add(nodes(1, "small", cpu=1))
    return annotate(world, before or {}).add(gang("urgent", 1, cpu=4, priority="high")).wait()


def test_a_node_is_protected_while_an_eviction_frees_it_and_no_longer():
    world = holding()
    assert (annotations_of(world), annotations_of(world, "small-0")) == (PROTECTED, {})
    assert world.reap().bound("urgent") == 1
    assert world.wait(10).get("Node", "node-0")["metadata"]["annotations"] == {}


def test_reserved_nodes_are_protected_and_a_new_leader_does_not_write_to_them():
    world = World(nodes(2), gang("runs", 1, cpu=4)).add(gang("large", 2, cpu=4)).wait(3600)
    assert annotations_of(world) == annotations_of(world, "node-1") == PROTECTED
    world.intents.clear()
    world.restart()
    assert not [each for each in world.wait(60).intents if isinstance(each, PatchStatus) and each.target.kind == "Node"]


def test_a_new_leader_undoes_a_protection_whose_hold_has_gone():
    world = holding()
    world.objects = {uid: body for uid, body in world.objects.items() if "urgent" not in body["metadata"]["name"]}
    world.restart()
    assert annotations_of(world) == {}


@pytest.mark.parametrize("theirs", [{DO_NOT_DISRUPT: "true"}, {SCALE_DOWN_DISABLED: "false"}, PROTECTED])
def test_an_annotation_that_somebody_else_set_is_left_as_it_is(theirs):
    world = holding(theirs)
    assert annotations_of(world) == PROTECTED | theirs
    assert annotations_of(world.reap()) == theirs


def test_an_annotation_that_somebody_changed_during_the_hold_has_become_theirs():
    world = annotate(annotate(holding(), {DO_NOT_DISRUPT: "false"}), {DO_NOT_DISRUPT: "true"})
    assert annotations_of(world.reap()) == {DO_NOT_DISRUPT: "true"}


def test_an_annotation_that_was_removed_during_the_hold_is_set_again():
    assert annotations_of(annotate(holding(PROTECTED), dict.fromkeys(PROTECTED))) == PROTECTED


def test_another_installations_protection_is_left_alone():
    assert annotations_of(holding().serve("other")) == PROTECTED
