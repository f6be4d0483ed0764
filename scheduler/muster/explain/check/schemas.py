"""Holds an object to its schema. A misspelt field matters most: the API server drops it, and may say nothing."""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import Any

from muster.codec.fields import Json
from muster.codec.kind import KindName
from muster.framework.plugin import suggestion

_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "array": ((list,), "a list"),
    "boolean": ((bool,), "true or false"),
    "integer": ((int,), "a whole number"),
    "object": ((dict,), "a mapping"),
    "string": ((str,), "text"),
}
_SCALARS = {"bool": "boolean", "int": "integer", "str": "string"}
_MODEL = "x-model"
"""Names a class of the Kubernetes client, which knows the fields of the types that our CRDs leave open."""
_OPEN_FIELDS = {
    "metadata": "V1ObjectMeta",
    "template": "V1PodTemplateSpec",
    "volumeClaim": "V1PersistentVolumeClaimSpec",
}


class Schemas:
    def __init__(self, definitions: Iterable[Json]) -> None:
        self.by_kind: dict[KindName, Json] = {("v1", "Pod"): {_MODEL: "V1Pod"}}
        for spec in (each["spec"] for each in definitions):
            for version in spec["versions"]:
                kind = f"{spec['group']}/{version['name']}", spec["names"]["kind"]
                self.by_kind[kind] = version["schema"]["openAPIV3Schema"]

    def mistakes(self, body: Json) -> Iterator[str]:
        if schema := self.by_kind.get((body["apiVersion"], body["kind"])):
            yield from _mistakes("", {key: each for key, each in body.items() if key != "status"}, schema)


def _mistakes(field: str, value: Any, schema: Json) -> Iterator[str]:
    schema = _of_model(schema[_MODEL]) if _MODEL in schema else schema
    if value is None:
        return
    if complaint := _complaint(value, schema):
        yield f"{field}: {complaint}"
    elif isinstance(value, dict):
        yield from _of_mapping(f"{field}." if field else "", value, schema)
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from _mistakes(f"{field}[{index}]", each, schema.get("items", {}))


def _of_mapping(prefix: str, value: Json, schema: Json) -> Iterator[str]:
    known = schema.get("properties")
    yield from (f"{prefix}{name}: is required" for name in schema.get("required", ()) if value.get(name) is None)
    for name, each in value.items():
        if known is None:
            yield from _mistakes(f"{prefix}{name:.80}", each, schema.get("additionalProperties", {}))
        elif name in known:
            is_open = name in _OPEN_FIELDS and known[name].get("type") == "object" and "properties" not in known[name]
            yield from _mistakes(f"{prefix}{name}", each, {_MODEL: _OPEN_FIELDS[name]} if is_open else known[name])
        elif not schema.get("x-kubernetes-preserve-unknown-fields"):
            yield f"{prefix}{name:.80}: there is no such field, so it would have no effect.{suggestion(name, known)}"


def _complaint(value: Any, schema: Json) -> str:
    shown = "a mapping" if isinstance(value, dict) else "a list" if isinstance(value, list) else f"{value!r:.60}"
    types, wanted = _TYPES.get(schema.get("type", ""), ((type(value),), ""))
    if schema.get("x-kubernetes-int-or-string"):
        types, wanted = (int, str), "a whole number or text"
    if type(value) not in types:
        quotes = " (put it in quotes)" if str in types and isinstance(value, int | float) else ""
        return f"must be {wanted}, and is {shown}{quotes}"
    if "enum" in schema and value not in schema["enum"]:
        return f"{shown} is not one of {', '.join(schema['enum'])}.{suggestion(str(value), schema['enum'])}"
    if isinstance(value, str) and not re.search(schema.get("pattern", ""), value[:1000]):
        quantity = schema.get("x-kubernetes-int-or-string")
        return f"{shown} " + (
            "is not a quantity such as 500m or 16Gi" if quantity else f"must match {schema['pattern']}"
        )
    return _out_of_bounds(value, shown, schema)


def _out_of_bounds(value: Any, shown: str, schema: Json) -> str:
    if isinstance(value, str) and len(value) > schema.get("maxLength", len(value)):
        return f"is longer than {schema['maxLength']} characters"
    if isinstance(value, list) and len(value) < schema.get("minItems", 0):
        return f"must list at least {schema['minItems']}"
    if isinstance(value, int) and value < schema.get("minimum", value):
        return f"{shown} is less than {schema['minimum']}"
    most = schema.get("maximum", 2**31 - 1 if schema.get("format") == "int32" else value)
    return f"{shown} is more than {most}" if isinstance(value, int) and value > most else ""


@functools.cache
def _of_model(name: str) -> Json:
    from kubernetes import client  # Each model takes a while to build, so only those that are met are.

    model = getattr(client, name)
    fields = {model.attribute_map[field]: _of_type(text) for field, text in model.openapi_types.items()}
    for name in {"requests", "limits", "overhead"} & fields.keys():  # Quantities, which may be numbers.
        fields[name] = {"type": "object"}
    return {
        "type": "object",
        "properties": fields | {name: {} for name in {"sizeLimit", "divisor"} & fields.keys()},
    }


def _of_type(text: str) -> Json:
    if match := re.fullmatch(r"List\[(.*)\]", text):
        return {"type": "array", "items": _of_type(match[1])}
    if match := re.fullmatch(r"Dict\[str, (.*)\]", text):
        return {"type": "object", "additionalProperties": _of_type(match[1])}
    return {_MODEL: text} if text.startswith("V1") else {"type": _SCALARS[text]} if text in _SCALARS else {}
