"""Turns JSON into typed values, with errors that name the field at fault."""

import re
from typing import Any, TypeVar

import msgspec

from muster.model.errors import InputError

_T = TypeVar("_T")
_PLACE = re.compile(r"(.*?)(?: - at `\$(.*)`)?", re.DOTALL)


def convert(field: str, value: object, into: type[_T], *, strict: bool = True) -> _T:
    try:
        return msgspec.convert(value, into, strict=strict)
    except msgspec.ValidationError as error:
        cause, place = _PLACE.fullmatch(str(error)).groups("")  # type: ignore[union-attr]
        raise InputError(f"{field}{place}: {cause[0].lower()}{cause[1:200].replace('`', '')}") from None


def without_nulls(value: Any) -> Any:
    """Returns a copy without null fields, because Kubernetes treats a null field as an absent one."""
    if isinstance(value, dict):
        return {key: without_nulls(each) for key, each in value.items() if each is not None}
    return [without_nulls(each) for each in value] if isinstance(value, list) else value
