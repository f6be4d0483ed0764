"""Reads what `kubectl apply -f` would: YAML or JSON, from files, folders or standard input."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from muster.codec.yaml_documents import load_all
from muster.files import chunks
from muster.model.errors import InputError
from muster.profile.strict_yaml import StrictLoader, whole_if_possible

MAX_BYTES = 16 * 2**20
MAX_VALUES = 1_000_000
_MAX_DEPTH = 100
_SUFFIXES = (".json", ".yaml", ".yml")


class Document(NamedTuple):
    file: str
    body: Any


def read_documents(names: list[str]) -> list[Document]:
    documents = [each for name in dict.fromkeys(names) for file in _files(name) for each in _read(file)]
    if not documents:
        raise InputError(f"there is nothing to check in {', '.join(map(_label, names))}")
    return documents


def _label(name: str) -> str:
    return "standard input" if name == "-" else name


def _files(name: str) -> list[str]:
    if name != "-" and os.path.isdir(name):  # noqa: PTH112  (`Path.is_dir` raises for a name that is too long.)
        return sorted(str(each) for suffix in _SUFFIXES for each in Path(name).glob(f"*{suffix}"))
    return [name]


def _read(name: str) -> Iterator[Document]:
    try:
        content = b"".join(chunks(None if name == "-" else Path(name), MAX_BYTES))
        documents = (
            _json(content) if name.endswith(".json") else load_all(content, MAX_VALUES, StrictLoader, _MAX_DEPTH)
        )
    except InputError as error:
        raise InputError(f"{_label(name)}: {error}") from None
    yield from (Document(_label(name), body) for body in _flatten_lists(documents))


def _json(content: bytes) -> list[Any]:
    """Parses JSON with a JSON parser, because the YAML parser rejects JSON's escapes for emoji."""
    try:
        return [json.loads(content, parse_float=lambda text: whole_if_possible(float(text)))]
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not valid JSON: {error}") from None


def _flatten_lists(documents: list[Any]) -> Iterator[Any]:
    for each in documents:
        match each:
            case {"kind": str(kind), "items": list(items)} if kind.endswith("List"):
                # The items of a listing from the API server do not repeat their kind.
                usual = {"apiVersion": each.get("apiVersion"), "kind": kind.removesuffix("List")}
                yield from _flatten_lists(
                    [usual | item if kind != "List" and isinstance(item, dict) else item for item in items]
                )
            case list():
                yield from _flatten_lists(each)
            case _:
                yield each
