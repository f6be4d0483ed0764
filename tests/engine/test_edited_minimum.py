import pytest

from muster.sandbox.objects import gang, nodes, pod, pods, priority_class
from tests.world import World

WORKER = {"annotations": {"volcano.sh/task-spec": "worker"}, "cpu": 1}


def running_beside_a_reservation():
    """Of 6 cpu, `small` has 2, another pod has 2, and the other 2 are reserved for a gang of higher priority."""
    world = World(nodes(1, cpu=6), priority_class("high", 9), gang("small", 2, cpu=1), pod("other", cpu=2))
    return world.add(gang("large", 4, cpu=1, priority="high")).wait(301)


@pytest.mark.parametrize("raised", [{"minMember": 4}, {"minTaskMember": {"worker": 2}}])
@pytest.mark.parametrize("new_leader", [False, True])
def test_raising_a_minimum_takes_no_reserved_room(raised, new_leader):
    world = running_beside_a_reservation().patch("PodGroup", "small", {"spec": raised}).wait()
    if new_leader:
        world.restart()
    assert world.add(pods("more", 2, group="small", **WORKER)).bound("more") == 0
    assert world.finish("other").bound("large") == 4


def test_a_raised_minimum_that_has_had_nodes_is_completed_like_any_other():
    world = World(nodes(1, cpu=4), priority_class("high", 9), gang("small", 1, cpu=1))
    world.patch("PodGroup", "small", {"spec": {"minMember": 2}}).add(pod("second", group="small", cpu=1))
    world.add(gang("large", 4, cpu=1, priority="high")).wait(301).delete("second")
    assert world.add(pod("replacement", group="small", cpu=1)).bound("replacement") == 1
