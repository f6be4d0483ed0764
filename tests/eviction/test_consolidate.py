"""Pods are moved so that a waiting gang can start, and none is left without a node."""

import pytest

from muster.sandbox.objects import gang, manifest, nodes, pod, queue
from tests.eviction.test_eviction import CLASSES
from tests.explain.builders import owned
from tests.world import World, configuration

OWNER = manifest("apps/v1", "ReplicaSet", "web", {"namespace": "default"})


class Replicas(World):
    def replica(self, name, gpu, **options):
        body = owned(pod(name, gpu=gpu, **options), "apps/v1", "ReplicaSet", "web")
        body["metadata"]["ownerReferences"][0]["uid"] = self.get("ReplicaSet", "web")["metadata"]["uid"]
        return self.add(body)


def fragmented(gpus=(4, 4), actions="consolidate", **options):
    """Each node has one replica. The first has run for longest."""
    world = Replicas(CLASSES, OWNER, nodes(len(gpus), gpu=8), config=configuration(actions))
    for index, gpu in enumerate(gpus):
        world.replica(f"web-{index}", gpu, node=f"node-{index}", **options).wait(60)
    return world


def test_the_younger_pod_is_moved_and_its_new_room_is_kept_from_other_work():
    world = fragmented().add(gang("large", 1, gpu=8))
    assert (world.evicted(), world.add(pod("other", gpu=4)).bound("other")) == (["web-1"], 0)
    assert world.replica("web-2", 4).nodes_of("web-2") == ["node-0"]
    assert world.reap().bound("large", "other") == (1, 0)


def test_room_for_a_replacement_that_never_comes_is_given_up():
    world = fragmented().add(gang("large", 1, gpu=8)).reap().add(pod("other", gpu=4))
    assert (world.bound("other"), world.wait(91).bound("other")) == (0, 1)


@pytest.mark.parametrize(
    "options",
    [
        {"gpus": (5, 5, 5)},
        {"annotations": {"volcano.sh/preemptable": "false"}},
        {"priority": "high"},
        {"spec": {"terminationGracePeriodSeconds": 3600}},
        {"actions": ""},
    ],
)
def test_nothing_is_moved_that_may_not_go_or_has_nowhere_to(options):
    assert fragmented(**options).add(gang("large", 1, gpu=8)).wait(600).evicted() == []


def test_a_pod_that_nobody_would_make_again_stays():
    bare = [pod(f"bare-{index}", gpu=4, node=f"node-{index}") for index in range(2)]
    assert World(nodes(2, gpu=8), bare, gang("large", 1, gpu=8), config=configuration("consolidate")).evicted() == []


def test_a_pod_that_its_rules_keep_on_its_node_is_passed_over_for_a_dearer_one():
    world = fragmented(gpus=(4,)).add(nodes(2, gpu=8)[1])
    world.replica("pinned", 4, spec={"nodeSelector": {"kubernetes.io/hostname": "node-1"}})
    assert world.add(gang("large", 1, gpu=8)).evicted() == ["web-0"]


def test_moving_is_no_way_round_a_capability():
    world = fragmented().patch("Queue", "default", {"spec": {"capability": {"nvidia.com/gpu": 12}}})
    assert world.add(queue("other"), gang("large", 1, gpu=8)).evicted() == []


def test_room_that_frees_up_later_lets_a_pod_move():
    world = fragmented().add(pod("filler", gpu=4, node="node-0", scheduler="other"), gang("large", 1, gpu=8)).wait()
    assert (world.evicted(), world.delete("filler").evicted()) == ([], ["web-1"])
