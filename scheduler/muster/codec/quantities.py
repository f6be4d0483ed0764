"""Parses Kubernetes quantities, such as `500m` and `16Gi`, without losing precision."""

import functools
import re
from collections.abc import Mapping
from fractions import Fraction
from math import ceil

from muster.codec.fields import named
from muster.model.errors import InputError
from muster.model.limits import RESOURCE_NAMES
from muster.model.resources import CPU, LIMITS, SATURATED, Resources

Nanos = dict[str, int]
"""Amounts in billionths, the finest unit of a quantity. They are added exactly, and only the sum is rounded."""

_NANO = 10**9
_SCALES = {"": Fraction(1), "n": Fraction(1, 10**9), "u": Fraction(1, 10**6), "m": Fraction(1, 1000)}
_SCALES |= {prefix: Fraction(1000**power) for power, prefix in enumerate("kMGTPE", 1)}
_SCALES |= {f"{prefix}i": Fraction(1024**power) for power, prefix in enumerate("KMGTPE", 1)}
_QUANTITY = re.compile(rf"([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))(?:[eE]([+-]?[0-9]+)|({'|'.join(_SCALES)}))")
_LONGEST_TEXT = 100
_LARGEST_EXPONENT = 200


def parse_nanos(value: object) -> int:
    text = str(value).strip()
    if len(text) > _LONGEST_TEXT:
        raise InputError(f"a quantity has at most {_LONGEST_TEXT} characters")
    return _parse(text)


@functools.lru_cache(maxsize=4096)
def _parse(text: str) -> int:
    match = _QUANTITY.fullmatch(text)
    if not match:
        raise InputError(f"{text!r} is not a quantity such as 2, 500m or 16Gi")
    number, exponent, suffix = match.groups()
    if exponent:
        scale = Fraction(10) ** max(-_LARGEST_EXPONENT, min(int(exponent), _LARGEST_EXPONENT))
    else:
        scale = _SCALES[suffix]
    amount = Fraction(number) * scale
    if amount < 0:
        raise InputError(f"{text} is negative")
    return min(ceil(amount * _NANO), SATURATED * _NANO)


def rounded(resource: str, nanos: int) -> int:
    """Converts billionths to the resource's own unit, rounding up as the kubelet does."""
    return min(-(-nanos // (_NANO // 1000 if resource == CPU else _NANO)), SATURATED)


def parse_quantity(resource: str, value: object) -> int:
    return rounded(resource, parse_nanos(value))


def parse_exact(field: str, listed: object) -> Nanos:
    if not listed:
        return {}
    if not isinstance(listed, Mapping):
        raise InputError(f"{field}: must map resource names to quantities")
    return {str(name): named(f"{field}.{name}", parse_nanos, value) for name, value in listed.items()}


def parse_resources(field: str, listed: object) -> Resources:
    """Parses a list of resources that a user wrote. It keeps zeroes, because a limit of 0 is still a limit."""
    exact = parse_exact(field, listed)
    if len(exact) > RESOURCE_NAMES:
        raise InputError(f"{field}: lists {len(exact)} resources, and the limit is {RESOURCE_NAMES}")
    return round_all(exact)


def round_all(exact: Nanos) -> Resources:
    return Resources({name: rounded(name, nanos) for name, nanos in exact.items()})


def parse_quota(field: str, listed: object) -> Resources:
    """Parses a list with a ResourceQuota's keys. `requests.X` means X, and other keys stay as they are."""
    amounts = Resources()
    for key, nanos in parse_exact(field, listed).items():
        name = key.removeprefix("requests.")
        amounts[name] = max(amounts[name], rounded(name.removeprefix(LIMITS), nanos))
    return amounts
