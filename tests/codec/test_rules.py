"""Selectors and rules, as they are read from JSON."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from muster.codec.rules import decode_rules
from muster.codec.selectors import decode_selector
from muster.model.errors import InputError
from muster.model.limits import POD_TERMS
from muster.model.selectors import Operator, Requirement
from muster.sandbox.objects import pod
from tests.plugins.builders import apart, spread, term

WORDS = st.sampled_from(["matchLabels", "matchExpressions", "key", "operator", "values", "In", "Exists", "Gt", "a"])
JUNK = st.recursive(
    st.none() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner),
    max_leaves=8,
)
EXPRESSIONS = st.lists(st.fixed_dictionaries({"key": JUNK, "operator": JUNK, "values": JUNK}), max_size=2)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(JUNK | st.fixed_dictionaries({"matchExpressions": EXPRESSIONS}))
def test_any_json_is_a_usable_selector_or_is_refused_by_its_field(value):
    try:
        selector = decode_selector("spec.selector", value)
    except InputError as error:
        assert str(error).startswith("spec.selector")
    else:
        assert selector in {decode_selector("", value)}
        assert isinstance(selector.matches({"a": "a"}), bool)


def test_an_absent_selector_selects_nothing_and_an_empty_one_everything():
    assert not decode_selector("", None).matches({})
    assert decode_selector("", {}).matches({})


@pytest.mark.parametrize(
    ("value", "greater"),
    [
        ("12", True),
        ("012", True),
        ("4", False),
        ("1_0", False),
        ("1e3", False),
        ("9" * 19, False),
        (None, False),
    ],
)
def test_gt_reads_numbers_as_go_does(value, greater):
    assert Requirement("age", Operator.GREATER, frozenset({"4"})).accepts(value) is greater


def test_identical_workers_share_one_value():
    for spec in {}, apart(term(app="g")):
        assert decode_rules(pod("a", spec=spec)) is decode_rules(pod("b", spec=spec))


def test_a_pod_past_the_limit_is_refused_unless_it_is_on_a_node():
    spec = apart(*(term(app=str(index)) for index in range(POD_TERMS + 1)))
    with pytest.raises(InputError, match=f"has {POD_TERMS + 1} .* the limit is {POD_TERMS}"):
        decode_rules(pod("waiting", spec=spec))
    assert len(decode_rules(pod("running", node="n", spec=spec)).anti_affinity) == POD_TERMS + 1


def test_a_running_pod_keeps_a_selector_past_the_limit():
    labels = {f"key-{index}": "x" for index in range(POD_TERMS + 1)}
    (kept,) = decode_rules(pod("running", node="n", spec=apart(term(**labels)))).anti_affinity
    assert kept.selector.matches(labels)


def test_match_label_keys_narrow_a_spread_to_the_pods_own_values():
    spec = spread(term("zone", app="web"), matchLabelKeys=["revision", "absent"])
    (constraint,) = decode_rules(pod("web", labels={"revision": "2"}, spec=spec)).spread
    assert constraint.selector.matches({"app": "web", "revision": "2"})
    assert not constraint.selector.matches({"app": "web", "revision": "1"})
