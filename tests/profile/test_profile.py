import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from muster.model.errors import InputError
from muster.model.limits import CONFIGURATION_BYTES, CONFIGURATION_VALUES
from muster.profile import DEFAULT, parse
from muster.sandbox.objects import gang, nodes, pod
from tests.world import World


def with_plugins(*plugins, actions="allocate"):
    return f"actions: {actions}\ntiers:\n- plugins: [{', '.join(('{name: gang}', '{name: predicates}', *plugins))}]"


def outline(profile):
    return profile.actions, [(each.name, each.switches) for each in profile.tiers.plugins], profile.warnings


@pytest.mark.parametrize(
    "text",
    ["", "# nothing\n", "---\n", "\ufeff" + DEFAULT, DEFAULT.replace("\n", "\r\n"), f"---\n{DEFAULT}---\n"],
)
def test_nothing_means_the_default_and_so_does_the_default_however_it_is_saved(text):
    assert outline(parse(text)) == outline(parse(DEFAULT))
    assert parse(text).warnings == ()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("actions: [unclosed", "not valid YAML: line 1"),
        ("- a list", "the configuration: must be a mapping"),
        ("tiers: []", "actions: must be a string"),
        ("actions: enqueue", "must include allocate"),
        ("actions: enqueue, alocate", "there is no action 'alocate'. Did you mean allocate?"),
        ("actions: allocate\nteirs: []", "there is no key 'teirs'. Did you mean tiers?"),
        (
            with_plugins("{name: proportions}"),
            r"tiers\[0\].plugins\[2\]: there is no plugin 'proportions'. Did you mean proportion?",
        ),
        (
            with_plugins("{name: drf, enableJobOrder: maybe}"),
            "plugin drf: enableJobOrder: 'maybe' is neither true nor false",
        ),
        (
            with_plugins("{name: overcommit, arguments: {overcommit-factor: lots}}"),
            "overcommit-factor: 'lots' is not a number",
        ),
        (
            with_plugins("{name: sla, arguments: {sla-waiting-time: 5}}"),
            "sla-waiting-time: '5' is not a duration",
        ),
        ("#" * (CONFIGURATION_BYTES + 1), f"limit of {CONFIGURATION_BYTES} bytes"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60)),
            f"limit of {CONFIGURATION_VALUES} values",
        ),
        ("a: &a [*a]", "inside its own anchor"),
        ("[" * 5000, "levels of nesting"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named(text, said):
    with pytest.raises(InputError, match=said):
        parse(text)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (with_plugins("{name: tdm}"), "the plugin tdm is not implemented"),
        (with_plugins(actions="allocate, shuffle"), "the action shuffle is not implemented"),
        (with_plugins("{name: drf, enabledOverused: false}"), "enabledOverused is not implemented"),
        (
            with_plugins("{name: proportion, enableHierarchy: true}"),
            "enableHierarchy is implemented only for capacity",
        ),
        (
            with_plugins("{name: overcommit, arguments: {overcommit_factor: 2}}"),
            "Did you mean overcommit-factor?",
        ),
        (with_plugins() + "\nconfigurations: []", "configurations is not implemented"),
        ("actions: allocate\ntiers: [plugins: [name: gang]]", "predicates is not configured"),
    ],
)
def test_what_has_no_effect_is_named_in_a_warning(text, said):
    (warning,) = parse(text).warnings
    assert said in warning


def test_kube_batch_s_usual_order_of_actions_works():
    world = World(
        nodes(1),
        gang("g", 2, cpu=1),
        pod("idle"),
        config=with_plugins(actions="reclaim, allocate, backfill, preempt"),
    )
    assert world.bound("g", "idle") == (2, 1)


def test_a_switch_turns_off_one_extension_point_and_an_edit_applies_to_waiting_work():
    world = World(nodes(1), gang("g", 5, cpu=1), config=with_plugins())
    assert world.bound("g") == 0
    world.configure(with_plugins().replace("name: gang", "name: gang, enableJobReady: false"))
    assert world.bound("g") == 4


def test_without_backfill_a_pod_that_requests_nothing_says_so():
    assert "backfill action" in World(nodes(1), pod("idle"), config=with_plugins()).message("idle")


PIECES = [
    "actions",
    "allocate",
    "tiers",
    "plugins",
    "name",
    "gang",
    "sla",
    "arguments",
    "sla-waiting-time",
    "2026-13-45",
    "!!int ",
    "!!set ",
]
PIECES += [
    ": ",
    "- ",
    "? ",
    "\n",
    "  ",
    "[",
    "]",
    "{",
    "}",
    ",",
    "&a ",
    "*a",
    "<<",
    "'",
    "\x00",
    "\ud800",
    "0x",
    "---\n",
]


@settings(derandomize=True, database=None, deadline=None, max_examples=600)
@given(st.integers(0, len(DEFAULT)), st.integers(0, 40), st.lists(st.sampled_from(PIECES), max_size=12))
def test_any_edit_gives_a_profile_or_a_named_error(start, length, pieces):
    with contextlib.suppress(InputError):
        assert "allocate" in parse(DEFAULT[:start] + "".join(pieces) + DEFAULT[start + length :]).actions


def test_enable_hierarchy_on_nodegroup_gets_no_warning():
    warnings = parse(with_plugins("{name: nodegroup, enableHierarchy: true}")).warnings
    assert [each for each in warnings if "enableHierarchy" in each] == []


@pytest.mark.parametrize(("value", "warnings"), [("true", 0), ("false", 1)])
def test_quotas_of_devices_cannot_be_switched_off(value, warnings):
    capacity = "{name: capacity, arguments: {capacity.DynamicResourceAllocationEnable: " + value + "}}"
    assert len(parse(with_plugins(capacity)).warnings) == warnings
