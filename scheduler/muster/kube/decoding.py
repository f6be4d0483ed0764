"""Decodes listed and watched objects. Those of the most numerous kinds lose their `managedFields`, half of each."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypedDict

import msgspec

from muster.kube.client import Json


class _Metadata(TypedDict, total=False):
    name: Any
    generateName: Any
    namespace: Any
    uid: Any
    resourceVersion: Any
    generation: Any
    creationTimestamp: Any
    deletionTimestamp: Any
    deletionGracePeriodSeconds: Any
    labels: Any
    annotations: Any
    ownerReferences: Any
    finalizers: Any


class _Object(TypedDict, total=False):
    apiVersion: Any
    kind: Any
    metadata: _Metadata
    spec: Any
    status: Any


class _Event(TypedDict):
    type: str
    object: _Object


class Decoders(NamedTuple):
    item: Callable[[msgspec.Raw], Json]
    event: Callable[[bytes], Json]


def _decoders(item: Any, event: Any) -> Decoders:
    return Decoders(msgspec.json.Decoder(item).decode, msgspec.json.Decoder(event).decode)


_WHOLE, _TRIMMED = _decoders(dict, dict), _decoders(_Object, _Event)


def decoders_for(plural: str) -> Decoders:
    return _TRIMMED if plural in ("pods", "podgroups", "nodes") else _WHOLE
