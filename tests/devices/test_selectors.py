"""Selectors mean what they mean in Kubernetes, and a bad one costs little."""

import pytest

from muster.codec.devices import RESOURCE_SLICE
from muster.devices.selectors import Selector
from muster.model.errors import InputError
from muster.sandbox.devices import device, resource_slice

OWN, MEMORY = "device.attributes['gpu.example.com']", "device.capacity['gpu.example.com'].memory"
ATTRIBUTES = {
    "model": "NVIDIA L40S",
    "index": 3,
    "version": {"version": "10.1.0-rc.1+build"},
    "site.example.com/rack": 7,
}


def slices(count=1):
    cards = (device("card", ATTRIBUTES | {"uuid": f"GPU-{n}"}, {"memory": "40960Mi"}) for n in range(count))
    return [RESOURCE_SLICE.decode(resource_slice(f"n{n}", [card])) for n, card in enumerate(cards)]


@pytest.mark.parametrize(
    "expression",
    [
        f"{MEMORY} == quantity('40Gi') && {MEMORY}.isGreaterThan(quantity('40G')) && {MEMORY}.isInteger()",
        f"{MEMORY}.sub(quantity('41Gi')).sign() == -1 && {MEMORY}.add(1).asInteger() == 42949672961",
        "isQuantity('1.5Gi') && !isQuantity('1.5GiB') && quantity('500m').asApproximateFloat() == 0.5",
        f"{OWN}.version.isLessThan(semver('10.1.0')) && {OWN}.version.compareTo(semver('10.1.0-rc.01a')) < 0",
        f"{OWN}.version == semver('10.1.0-rc.1') && {OWN}.version.major() == 10 && semver('v1.02', true).minor() == 2",
        f"cel.bind(a, {OWN}, a.model.lowerAscii().matches('^nvidia l[0-9]+s$') && a.model.find('[0-9]+') == '40')",
        f"['T4', 'L40S'].exists(each, {OWN}.model.contains(each)) && sets.contains([1, 3], [{OWN}.index])",
        "!has(device.attributes['other.example.com'].link) && size(device.capacity['other.example.com']) == 0",
        "device.attributes['site.example.com'].?rack.orValue(0) in [6, 7] && !device.allowMultipleAllocations",
        "\"device.attributes['x']\".size() == 22 && [1, 2].isSorted() && [1, 2].max() == 2",
    ],
)
def test_a_true_selector_matches_and_its_negation_does_not(expression):
    verdicts = [Selector(text).evaluate(slices()) for text in (expression, f"!({expression})")]
    assert [(each.matches.tolist(), each.errors) for each in verdicts] == [([True], {}), ([False], {})]


def test_an_unknown_name_is_an_error_and_not_a_mismatch():
    assert "nonesuch" in Selector(f"{OWN}.nonesuch == 1").evaluate(slices()).errors[0]


@pytest.mark.parametrize(
    ("expression", "evaluations"),
    [(f"{OWN}.index == 3", 1), (f"{OWN}.uuid == 'GPU-1'", 50), (f"{OWN}.exists(key, {OWN}[key] == 'GPU-1')", 50)],
)
def test_devices_that_differ_only_in_what_is_not_read_are_evaluated_once(expression, evaluations, monkeypatch):
    judged, judge = [], Selector._judge
    monkeypatch.setattr(Selector, "_judge", lambda self, each: judged.append(each) or judge(self, each))
    assert Selector(expression).evaluate(slices(50)).matches.sum() == 51 - evaluations
    assert len(judged) == evaluations


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        (f"url({OWN}.model) == ''", "undeclared reference to 'url'"),
        (f"{OWN}.all(a, {OWN}.all(b, {OWN}.all(c, true)))", "too costly"),
        (f"{list(range(200))}.all(a, {list(range(200))}.all(b, true))", "budget exceeded"),
        ("size(lists.range(1000000000)) > 0", "too large"),
        ("'aaaa'" + ".replace('a', 'aaaaaaaaaaaaaaaa')" * 9 + " == ''", "too large"),
    ],
)
def test_a_selector_that_cannot_be_used_says_why(expression, words):
    with pytest.raises(InputError, match=words):
        Selector(expression).evaluate(slices(500))
