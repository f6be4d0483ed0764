"""Validates an object against the schema of its kind, and words each error for a person.

Unknown fields are reported too, because the API server drops a misspelt field and may say nothing.
"""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import re2
from jsonschema import Draft202012Validator, ValidationError, validators

from muster.codec.fields import Json
from muster.codec.kind import KindName
from muster.framework.plugin import suggestion

_Path = tuple[str | int, ...]

_TYPE_NAMES = {
    "array": "a list",
    "boolean": "true or false",
    "integer": "a whole number",
    "object": "a mapping",
    "string": "text",
}
_KEYWORDS = ("type", "enum", "pattern", "maxLength", "minItems", "minimum", "maximum", "required")
"""The keywords that are taken from a CRD. Of a value's errors, only the first in this order is reported."""
_CAUSES = {
    "pattern": "{shown} must match {expected}",
    "maxLength": "is longer than {expected} characters",
    "minItems": "must list at least {expected}",
    "minimum": "{shown} is less than {expected}",
    "maximum": "{shown} is more than {expected}",
    "required": "is required",
}
_INT_OR_STRING = ["integer", "string"]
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
                self.by_kind[kind] = _json_schema(version["schema"]["openAPIV3Schema"])

    def errors(self, body: Json) -> list[str]:
        """Returns one message for each invalid field, sorted by the field's path. The status is not checked."""
        schema = self.by_kind.get((body["apiVersion"], body["kind"]), {})
        document = {key: value for key, value in body.items() if key != "status"}
        errors: dict[_Path, ValidationError] = {}
        for error in _Validator(schema).iter_errors(document):
            # To Kubernetes a null is an absent value, so it is wrong only where the field itself is unknown.
            if error.instance is not None or error.validator == "not":
                errors.setdefault(tuple(error.absolute_path), error)
        return [f"{_format_path(path)}: {_cause(errors[path])}" for path in sorted(errors)]


def _json_schema(openapi: Json, field: str = "") -> Json:
    """Translates a CRD's schema, with Kubernetes' extensions, into JSON Schema."""
    is_open = openapi.get("x-kubernetes-preserve-unknown-fields") or "properties" not in openapi
    if field in _OPEN_FIELDS and openapi.get("type") == "object" and is_open:
        return {_MODEL: _OPEN_FIELDS[field]}
    implied = {"maximum": 2**31 - 1} if openapi.get("format") == "int32" else {}
    stated = implied | openapi | ({"type": _INT_OR_STRING} if openapi.get("x-kubernetes-int-or-string") else {})
    schema = {key: stated[key] for key in _KEYWORDS if key in stated}
    schema |= {key: _json_schema(openapi[key]) for key in ("items", "additionalProperties") if key in openapi}
    if "properties" in openapi:
        fields = {name: _json_schema(each, name) for name, each in openapi["properties"].items()}
        schema |= {"properties": fields} if is_open else _only(fields)
    return schema


def _only(fields: Json) -> Json:
    """Allows only these fields. Unlike `false`, this schema gives each unknown field an error with its own path."""
    return {"properties": fields, "additionalProperties": {"not": {}, "x-known-fields": list(fields)}}


def _pattern(validator: Any, pattern: str, value: Any, schema: Json) -> Iterator[ValidationError]:
    """Matches with RE2, as the API server does. Its time is linear, so no pattern or value can hang the check."""
    if isinstance(value, str) and not re2.search(pattern.encode(), value.encode(errors="replace")):
        yield ValidationError("does not match")


def _required(validator: Any, names: list[str], value: Any, schema: Json) -> Iterator[ValidationError]:
    """Treats a null as missing, and puts the missing field in the error's path."""
    if isinstance(value, dict):
        yield from (ValidationError("is required", path=[name]) for name in names if value.get(name) is None)


def _model(validator: Any, name: str, value: Any, schema: Json) -> Iterator[ValidationError]:
    yield from validator.descend(value, _of_model(name))


_extend: Callable[..., Any] = validators.extend
_Validator = _extend(Draft202012Validator, {"pattern": _pattern, "required": _required, _MODEL: _model})


def _format_path(path: _Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step:.80}" for step in path).removeprefix(".")


def _cause(error: Any) -> str:
    value, expected = error.instance, error.validator_value
    shown = "a mapping" if isinstance(value, dict) else "a list" if isinstance(value, list) else f"{value!r:.60}"
    match error.validator:
        case "not":
            hint = suggestion(error.path[-1], error.schema["x-known-fields"])
            return f"there is no such field, so it would have no effect.{hint}"
        case "type":
            types = [expected] if isinstance(expected, str) else expected
            quotes = " (put it in quotes)" if "string" in types and isinstance(value, int | float) else ""
            return f"must be {' or '.join(_TYPE_NAMES.get(each, each) for each in types)}, and is {shown}{quotes}"
        case "enum":
            return f"{shown} is not one of {', '.join(expected)}.{suggestion(str(value), expected)}"
        case "pattern" if error.schema.get("type") == _INT_OR_STRING:
            return f"{shown} is not a quantity such as 500m or 16Gi"
        case keyword:
            return _CAUSES[keyword].format(shown=shown, expected=expected)


@functools.cache
def _of_model(name: str) -> Json:
    """Builds the schema of one Kubernetes type. Loading a model is slow, so it is done only when one is needed."""
    from kubernetes import client

    model = getattr(client, name)
    fields = {model.attribute_map[field]: _of_type(text) for field, text in model.openapi_types.items()}
    for name in {"requests", "limits", "overhead"} & fields.keys():  # Quantities, which may be numbers.
        fields[name] = {"type": "object"}
    return {"type": "object"} | _only(fields | {name: {} for name in {"sizeLimit", "divisor"} & fields.keys()})


def _of_type(text: str) -> Json:
    if match := re.fullmatch(r"List\[(.*)\]", text):
        return {"type": "array", "items": _of_type(match[1])}
    if match := re.fullmatch(r"Dict\[str, (.*)\]", text):
        return {"type": "object", "additionalProperties": _of_type(match[1])}
    return {_MODEL: text} if text.startswith("V1") else {"type": _SCALARS[text]} if text in _SCALARS else {}
