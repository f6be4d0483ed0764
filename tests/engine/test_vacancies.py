"""The room of a Job's lost members is kept for their replacements, and a group that gets none says so."""

import pytest

from muster.engine.events import Leading
from muster.framework.intents import Evict
from muster.sandbox.objects import gang, node, nodes, pod, pods, priority_class, queue
from tests.world import World, configuration


def job(name, size, replaces="failed", **options):
    group, *members = gang(name, size, cpu=4, **options)
    group["metadata"]["annotations"] = {"muster/replaces-pods": replaces}
    return [group, *members]


def replacements(count=2):
    return pods("again", count, group="old", cpu=4)


def contended(replaces="failed", **options):
    """The rival is of another queue, which uses nothing and so would be served first."""
    world = World(nodes(2), queue("other"), job("old", 2, replaces), **options).wait()
    return world.add(gang("young", 1, queue="other", cpu=4))


@pytest.mark.parametrize("waited", [1, 600])
def test_a_job_that_restarts_keeps_its_nodes(waited):
    world = contended().wait(waited).finish("old-0", "Failed").wait().delete("old-0").terminate("old-1")
    assert world.wait(29).reap().wait(10).bound("young") == 0
    first, second = replacements()
    assert world.add(first).wait(10).add(second).bound("old", "young") == (2, 0)
    assert world.wait(60).phase("old") == "Running"


def test_a_job_that_restarts_goes_back_to_its_own_nodes_unless_one_is_cordoned():
    world = World(nodes(2), job("old", 2)).add(nodes(2, "larger", cpu=64))
    assert world.delete("old").add(replacements()).nodes_of("old") == ["node-0", "node-1"]
    world.patch("Node", "node-0", {"spec": {"unschedulable": True}})
    assert world.delete("old").add(replacements()).bound("old") == 2


def test_a_job_that_restarts_keeps_its_part_of_a_capability():
    world = World(nodes(4), queue("q", capability={"cpu": 8}), job("old", 2, queue="q")).wait()
    world.add(gang("young", 1, queue="q", cpu=4))
    assert world.delete("old").wait().add(replacements()).bound("old", "young") == (2, 0)


def test_one_deleted_member_keeps_its_node():
    world = contended("deleted").terminate("old-0").reap()
    assert (world.phase("old"), world.bound("young")) == ("Running", 0)
    assert world.add(replacements(1)).bound("old", "young") == (2, 0)


@pytest.mark.parametrize(
    ("replaces", "ending", "kept"),
    [
        ("deleted", {"phase": "Failed"}, False),
        ("deleted", {"phase": "Failed", "reason": "UnexpectedAdmissionError"}, True),
        ("failed", {"phase": "Failed"}, True),
        ("failed", {"phase": "Succeeded"}, False),
        ("damaged", {"phase": "Failed"}, False),
    ],
)
def test_room_is_kept_only_for_a_pod_that_will_be_made_again(replaces, ending, kept):
    assert contended(replaces).finish("old-0", **ending).bound("young") == (not kept)


def test_the_room_of_a_member_above_the_minimum_is_not_kept():
    world = World(nodes(2), job("old", 2, min_member=1)).add(pod("young", cpu=4))
    assert world.delete("old-0").bound("young") == 1


def test_the_room_is_given_up_when_no_replacement_comes():
    world = contended().delete("old-0")
    assert (world.wait(14).bound("young"), world.wait(2).bound("young")) == (0, 1)


def test_the_room_is_given_up_with_the_podgroup():
    world = contended().delete("old").delete("old", "PodGroup")
    assert (world.bound("young"), [key.name for key in world.engine.ledger.gangs]) == (1, ["young"])


def test_a_replica_that_does_not_lead_keeps_no_room():
    world = contended().delete("old-0")
    world.engine.apply(Leading(False), world.now)
    assert len(world.delete("old-1").engine.ledger.entries) == 1


def test_the_room_of_a_preempted_job_goes_to_its_preemptor():
    world = World(nodes(2), priority_class("high", 9), job("old", 2), config=configuration("preempt")).wait()
    world.add(gang("urgent", 2, priority="high", cpu=4))
    assert world.wait(20).reap().bound("urgent") == 2


def test_a_job_s_pods_say_for_whom_they_are_evicted_for_as_long_as_they_are():
    def marks():
        return [each["metadata"]["annotations"].get("muster/preempted-because") for each in world.pods("old")]

    def refuse(intent):
        if isinstance(intent, Evict):
            assert all("urgent" in each and "preempt" in each for each in marks())
            return 429, "a budget forbids it"
        return None

    world = World(nodes(2), priority_class("high", 9), job("old", 2), config=configuration("preempt")).wait()
    world.refuse = refuse
    assert world.add(gang("urgent", 2, priority="high", cpu=4)).evicted() == ["old-0", "old-1"]
    world.delete("urgent").wait(10)
    assert (marks(), world.bound("old")) == ([None, None], 2)


def test_a_group_that_has_lost_a_member_says_so_until_it_is_replaced():
    world = World(node("n", cpu=8), gang("old", 2, cpu=4)).wait().terminate("old-0")
    assert (world.phase("old"), world.reason("old")) == ("Running", "WaitingForGang")
    assert world.reap().phase("old") == "Unknown"
    assert world.message("old") == "It lacks 1 of the 2 members that it needs, and no replacement exists."
    world.restart()
    assert world.phase("old") == "Unknown"
    assert (world.add(replacements(1)).phase("old"), world.reason("old")) == ("Running", "Scheduled")


@pytest.mark.parametrize(
    ("api_version", "kind", "kept"),
    [
        ("ray.io/v1", "RayCluster", True),
        ("kubeflow.org/v1", "PyTorchJob", True),
        ("apps/v1", "StatefulSet", True),
        ("v1", "Pod", False),
    ],
)
def test_an_operator_that_is_known_to_replace_pods_needs_no_annotation(api_version, kind, kept):
    group, *members = gang("old", 2, cpu=4)
    owner = {"apiVersion": api_version, "kind": kind, "name": "owner", "uid": "1", "controller": True}
    group["metadata"]["ownerReferences"] = [owner]
    world = World(nodes(2), queue("other"), group, members).wait().add(gang("young", 1, queue="other", cpu=4))
    world.delete("old-0").wait().add(replacements(1))
    assert world.bound("old", "young") == ((2, 0) if kept else (1, 1))
