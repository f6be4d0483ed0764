"""The functions that Kubernetes adds to CEL for device selectors.

The library takes only plain values, so a quantity or a version is a map with one key, which names its type.
"""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from fractions import Fraction
from typing import Any

import re2
from cel_expr_python import cel

from muster.codec.quantities import parse_nanos
from muster.model.errors import InputError

Tagged = dict[str, str]

_NANO = 10**9
_NUMBER, _WORDS = "(0|[1-9][0-9]*)", r"([0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)"
_VERSION = re.compile(rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-{_WORDS})?(?:\+{_WORDS})?")


def quantity(nanos: int) -> Tagged:
    return {"quantity": str(nanos)}


def version(text: str, normalize: bool = False) -> Tagged:
    """Build metadata is dropped, since it has no say in comparisons."""
    if normalize:
        core, rest = re.fullmatch(r"v?([0-9.]*)(.*)", text, re.DOTALL).groups()  # type: ignore[union-attr]
        text = ".".join(part.lstrip("0") or "0" for part in (*core.split("."), "", "")[: max(core.count(".") + 1, 3)])
        text += rest
    if not _VERSION.fullmatch(text):
        raise ValueError(f"{text!r:.60} is not a semantic version")
    return {"version": text.partition("+")[0]}


def _parse_quantity(text: str) -> Tagged:
    try:
        return quantity(-parse_nanos(text[1:]) if text.startswith("-") else parse_nanos(text))
    except InputError as error:
        raise ValueError(str(error)) from None


def _nanos(value: Tagged | int) -> int:
    if isinstance(value, int):
        return value * _NANO
    if "quantity" not in value:
        raise ValueError("that is not a quantity")
    return int(value["quantity"])


def _precedence(value: Tagged) -> tuple[Any, ...]:
    """A release comes after its pre-releases, whose numbers come before their words."""
    if not (parts := _VERSION.fullmatch(value.get("version", ""))):
        raise ValueError("that is not a version")
    words = [(0, int(each), "") if each.isdigit() else (1, 0, each) for each in (parts[4] or "").split(".") if each]
    return int(parts[1]), int(parts[2]), int(parts[3]), not words, words


def _compare(left: Tagged, right: Tagged) -> int:
    key: Callable[[Tagged], Any] = _nanos if "quantity" in left else _precedence
    return int(key(left) > key(right)) - int(key(left) < key(right))


def _is_integer(value: Tagged) -> bool:
    return _nanos(value) % _NANO == 0 and abs(_nanos(value) // _NANO) < 2**63


def _as_integer(value: Tagged) -> int:
    if not _is_integer(value):
        raise ValueError(f"{Decimal(_nanos(value)) / _NANO} is not an integer")
    return _nanos(value) // _NANO


def _succeeds(parse: Callable[..., object]) -> Callable[..., bool]:
    def check(*arguments: object) -> bool:
        try:
            parse(*arguments)
        except ValueError:
            return False
        return True

    return check


def _find_all(text: str, pattern: str, most: int = -1) -> list[str]:
    return [each.group() for each in re2.finditer(pattern, text)][: None if most < 0 else most]


def declarations() -> Iterator[cel.FunctionDecl]:
    kind = cel.Type
    text, number, truth = kind.STRING, kind.INT, kind.BOOL
    tagged, items = kind.Map(text, text), kind.List(kind.DYN)
    # Each overload is its result, its parameters and its implementation.
    functions: dict[str, list[tuple[cel.Type, list[cel.Type], Callable[..., object]]]] = {
        "quantity": [(tagged, [text], _parse_quantity)],
        "isQuantity": [(truth, [text], _succeeds(_parse_quantity))],
        "semver": [(tagged, [text], version), (tagged, [text, truth], version)],
        "isSemver": [(truth, [text], _succeeds(version)), (truth, [text, truth], _succeeds(version))],
        "sets.contains": [(truth, [items, items], lambda own, others: all(each in own for each in others))],
        "sets.intersects": [(truth, [items, items], lambda own, others: any(each in own for each in others))],
    }
    methods: dict[str, list[tuple[cel.Type, list[cel.Type], Callable[..., object]]]] = {
        "compareTo": [(number, [tagged, tagged], _compare)],
        "isGreaterThan": [(truth, [tagged, tagged], lambda left, right: _compare(left, right) > 0)],
        "isLessThan": [(truth, [tagged, tagged], lambda left, right: _compare(left, right) < 0)],
        "add": [(tagged, [tagged, each], lambda a, b: quantity(_nanos(a) + _nanos(b))) for each in (tagged, number)],
        "sub": [(tagged, [tagged, each], lambda a, b: quantity(_nanos(a) - _nanos(b))) for each in (tagged, number)],
        "sign": [(number, [tagged], lambda value: _compare(value, quantity(0)))],
        "isInteger": [(truth, [tagged], _is_integer)],
        "asInteger": [(number, [tagged], _as_integer)],
        "asApproximateFloat": [(kind.DOUBLE, [tagged], lambda value: float(Fraction(_nanos(value), _NANO)))],
        "major": [(number, [tagged], lambda value: _precedence(value)[0])],
        "minor": [(number, [tagged], lambda value: _precedence(value)[1])],
        "patch": [(number, [tagged], lambda value: _precedence(value)[2])],
        "find": [(text, [text, text], lambda whole, pattern: "".join(_find_all(whole, pattern, 1)))],
        "findAll": [(kind.List(text), [text, text], _find_all), (kind.List(text), [text, text, number], _find_all)],
        "isSorted": [(truth, [items], lambda values: values == sorted(values))],
        "min": [(kind.DYN, [items], min)],
        "max": [(kind.DYN, [items], max)],
        "sum": [(kind.DYN, [items], sum)],
    }
    for name, overloads in (functions | methods).items():
        yield cel.FunctionDecl(
            name,
            [
                cel.Overload(f"{name}_{index}", result, parameters, is_member=name in methods, impl=implementation)
                for index, (result, parameters, implementation) in enumerate(overloads)
            ],
        )
