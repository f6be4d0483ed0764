"""Cuts an object down to the `snapshot_fields` of its kind. No other field ever enters a snapshot."""

import functools
import typing
from typing import Annotated, Any

import msgspec

from muster.codec.fields import Json
from muster.codec.jobs import VOLCANO_JOB
from muster.codec.kind import KindName
from muster.codec.kinds import SNAPSHOT_KINDS
from muster.codec.snapshot_fields import METADATA

JOB = VOLCANO_JOB.key
_INT64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
"""Kubernetes has no larger integer, but a file that someone has edited may."""


@functools.cache
def _type(kind: KindName) -> Any:
    return _as_type({"metadata": METADATA} | SNAPSHOT_KINDS[kind].snapshot_fields)


def _as_type(fields: object) -> Any:
    """Turns a tree of fields into a type, so that msgspec skips every other field while it parses."""
    if isinstance(fields, dict):
        members = {name: _as_type(each) | None for name, each in fields.items()}
        return typing.cast(Any, typing.TypedDict)("Fields", members, total=False)
    if isinstance(fields, list):
        return typing.cast(Any, list)[_as_type(fields[0])]
    return _INT64 if fields is int else fields


@functools.cache
def _decoder(kind: KindName) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(_type(kind))


def parse(kind: KindName, encoded: bytes | msgspec.Raw) -> Json:
    """Decodes and prunes an object's JSON. It raises `msgspec.ValidationError`, which names the field."""
    body: Json = _decoder(kind).decode(encoded)
    return body


def prune(kind: KindName, body: Json) -> Json:
    """Returns a pruned copy of an object. It raises `msgspec.ValidationError`, which names the field."""
    pruned: Json = msgspec.convert(body, _type(kind))
    return pruned
