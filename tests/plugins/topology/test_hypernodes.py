"""What HyperNodes select, and that a bad one hurts only itself."""

import pytest

from muster.framework.intents import PatchStatus
from muster.sandbox.objects import node
from tests.plugins.topology.builders import (
    close,
    fabric,
    hard,
    hypernode,
    labelled,
    matching,
    named,
    racks,
    spine,
)


def counts(world, *names):
    return [world.wait().get("HyperNode", name)["status"]["nodeCount"] for name in names]


def test_members_are_selected_by_name_pattern_and_label_at_any_depth():
    world = fabric(
        [node(name, labels={"rack": name[0]}) for name in ("a-0", "a-1", "b-0", "b-1", "c-0")],
        hypernode("leaf-a", 1, labelled(rack="a"), labels={"side": "east"}),
        hypernode("leaf-b", 1, matching(r"\Ab-[0-9]\z")),
        hypernode("leaf-c", 1, named("c-0", "Node"), named("gone", "Node")),
        hypernode("east", 2, labelled("HyperNode", side="east")),
        hypernode("west", 2, matching("(?i)LEAF-[bc]$|st$", "HyperNode")),
        hypernode("core", 3, named("east"), named("west")),
    )
    assert counts(world, "leaf-a", "leaf-b", "leaf-c", "east", "west", "core") == [2, 2, 1, 2, 3, 5]


@pytest.mark.parametrize("pattern", ["", ".", "^.*$"])
def test_a_pattern_needs_no_literal_part(pattern):
    assert counts(fabric(node("n"), hypernode("all", 1, matching(pattern))), "all") == [1]


def test_the_node_count_is_written_only_when_it_differs():
    world = fabric(racks(a=2, b=1), spine("ab")).wait()
    world.intents.clear()
    world.restart()
    world.wait().delete("a-0", "Node")
    assert counts(world, "a", "b", "ab") == [1, 1, 2]
    written = [each.target for each in world.wait(600).intents if isinstance(each, PatchStatus)]
    assert sorted(each.name for each in written if each.kind == "HyperNode") == ["a", "ab"]


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ([hypernode("0", 2, named("0"))], "cycle"),
        ([hypernode("0", 2, named("1")), hypernode("1", 2, named("0"), named("c"))], "cycle"),
        ([hypernode("0", 3, named("a"), named("c"))], "HyperNode a is already in HyperNode ab"),
        ([hypernode("0", 1, matching("-0$"))], "node a-0 is already in HyperNode a"),
        ([hypernode("0", 1, named("ab"))], "tier 2, which is not below its own tier 1"),
        (
            [hypernode("0", 1, matching("(a"))],
            "spec.members[0].selector.regexMatch.pattern is invalid: 'missing )",
        ),
        ([hypernode("0", 1, matching(r"(a)\1"))], "pattern is invalid"),
        ([hypernode("0", 1, matching(r"\pL{1000}"))], "too large"),
        ([hypernode("0", 1, matching("a" * 5000))], "limit of 4096"),
        ([hypernode("0", 1, {"type": "Node", "selector": {"exactMatch": {}}})], "exactly one of"),
    ],
)
def test_a_bad_hypernode_is_told_so_and_hurts_only_itself(bad, words, capfd):
    world = fabric(racks(a=2, b=2, c=1), spine("ab")).add(bad)
    world.add(close("five", 5, hard(9)), close("four", 4, hard(9)))
    assert world.bound("five", "four") == (0, 4)
    [said] = world.events("0")
    assert words in said
    assert counts(world, "0", "a", "ab") == [0, 2, 4]
    assert not world.events("a") + world.events("ab")
    assert not capfd.readouterr().err


def test_an_edit_that_takes_in_other_racks_costs_only_the_rack_edited():
    world = fabric(racks(a=2, b=2, c=2)).wait()
    world.patch("HyperNode", "a", {"spec": {"members": [matching(".")]}})
    assert counts(world, "a", "b", "c") == [0, 2, 2]
    world.add(node("b-9")).wait().restart()
    assert counts(world, "a", "b", "c") == [0, 3, 2]


def test_a_spine_goes_on_without_a_broken_rack_until_it_is_mended():
    world = fabric(racks(a=2, b=2), spine("ab"))
    world.patch("HyperNode", "b", {"spec": {"members": [matching("[")]}}).add(close("g", 3, hard(2)))
    assert (world.bound("g"), counts(world, "ab")) == (0, [2])
    assert "Its member HyperNode b is ignored" in world.events("ab")[0]
    assert world.patch("HyperNode", "b", {"spec": {"members": [matching("^b")]}}).bound("g") == 3


def test_a_pattern_that_would_backtrack_for_ever_is_harmless():
    world = fabric(node("a" * 60 + "-"), hypernode("h", 1, matching("^(a+)+$")))
    assert counts(world, "h") == [0]
