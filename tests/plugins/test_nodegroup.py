"""The nodegroup plugin."""

import pytest

from muster.sandbox.objects import gang, node, queue
from tests.plugins.builders import PREFERRED, REQUIRED, only
from tests.world import World

NODES = [
    node("bare", cpu=2),
    *(node(name, cpu=2, labels={"volcano.sh/nodegroup-name": name}) for name in "abc"),
]
LIMITS = "volcano.sh/nodegroup-resource-limits"


def groups(required=(), preferred=(), banned=(), shunned=()):
    return {
        "nodeGroupAffinity": {REQUIRED: list(required), PREFERRED: list(preferred)},
        "nodeGroupAntiAffinity": {REQUIRED: list(banned), PREFERRED: list(shunned)},
    }


def filler(name="g", size=4):
    return gang(name, size, min_member=1, queue="q", cpu=2)


def test_a_queue_fills_its_groups_in_the_order_that_it_likes_them():
    world = World(NODES, queue("q", affinity=groups("abc", preferred="c", shunned="a")), config=only("nodegroup"))
    assert [world.add(filler(name, 1)).nodes_of(name) for name in "wxyz"] == [["c"], ["b"], ["a"], []]


def test_required_anti_affinity_beats_everything():
    affinity = groups("ab", banned="b", shunned="b")
    assert World(NODES, queue("q", affinity=affinity), filler(), config=only("nodegroup")).nodes_of("g") == ["a"]


@pytest.mark.parametrize(("strict", "taken"), [(True, []), (False, ["bare"])])
def test_a_queue_without_affinity_gets_at_most_the_nodes_without_a_group(strict, taken):
    world = World(NODES, queue("q"), filler(), config=only("nodegroup", {"strict": strict}))
    assert world.nodes_of("g") == taken


def test_giving_a_queue_a_group_ends_its_wait():
    world = World(NODES, queue("q"), filler(), config=only("nodegroup"))
    assert "3 node(s) were in no node group of queue q" in world.message("g")
    assert world.patch("Queue", "q", {"spec": {"affinity": groups("b")}}).nodes_of("g") == ["b"]


@pytest.mark.parametrize(("nested", "taken"), [(True, ["b"]), (False, [])])
def test_affinity_is_inherited_with_enable_hierarchy(nested, taken):
    queues = [queue("team", affinity=groups("b")), queue("q", parent="team")]
    assert World(NODES, queues, filler(), config=only("nodegroup", enableHierarchy=nested)).nodes_of("g") == taken


def test_a_limit_caps_a_queue_in_one_group_and_blames_the_queue():
    limited = queue("q", {LIMITS: '{"a": {"cpu": 1}}'}, affinity=groups("a"))
    world = World(NODES, limited, gang("first", 1, queue="q", cpu=1), config=only("nodegroup"))
    world.add(gang("second", 1, queue="q", cpu=1))
    assert world.reason("second") == "WaitingForQueue"
    assert "limit of 1 cpu in node group a" in world.message("second")
    assert world.finish("first").nodes_of("second") == ["a"]


def test_a_gang_overflows_from_a_limited_group_into_another():
    limited = queue("q", {LIMITS: '{"a": {"cpu": 1}}'}, affinity=groups("ab", preferred="a"))
    world = World(NODES, limited, gang("g", 3, queue="q", cpu=1), config=only("nodegroup"))
    assert world.nodes_of("g") == ["a", "b", "b"]
