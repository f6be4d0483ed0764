"""Volcano's vGPU: which cards a pod gets, and what the device plugin is told."""

import pytest

from muster.framework.intents import Bind
from muster.sandbox.objects import gang, node, pod
from tests.eviction.test_eviction import CLASSES
from tests.world import World, configuration

ASSIGNED = "volcano.sh/vgpu-ids-new"


def config(actions="", arguments=""):
    return configuration(
        actions, "proportion", f"name: deviceshare, arguments: {{deviceshare.VGPUEnable: true, {arguments}}}"
    )


def machine(name, *cards):
    """Each card is a uuid, and may go on with its type and its health."""
    described = [(*each.split(","), "T4", "true") for each in cards]
    listed = "".join(f"{each[0]},10,16000,NVIDIA-{each[1]},{'false' not in each},hami-core:" for each in described)
    body = node(name, **vgpu(16000 * len(cards), 10 * len(cards), 100 * len(cards)))
    body["metadata"]["annotations"] = {"volcano.sh/node-vgpu-register": listed}
    return body


def vgpu(memory, number=1, cores=0):
    return {"volcano.sh/vgpu-number": number, "volcano.sh/vgpu-memory": memory, "volcano.sh/vgpu-cores": cores}


def cards(world, name):
    return [each["metadata"]["annotations"].get(ASSIGNED) for each in world.pods(name)]


def test_memory_is_counted_card_by_card_by_any_leader():
    world = World(machine("n", "a", "b"), pod("first", **vgpu(10000, cores=30)), config=config())
    world.add(pod("second", **vgpu(9000))).restart()
    assert world.add(pod("third", **vgpu(10000))).bound("third") == 0
    assert (cards(world, "first"), "no card with room" in world.message("third")) == (["a,NVIDIA,10000,30:"], True)
    assert cards(world.finish("first"), "third") == ["a,NVIDIA,10000,0:"]


def test_a_gang_that_does_not_fit_the_cards_is_given_none():
    world = World(machine("n", "a", "b"), gang("g", 3, **vgpu(10000)), config=config())
    assert (world.bound("g"), cards(world, "g")) == (0, [None] * 3)


def test_unhealthy_and_unwanted_cards_are_left_out():
    wants = {"nvidia.com/nouse-gputype": "t4"}
    world = World(
        machine("n", "a,T4", "b,A100,false", "c,A100"), pod("p", annotations=wants, **vgpu(1)), config=config()
    )
    assert cards(world, "p") == ["c,NVIDIA,1,0:"]


def test_a_container_without_a_card_gets_an_empty_list():
    body = pod("p", **vgpu(4000, number=2))
    body["spec"]["containers"].insert(0, {"name": "sidecar"})
    assert cards(World(machine("n", "a", "b"), body, config=config()), "p") == [";a,NVIDIA,4000,0:b,NVIDIA,4000,0:"]


@pytest.mark.parametrize(("policy", "used"), [("binpack", 1), ("spread", 2)])
def test_volcanos_policies_choose_the_card(policy, used):
    world = World(
        machine("n", "a", "b"), gang("g", 2, **vgpu(1000)), config=config("", f"deviceshare.SchedulePolicy: {policy}")
    )
    assert len(set(cards(world, "g"))) == used


def test_a_node_is_sent_its_next_pod_once_the_last_is_served_or_after_a_minute():
    world = World(machine("n", "a"), config=config())
    world._running = lambda: {"phase": "Pending"}
    assert world.add(gang("g", 3, **vgpu(1000))).bound("g") == 1
    served = {"metadata": {"annotations": {"volcano.sh/bind-phase": "success"}}}
    first = next(each.pod.name for each in world.intents if isinstance(each, Bind))
    assert (world.patch("Pod", first, served).bound("g"), world.wait(61).bound("g")) == (2, 3)


def test_preemption_frees_the_one_card_that_is_needed():
    world = World(CLASSES, machine("n", "a", "b"), pod("old", **vgpu(9000)), config=config("preempt")).wait(600)
    world.add(pod("young", **vgpu(9000))).add(pod("urgent", priority="high", **vgpu(9000)))
    assert (world.evicted(), world.reap().bound("urgent")) == (["young"], 1)


def test_without_the_plugin_a_pod_says_what_is_missing():
    assert "deviceshare is not configured" in World(machine("n", "a"), pod("p", **vgpu(1))).message("p")
