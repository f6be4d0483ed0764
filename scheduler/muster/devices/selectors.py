"""Evaluates a CEL selector on devices, with a bound on its cost."""

import functools
import re
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from muster.model.devices import Device, ResourceSlice, qualified
from muster.model.errors import InputError
from muster.state.nodes import Mask

if TYPE_CHECKING:
    from cel_expr_python import cel

COST_LIMIT = 2_000_000
"""About how many steps a selector may take over all the devices that it has yet to see."""
_MOST_ITERATIONS = 10_000
"""The library ends an evaluation after this many."""
_MOST_ATTRIBUTES = 32
_CHARACTERS_PER_STEP = 50
_MOST_GROWTH = 4
"""Each of these calls can multiply the size of a value, which the library's limit does not notice."""

_STRING = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_MACRO = r"\.\s*(?:all|exists|exists_one|map|filter)\s*\("
_DOMAIN = re.compile(rf"{_STRING}|\bdevice\s*\.\s*(attributes|capacity)\s*\[(?!\s*\?)((?:{_STRING}|[^\[\]'\"])*)\]")
_LOOP_OVER_LITERALS = re.compile(rf"(?<![\w\])])\[[^\[\]]*\]\s*{_MACRO}")
_READS_UNNAMED = re.compile(rf"{_MACRO}|\bsize\s*\(|\+|\]\s*[=!]=\s*(?:device|{{)|[\w\])]\s*\[\s*\??\s*[^\s?'\"0-9]")
_BIND, _RANGE = re.compile(r"\.\s*bind\s*\("), re.compile(r"\.\s*range\s*\(")
_GROWS = re.compile(r"\.\s*(?:replace|join|format|flatten)\s*\(")


class Verdicts(NamedTuple):
    """What a selector says of each of some devices."""

    matches: Mask
    errors: dict[int, str]
    """By the device's position."""


@functools.lru_cache(maxsize=256)
def selector(expression: str) -> "Selector":
    return Selector(expression)


class Selector:
    """Devices that differ only in what the expression does not mention, such as a UUID, are evaluated once."""

    def __init__(self, expression: str) -> None:
        self._expression = expression
        self._is_selective = not _READS_UNNAMED.search(_LOOP_OVER_LITERALS.sub("", expression))
        self._words = frozenset(re.findall(r"\w+", expression))
        self._by_slice: dict[int, tuple[tuple[Device, ...], list[bool | str]]] = {}
        self._by_content: dict[Hashable, bool | str] = {}

    def evaluate(self, slices: Sequence[ResourceSlice]) -> Verdicts:
        """Judges the devices of these slices, in order. It raises `InputError` if the selector cannot be used."""
        known = {id(each.devices): self._by_slice.get(id(each.devices)) for each in slices}
        contents = {
            key: [self._content(device) for device in each.devices]
            for each in slices
            if known[key := id(each.devices)] is None
        }
        examples = {
            content: device
            for each in slices
            for content, device in zip(contents.get(id(each.devices), ()), each.devices, strict=False)
        }
        unseen = examples.keys() - self._by_content.keys()
        if len(unseen) * self._cost > COST_LIMIT:
            raise InputError(f"it is too costly to evaluate on {len(unseen):,} different devices")
        if examples:
            self._by_content = {
                content: self._judge(device) if content in unseen else self._by_content[content]
                for content, device in examples.items()
            }
        self._by_slice = {
            key: known[key] or (each.devices, [self._by_content[content] for content in contents[key]])
            for each in slices
            if (key := id(each.devices))
        }
        results = [result for each in slices for result in self._by_slice[id(each.devices)][1]]
        errors = {position: result for position, result in enumerate(results) if isinstance(result, str)}
        return Verdicts(np.array([result is True for result in results], np.bool_), errors)

    @functools.cached_property
    def _cost(self) -> float:
        """An estimate of the steps of one evaluation."""
        text = self._expression
        longest = max(text.count(",") + 1, 0 if self._is_selective else _MOST_ATTRIBUTES)
        iterations = min(longest ** min(len(re.findall(_MACRO, text)), 14), _MOST_ITERATIONS)
        return float(iterations) * (1 + len(text) / _CHARACTERS_PER_STEP)

    @functools.cached_property
    def _program(self) -> "cel.Expression":
        text = self._expression
        doublings = len(_BIND.findall(text)) + len(re.findall(_MACRO, text)) if "+" in text else 0
        if len(_GROWS.findall(text)) + doublings > _MOST_GROWTH or _RANGE.search(text):
            raise InputError("it could build values that are too large")
        try:
            return _environment().compile(_DOMAIN.sub(_with_default, text))
        except RuntimeError as error:
            raise InputError(_first_line(error)) from None

    def _content(self, device: Device) -> Hashable:
        parts = (*device.attributes.items(), *device.capacities.items())
        read = (part for part in parts if not self._is_selective or part[0].rpartition("/")[2] in self._words)
        return device.id.driver, device.is_shared, *read

    def _judge(self, device: Device) -> bool | str:
        program = self._program
        try:
            result = program.eval(data={"device": _as_value(device)}).value()
        except RuntimeError as error:
            raise InputError(_first_line(error)) from None
        return result if isinstance(result, bool) else _first_line(result)


def _with_default(match: re.Match[str]) -> str:
    """In Kubernetes a domain that the device lacks is an empty map."""
    return f"device.{match[1]}[?{match[2]}].orValue(dyn({{}}))" if match[1] else match[0]


def _first_line(error: object) -> str:
    return re.sub(r"^(?:[A-Z_]+: |<input>:[0-9:]+ )+| \[[A-Z_]+\]$", "", str(error).partition("\n")[0])[:200]


@functools.cache
def _environment() -> "cel.Env":
    """The library is large, so it is loaded only in a cluster that has devices."""
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_bindings, ext_lists, ext_optional, ext_strings

    from muster.devices.cel_functions import declarations

    return cel.NewEnv(
        variables={"device": cel.Type.Map(cel.Type.STRING, cel.Type.DYN)},
        extensions=[
            ext_bindings.ExtBindings(),
            ext_lists.ExtLists(),
            ext_optional.ExtOptional(),
            ext_strings.ExtStrings(),
        ],
        functions=list(declarations()),
    )


def _as_value(device: Device) -> dict[str, Any]:
    from muster.devices.cel_functions import quantity

    attributes = {
        name: {"version": str(value).partition("+")[0]} if kind == "version" else value
        for name, (kind, value) in device.attributes.items()
    }
    driver = device.id.driver
    capacities = {qualified(name, driver): quantity(each.total * 10**6) for name, each in device.capacities.items()}
    return {
        "driver": driver,
        "allowMultipleAllocations": device.is_shared,
        "attributes": _by_domain(attributes),
        "capacity": _by_domain(capacities),
    }


def _by_domain(values: dict[str, Any]) -> dict[str, dict[str, Any]]:
    domains: dict[str, dict[str, Any]] = {}
    for key, value in values.items():
        domain, _, name = key.partition("/")
        domains.setdefault(domain, {})[name] = value
    return domains
