"""Where a gang with a network limit goes, and what it says when it cannot."""

import pytest

from muster.model.errors import InputError
from muster.profile import parse
from muster.sandbox.objects import gang, node, nodes, one_to_a_node, pod, pods
from tests.plugins.topology.builders import (
    CONFIG,
    PLUGIN,
    SOFT,
    close,
    fabric,
    hard,
    partitioned,
    racks,
    racks_of,
    spine,
)
from tests.world import configuration

ANNOTATED = {"volcano.sh/network-topology-mode": "hard", "volcano.sh/network-topology-highest-tier": "1"}


def by_labels(keys):
    return configuration("", "proportion", f"{PLUGIN}, arguments: {{hypernode.labels: '{keys}'}}")


@pytest.mark.parametrize(
    ("size", "limit", "expected"),
    [
        (2, hard(1), "aa"),
        (3, hard(2), "ccc"),
        (4, hard("rack"), "bbbb"),
        (5, hard(1), ""),
        (5, hard("spine"), "aaccc"),
        (6, hard(2), ""),
        (5, SOFT, "aaccc"),
        (5, SOFT | {"highestTierAllowed": 1}, "aaccc"),
        (5, {"mode": "hard"}, "aaccc"),
        (14, SOFT, ""),
    ],
)
def test_a_gang_takes_the_lowest_tier_and_there_the_tightest_domain(size, limit, expected):
    world = fabric(racks(a=2, b=4, c=3, d=4), spine("ac"), close("g", size, limit))
    assert racks_of(world, "g") == expected


def test_a_gang_that_must_span_racks_takes_few_of_them():
    assert racks_of(fabric(racks(a=1, b=1, c=4, d=2), spine("abcd"), close("g", 6, hard(2))), "g") == "ccccdd"
    assert racks_of(fabric(racks(a=1, b=1, c=4, d=2), close("g", 6, SOFT)), "g") == "ccccdd"


def test_a_soft_limit_needs_no_hypernodes():
    assert fabric(nodes(2, gpu=8), close("g", 2, SOFT | {"highestTierName": "nothing"})).bound("g") == 2


def test_a_refusal_names_the_tier_and_the_roomiest_domain():
    world = fabric(racks(a=2, b=4), close("g", 5, hard("rack")))
    assert "tier 1 (rack) or lower. It fits in none, and b has the most room." in world.message("g")
    assert "even if they were empty" in world.message("g")
    assert world.reason("g") == "Unschedulable"


def test_a_gang_waits_for_a_full_rack_when_the_roomiest_is_too_small():
    world = fabric(racks(a=2, b=3), close("first", 3, hard(1))).add(close("g", 3, hard(1)))
    assert "a has the most room, but is too small even when empty" in world.message("g")
    assert racks_of(world.finish("first"), "g") == "bbb"


@pytest.mark.parametrize(
    ("limit", "words"), [(hard("spin"), "Did you mean spine?"), (hard(0), "no HyperNode has such a tier")]
)
def test_a_tier_that_does_not_exist_asks_no_autoscaler_for_nodes(limit, words):
    world = fabric(racks(a=2), spine("ab"), close("g", 2, limit))
    assert (world.bound("g"), world.reason("g")) == (0, "Invalid")
    assert words in world.message("g")


def test_a_new_hypernode_or_node_ends_the_wait():
    world = fabric(racks(a=2, b=2), close("wide", 3, hard(2)))
    assert world.add(spine("ab")).bound("wide") == 3
    world = fabric(racks(a=2), close("g", 3, hard(1)))
    assert world.add(node("a-9", gpu=8)).bound("g") == 3


def test_a_domain_must_suit_every_rule_and_every_member():
    world = fabric(racks(a=2, b=3, c=4), close("picky", 2, hard(1), spec={"nodeSelector": {"rack": "c"}}))
    assert racks_of(world, "picky") == "cc"
    world.add(close("apart", 3, hard(1), gpu=1, **one_to_a_node()))
    assert racks_of(world, "apart") == "bbb"
    mixed = [*close("g", 2, hard(1), min_member=3), pod("launcher", group="g", cpu=1, gpu=1)]
    assert racks_of(fabric(racks(a=2, b=3), mixed), "g") == "bbb"


def test_pod_affinity_works_inside_the_domain():
    term = {"topologyKey": "rack", "labelSelector": {"matchLabels": {"app": "g"}}}
    spec = {"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}
    world = fabric(racks(a=2, b=1, c=3, d=1), spine("ab"), spine("cd"), close("g", 3, hard(2), spec=spec))
    assert racks_of(world, "g") == "ccc"


def test_a_replacement_joins_its_gang_or_waits():
    world = fabric(racks(a=3, b=4), close("g", 3, hard(1)))
    lost = world.get("Pod", "g-0")["spec"]["nodeName"]
    world.delete("g-0").add(pod("squatter", node=lost, gpu=8)).add(pod("g-new", group="g", gpu=8))
    assert racks_of(world, "g") == "aa"
    assert "Its other members are in a, which has no room" in world.message("g")
    assert racks_of(world.finish("squatter"), "g") == "aaa"


def test_a_replacement_prefers_a_rack_that_its_gang_is_in():
    world = fabric(racks(a=1, b=3, c=3), spine("abc"), pod("other", node="a-0", gpu=8), close("g", 5, hard(2)))
    world.finish("other").delete("g-0").add(pod("g-new", group="g", gpu=8))
    assert set(racks_of(world, "g")) == {"b", "c"}


def test_a_gang_that_is_already_astray_gets_no_further_member():
    running = [pod(f"g-{rack}", group="g", node=f"{rack}-0", gpu=8) for rack in "ab"]
    world = fabric(racks(a=2, b=2), close("g", 1, hard(1), min_member=3), running)
    assert (world.bound("g"), world.reason("g")) == (2, "WaitingForGang")


@pytest.mark.parametrize(("size", "tier", "expected"), [(3, 1, "ccc"), (6, 1, "bbbb"), (5, 2, "aaccc")])
def test_an_elastic_gang_starts_where_most_of_it_can_follow(size, tier, expected):
    world = fabric(racks(a=2, b=4, c=3), spine("ac"), close("g", size, hard(tier), min_member=2))
    assert racks_of(world, "g") == expected


def test_pod_annotations_limit_a_gang_whose_group_states_no_limit():
    world = fabric(racks(a=2, b=3), gang("g", 3, gpu=8, annotations=ANNOTATED))
    assert racks_of(world, "g") == "bbb"
    world = fabric(racks(a=1), nodes(2, "outside", gpu=8), pods("lone", 2, gpu=8, annotations=ANNOTATED))
    assert world.nodes_of("lone") == ["a-0"]


def test_node_labels_serve_as_tiers():
    places = {"a": ("x", "1", 2), "b": ("y", "1", 2), "c": ("y", "2", 1)}
    cluster = [
        nodes(count, name, gpu=8, labels={"net.example/block": block, "rack": rack})
        for name, (block, rack, count) in places.items()
    ]
    world = fabric(*cluster, close("tight", 3, hard("rack")), config=by_labels("net.example/block, rack"))
    assert "x/1 has the most room" in world.message("tight")
    assert racks_of(world.add(close("g", 3, hard("block"))), "g") == "bbc"
    assert "hypernode.labels" in world.add(spine("ab")).events("ab")[0]


def test_a_label_cannot_be_two_tiers():
    with pytest.raises(InputError, match="each given once"):
        parse(by_labels("rack, rack"))


@pytest.mark.parametrize(
    "work",
    [
        close("g", 2, hard(1)),
        gang("g", 2, gpu=8, annotations=ANNOTATED),
        partitioned("g", "00", hard(1), size=2),
    ],
)
def test_without_the_plugin_a_hard_constraint_holds_the_gang(work):
    world = fabric(racks(a=2), work, config="")
    assert (world.bound("g"), world.reason("g")) == (0, "Unsupported")
    assert "network-topology-aware" in world.message("g")
    world.configure(CONFIG)
    assert world.bound("g") == 2


def test_without_the_plugin_a_soft_limit_is_a_warning():
    world = fabric(racks(a=2), close("g", 2, SOFT), config="")
    assert world.bound("g") == 2
    assert "network-topology-aware" in world.events("g")[0]


def test_subgroups_with_no_limit_need_no_plugin():
    assert fabric(racks(a=2), partitioned("g", "00", None, size=2), config="").bound("g") == 2
