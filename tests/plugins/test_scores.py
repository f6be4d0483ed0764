"""Where a pod would rather go."""

import pytest

from muster.sandbox.objects import gang, node, nodes, pod, pods
from tests.plugins.builders import PREFERRED, node_term, only, rather, spread, term, zones
from tests.world import World

HALF_FULL = [*nodes(3), pod("old", node="node-1", cpu=2, memory="32Gi")]


@pytest.mark.parametrize(
    ("config", "packs"),
    [
        (only("nodeorder"), False),
        (only("nodeorder", {"leastrequested.weight": 0, "mostrequested.weight": 1}), True),
        (only("binpack"), True),
        (only("binpack", {"binpack.weight": 0}), False),
    ],
)
def test_the_configuration_decides_between_spreading_and_packing(config, packs):
    world = World(HALF_FULL, pod("p", cpu=1, memory="16Gi"), config=config)
    assert (world.nodes_of("p") == ["node-1"]) is packs


def test_binpack_weighs_the_resources_that_it_is_given():
    cluster = [*nodes(2, gpu=8), pod("a", node="node-0", cpu=2), pod("b", node="node-1", gpu=2)]
    arguments = {"binpack.resources": "nvidia.com/gpu", "binpack.resources.nvidia.com/gpu": 4}
    for config, chosen in (only("binpack"), "node-0"), (only("binpack", arguments), "node-1"):
        assert World(cluster, pod("p", cpu=1, gpu=1), config=config).nodes_of("p") == [chosen]


@pytest.mark.parametrize("gpus", [{}, {"gpu": 2}])
def test_balance_favours_the_node_that_ends_evenly_used(gpus):
    cluster = [node("lopsided", gpu=4), node("even", memory="8Gi", gpu=4)]
    config = only("nodeorder", {"leastrequested.weight": 0})
    assert World(cluster, pod("p", cpu=2, memory="4Gi", **gpus), config=config).nodes_of("p") == ["even"]


def test_pods_without_requests_do_not_pile_up_on_one_node():
    assert len(set(World(nodes(3), pods("p", 3)).nodes_of("p"))) == 3


def test_the_heaviest_preferred_node_term_wins():
    terms = [{"weight": weight, "preference": node_term("zone", "In", zone)} for weight, zone in ((10, "b"), (60, "c"))]
    world = World(zones(a=1, b=1, c=1), pod("p", cpu=1, spec={"affinity": {"nodeAffinity": {PREFERRED: terms}}}))
    assert world.nodes_of("p") == ["c-0"]


def test_a_soft_taint_makes_a_node_the_last_resort():
    shy = node("a-shy", cpu=64, spec={"taints": [{"key": "spot", "effect": "PreferNoSchedule"}]})
    assert World(shy, node("plain", cpu=2), pods("p", 3, cpu=1)).nodes_of("p") == ["a-shy", "plain", "plain"]


def test_a_node_that_has_the_image_is_favoured():
    warm = node("warm")
    warm["status"]["images"] = [{"names": ["busybox:latest"], "sizeBytes": 2**30}]
    assert World(nodes(2), warm, pod("p", cpu=1)).nodes_of("p") == ["warm"]


def test_preferred_affinity_draws_whichever_pod_comes_second():
    wish = rather("podAffinity", term(app="cache"))
    assert World(nodes(3), pod("cache", node="node-2"), pod("p", cpu=1, spec=wish)).nodes_of("p") == ["node-2"]
    assert World(nodes(3), pod("p", node="node-2", spec=wish), pod("cache", cpu=1)).nodes_of("cache") == ["node-2"]


@pytest.mark.parametrize(
    "wish",
    [rather("podAntiAffinity", term("zone", app="g")), spread(term("zone", app="g"), "ScheduleAnyway")],
)
def test_soft_rules_spread_a_gang_as_far_as_there_is_room(wish):
    world = World(zones(cpu=64, a=3), zones(cpu=2, b=1), gang("g", 6, cpu=1, spec=wish))
    assert (world.bound("g"), world.nodes_of("g").count("b-0")) == (6, 2)
