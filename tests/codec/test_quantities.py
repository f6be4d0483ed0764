import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from muster.codec.quantities import parse_quantity
from muster.model.durations import parse_duration
from muster.model.errors import InputError
from muster.model.resources import SATURATED, format_quantity

fuzz = settings(derandomize=True, database=None, deadline=None, max_examples=500)


@pytest.mark.parametrize(
    ("resource", "text", "amount"),
    [
        ("cpu", "500m", 500), ("cpu", 2, 2000), ("cpu", 0.1, 100), ("cpu", ".5", 500), ("cpu", "1n", 1),
        ("cpu", "+1k", 10**6), ("memory", "0.1Gi", 107374183), ("memory", "107374182400m", 107374183),
        ("memory", "1E", 10**18), ("memory", "1E3", 1000), ("memory", "1e30", SATURATED),
        ("memory", "8Ei", SATURATED), ("cpu", "1e999999999", SATURATED), ("cpu", "1e-999999999", 1),
    ],
)  # fmt: skip
def test_a_quantity_is_exact_rounds_up_and_saturates(resource, text, amount):
    assert parse_quantity(resource, text) == amount


@pytest.mark.parametrize("text", ["", "1GB", "1 Gi", "1gi", "-1", "1,5", "٣", None, True, "9" * 5000])
def test_what_is_no_quantity_is_refused(text):
    with pytest.raises(InputError):
        parse_quantity("memory", text)


@pytest.mark.parametrize(
    ("resource", "amount", "text"),
    [
        ("cpu", 7000, "7"),
        ("cpu", 500, "500m"),
        ("cpu", 164010, "164.01"),
        ("memory", 16 * 2**30, "16Gi"),
        ("memory", 10**9, "1G"),
    ],
)
def test_amounts_read_as_people_write_them(resource, amount, text):
    assert format_quantity(resource, amount) == text


@fuzz
@given(st.sampled_from(["cpu", "memory", "pods"]), st.integers(0, 2**40), st.sampled_from([1, 1000, 1024, 2**20]))
def test_an_amount_reads_back_as_it_was_spelled(resource, number, scale):
    assert parse_quantity(resource, format_quantity(resource, number * scale)) == number * scale


@pytest.mark.parametrize(
    ("text", "seconds"), [("1h30m", 5400), ("1.5s", 1.5), ("250ms", 0.25), ("0", 0), (" 5m\n", 300)]
)
def test_durations_have_go_s_syntax(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "5", "1d", "1h 30m", "-1s", "+", 5])
def test_what_is_no_duration_is_refused(text):
    with pytest.raises(InputError, match="not a duration"):
        parse_duration(text)


@fuzz
@given(st.text("0123456789.+-eEnumkMGTPisµh ", max_size=14) | st.text())
def test_any_text_gives_a_value_or_a_named_error(text):
    with contextlib.suppress(InputError):
        assert 0 <= parse_quantity("cpu", text) <= SATURATED
    with contextlib.suppress(InputError):
        assert parse_duration(text) >= 0


def test_a_duration_past_the_limit_is_told_the_limit():
    with pytest.raises(InputError, match="9999999999h is past the limit of 2562047h"):
        parse_duration("9999999999h")
