"""Editing its own objects gets a tenant nothing that its queue does not allow."""

import pytest

from muster.codec.fields import format_time
from muster.sandbox.objects import gang, nodes, pod, pod_group, pods, priority_class, queue
from tests.eviction.test_eviction import PREEMPT, RECLAIM, shares
from tests.world import START, World

QUEUE, GROUP = "scheduling.volcano.sh/queue-name", "scheduling.k8s.io/group-name"
OVERDUE = 301
with_either_leader = pytest.mark.parametrize("new_leader", [False, True])


def annotated(annotations):
    return {"metadata": {"annotations": annotations}}


def group_with(annotations, name, *args, **spec):
    body = pod_group(name, *args, **spec)
    return body | {"metadata": body["metadata"] | {"annotations": annotations}}


def used(world, name):
    return world.engine.ledger.accounts[name].used["cpu"] // 1000


def reserving(*more, **options):
    """Two nodes of 4 cpu. One is in use for an hour, and both are reserved for `big`."""
    world = World(nodes(2), pod("old", cpu=4, spec={"activeDeadlineSeconds": 3600}), *more, **options)
    return world.add(gang("big", 2, cpu=4)).wait(OVERDUE).wait()


@with_either_leader
@pytest.mark.parametrize(
    ("kind", "name", "edit"),
    [
        ("PodGroup", "one", {"spec": {"queue": "other"}}),
        ("Pod", "one-0", annotated({GROUP: "elsewhere"})),
        ("Pod", "one-0", annotated({GROUP: None, QUEUE: "other"})),
        ("Pod", "solo", annotated({QUEUE: "other"})),
        ("Pod", "solo", annotated({GROUP: "elsewhere"})),
    ],
)
def test_a_placed_pod_stays_charged_to_its_queue(kind, name, edit, new_leader):
    world = World(nodes(2), queue("mine", capability={"cpu": 2}), queue("other"))
    world.add(gang("elsewhere", 1, queue="other", cpu=1), gang("one", 1, queue="mine", cpu=1))
    world.add(pod("solo", cpu=1, annotations={QUEUE: "mine"})).patch(kind, name, edit)
    if new_leader:
        world.restart()
    assert world.add(gang("more", 1, queue="mine", cpu=1)).bound("more") == 0
    assert (used(world, "mine"), used(world, "other")) == (2, 1)


def test_an_edit_of_the_record_itself_or_a_new_podgroup_changes_nothing():
    world = World(nodes(1), queue("mine"), queue("other"), gang("one", 1, queue="mine", cpu=1))
    world.patch("Pod", "one-0", annotated({"muster/placed-in-queue": "other"}))
    world.delete("one", "PodGroup").add(pod_group("one", queue="other"))
    assert (used(world, "mine"), "stays in queue mine" in world.events("one")[-1]) == (1, True)
    assert used(world.delete("one-0").add(pod("one-1", group="one", cpu=1)), "other") == 1


@with_either_leader
def test_a_pod_that_names_its_own_node_cannot_use_up_a_private_queue(new_leader):
    world = World(nodes(1), queue("private", {"muster/allowed-namespaces": "theirs"}))
    world.add(pod("p", node="node-0", cpu=1, annotations={QUEUE: "private"}))
    if new_leader:
        world.restart()
    assert (used(world, "private"), used(world, "default")) == (0, 1)


@with_either_leader
@pytest.mark.parametrize(
    "record",
    [
        '{"kind": "eviction"}',
        '{"kind": "eviction", "nodes": ["node-0", "node-1"]}',
        '{"kind": "reservation", "nodes": ["node-0", "node-1"]}',
    ],
)
def test_a_forged_hold_takes_no_reserved_room(record, new_leader):
    world = reserving(config=PREEMPT).add(pod("x-0", group="x", cpu=4))
    forged = group_with({"muster/hold": record}, "x")
    if new_leader:
        world._create(forged)
        world.restart()
    else:
        world.add(forged)
    assert world.wait().bound("x") == 0
    assert world.finish("old").bound("big") == 2


def test_a_forged_admission_keeps_nobody_out():
    forged = group_with({"muster/admitted": format_time(START + 10**8)}, "x", minResources={"cpu": 400})
    world = World(nodes(1)).patch("Queue", "default", {"spec": {"capability": {"cpu": 4}}})
    assert world.add(forged | {"status": {"phase": "Inqueue"}}).phase("x") == "Pending"


def test_a_forged_turn_does_not_protect_from_reclaim():
    world = World(nodes(2), *shares(a=4, b=4), config=RECLAIM)
    world.add(gang("g", 2, queue="a", cpu=4, annotations={"muster/has-turn": "true"}))
    world.delete("g", "PodGroup").add(pod_group("g", 2, queue="a"))
    assert world.add(gang("mine", 1, queue="b", cpu=4)).evicted() == ["g-0", "g-1"]


def test_a_system_class_counts_only_on_pods():
    world = World(nodes(1), priority_class("system-cluster-critical", 2 * 10**9), pod("p", cpu=4), config=PREEMPT)
    world.add(gang("bold", 1, cpu=4, group_spec={"priorityClassName": "system-cluster-critical"}))
    assert (world.evicted(), any("unless the pods name it" in each for each in world.events("bold"))) == ([], True)


@with_either_leader
@pytest.mark.parametrize("edit", [{"muster/running-estimate": None}, {"volcano.sh/preemptable": "false"}])
def test_a_borrower_is_held_to_the_length_that_it_stated(edit, new_leader):
    world = reserving().add(group_with({"muster/running-estimate": "10m"}, "x"), pod("x-0", group="x", cpu=4))
    assert world.bound("x") == 1
    world.patch("PodGroup", "x", annotated(edit)).wait()
    if new_leader:
        world.restart()
    else:
        world.patch("Pod", "x-0", annotated({"muster/borrows-reserved-room": None, "muster/lent-for": None}))
    assert world.wait(3000).finish("old").evicted() == ["x-0"]


@pytest.mark.parametrize("lost", [["x-1"], ["x-0", "x-1"]])
def test_a_replacement_that_is_larger_than_the_lost_member_takes_no_reserved_room(lost):
    world = World(nodes(2), pod("old", cpu=3), group_with({"muster/replaces-pods": "deleted"}, "x", 2))
    world.add(pods("x", 2, group="x", cpu="100m")).add(gang("big", 2, cpu=3)).wait(OVERDUE)
    for name in lost:
        world.delete(name)
    world.add([pod(f"{name}-again", group="x", cpu="1500m") for name in lost]).wait(20)
    assert (world.bound("x"), world.finish("old").bound("big")) == (2 - len(lost), 2)
