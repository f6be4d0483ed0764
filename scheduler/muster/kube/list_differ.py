"""Turns events and listings into the changes and deletions that a sink has not yet heard of."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import msgspec

from muster.kube.client import Json


class Identity(NamedTuple):
    uid: str
    namespace: str
    name: str


class Sink(Protocol):
    def changed(self, body: Json) -> None: ...

    def deleted(self, identity: Identity) -> None: ...


class _Metadata(msgspec.Struct, rename={"version": "resourceVersion"}, gc=False):
    name: str
    uid: str
    version: str
    namespace: str = ""


class _Item(msgspec.Struct, gc=False):
    metadata: _Metadata


_read_item = msgspec.json.Decoder(_Item).decode


class ListDiffer:
    """Remembers which objects the sink has, so that a listing can be turned into changes and deletions."""

    def __init__(self, sink: Sink, decode: Callable[[msgspec.Raw], Json]) -> None:
        self._sink = sink
        self._decode = decode
        # This maps "namespace/name" to "uid version". Strings are small, and the garbage collector skips them.
        self._known: dict[str, str] = {}

    def put(self, body: Json) -> None:
        metadata = body["metadata"]
        key, uid = f"{metadata.get('namespace', '')}/{metadata['name']}", metadata["uid"]
        if not self._known.get(key, uid).startswith(uid):
            self.remove(key)
        self._known[key] = f"{uid} {metadata['resourceVersion']}"
        self._sink.changed(body)

    def remove(self, key: str) -> None:
        if known := self._known.pop(key, None):
            self._sink.deleted(Identity(known.partition(" ")[0], *key.split("/", 1)))

    def apply(self, event: Json) -> None:
        if event["type"] == "DELETED":
            metadata = event["object"]["metadata"]
            self.remove(f"{metadata.get('namespace', '')}/{metadata['name']}")
        else:
            self.put(event["object"])

    def has(self, key: str) -> bool:
        return key in self._known

    def keys(self) -> set[str]:
        return set(self._known)

    def add(self, item: msgspec.Raw) -> None:
        """Passes on a listed object that the sink cannot have."""
        self.put(self._decode(item))

    def listed(self, item: msgspec.Raw) -> str:
        """Passes a listed object to the sink unless the sink has that version already. Returns the object's key."""
        metadata = _read_item(item).metadata
        key = f"{metadata.namespace}/{metadata.name}"
        if self._known.get(key) != f"{metadata.uid} {metadata.version}":
            self.put(self._decode(item))
        return key
