"""Defines a snapshot, which is all that scheduling reads of a cluster at one time, and its file format."""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import msgspec

from muster.codec.fields import Json, format_time, named, parse_time
from muster.codec.kind import KindName
from muster.codec.kinds import KINDS, SNAPSHOT_KINDS
from muster.codec.text import decode
from muster.codec.usage import decode as decode_usage
from muster.codec.usage import encode as encode_usage
from muster.explain.configuration import without_credentials
from muster.explain.pruning import prune
from muster.files import chunks
from muster.model.errors import InputError, MusterError
from muster.model.objects import Object, Ref, Time
from muster.model.usage import UsageRecord

FORMAT = "muster-snapshot"
VERSION = 1
"""Fields and kinds may be added without raising it. Every earlier version must stay readable."""
MAX_BYTES = 2**30


class _Listing(msgspec.Struct, rename="camel"):
    api_version: str
    kind: str
    items: list[dict[str, Any]]


class _File(msgspec.Struct, rename="camel"):
    format: str
    version: int
    time: str
    configuration: str
    objects: list[_Listing]
    last_good_configuration: str | None = None
    notes: list[str] = []
    usage: str | None = None


@dataclass
class Snapshot:
    time: Time
    bodies: dict[KindName, list[Json]] = field(default_factory=dict)
    """These are the pruned objects, without `apiVersion` and `kind`."""
    configuration: str = ""
    last_good_configuration: str | None = None
    """This is the daemon's saved copy, which it runs on while the configuration is invalid."""
    notes: list[str] = field(default_factory=list)
    """These say what could not be read."""
    usage: UsageRecord | None = None
    """This is what scheduling reads of the recorded use. It has no days."""

    @classmethod
    def of(cls, bodies: Iterable[Json], time: Time, configuration: str = "") -> Self:
        """Makes a snapshot from whole Kubernetes objects."""
        snapshot = cls(time, configuration=configuration)
        for body in bodies:
            if (kind := (body["apiVersion"], body["kind"])) in SNAPSHOT_KINDS:
                snapshot.bodies.setdefault(kind, []).append(prune(kind, body))
        return snapshot

    def items(self, kind: KindName) -> list[Json]:
        return self.bodies.get(kind, [])

    def objects(self, unreadable: list[tuple[Ref, str]] | None = None) -> Iterator[Object]:
        """Yields the decoded objects, with the pods last. Like the daemon, it skips those that cannot be decoded."""
        for kind in sorted(KINDS, key=lambda kind: kind.name == "Pod"):
            for body in self.items(kind.key):
                try:
                    yield kind.decode(dict(body))
                except InputError as error:
                    if unreadable is not None:
                        meta = body["metadata"]
                        ref = Ref(*kind.key, meta.get("namespace", ""), meta["name"], meta["uid"])
                        unreadable.append((ref, str(error)))

    def encode(self) -> bytes:
        listings = [_Listing(*kind, items) for kind, items in self.bodies.items() if items]
        text = without_credentials(self.configuration)
        saved = self.last_good_configuration and without_credentials(self.last_good_configuration)
        usage = encode_usage(self.usage) if self.usage else None
        file = _File(FORMAT, VERSION, format_time(self.time), text, listings, saved, self.notes, usage)
        return msgspec.json.encode(file) + b"\n"

    def save(self, path: Path) -> None:
        """Writes the file atomically, so that a failure leaves an existing file as it was."""
        try:
            if path.exists() and not path.is_file():
                path.write_bytes(self.encode())
                return
            path = path.resolve()
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                draft = Path(folder, path.name)
                draft.write_bytes(self.encode())
                os.replace(draft, path)  # noqa: PTH105
        except OSError as error:
            raise MusterError(f"cannot write {path}: {error.strerror}") from None

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls._from(_read(_parse_json(path)))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            raise InputError(f"{path}: is damaged, or is not a snapshot: {error}") from None

    @classmethod
    def _from(cls, file: _File) -> Self:
        snapshot = cls(parse_time(file.time) or 0.0, {}, file.configuration, file.last_good_configuration, file.notes)
        snapshot.usage = named("usage", decode_usage, file.usage) if file.usage else None
        for listing in file.objects:
            if (kind := (listing.api_version, listing.kind)) in SNAPSHOT_KINDS:
                snapshot.bodies.setdefault(kind, []).extend(_checked(kind, each) for each in listing.items)
        return snapshot


def _parse_json(path: Path) -> object:
    """Returns None as soon as it sees that the file is no JSON object, since a file may be very large, or endless."""
    pieces = chunks(path, MAX_BYTES)
    first = next(pieces, b"")
    return json.loads(b"".join([first, *pieces])) if decode(first).lstrip().startswith("{") else None


def _read(document: object) -> _File:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError("is not a snapshot; `muster snapshot FILE` makes one")
    if isinstance(version := document.get("version"), int) and version > VERSION:
        raise InputError(f"is a snapshot of format {version}, and this muster reads up to {VERSION}: upgrade it")
    return msgspec.convert(document, _File)


def _checked(kind: KindName, body: Json) -> Json:
    pruned = prune(kind, body)
    if not all((pruned.get("metadata") or {}).get(name) for name in ("name", "uid")):
        raise ValueError(f"a {kind[1]} has no name or no uid")
    return pruned
