"""The stored form of a `UsageRecord`: gzipped JSON under one key of a ConfigMap's `binaryData`."""

import base64
import gzip
import io
import zlib
from collections import defaultdict
from typing import Annotated

import msgspec

from muster.codec.fields import Json
from muster.model.errors import InputError
from muster.model.limits import LATEST_TIME, LONGEST_DURATION
from muster.model.usage import OTHERS, Consumer, UsageRecord, UsageTable, add_to, day_of

KEY = "usage.json.gz"
VERSION = 1
"""Fields may be added without raising it."""
MOST_BYTES = 768 * 1024
"""A ConfigMap holds 1 MiB."""
_MOST_UNPACKED_BYTES = 64 * 2**20
_MOST_ROWS = 8192

_Number = Annotated[float, msgspec.Meta(ge=0, le=1e40)]
_Rows = list[tuple[str, str, dict[str, _Number]]]
"""Each row is a queue, a namespace, and a number for each resource."""


class NewerFormatError(InputError):
    """A later release wrote the record, so this one must leave it alone."""


class _Versioned(msgspec.Struct):
    version: int


class _Stored(_Versioned):
    time: Annotated[float, msgspec.Meta(ge=0, le=LATEST_TIME)]
    days: dict[Annotated[int, msgspec.Meta(ge=0, le=day_of(LATEST_TIME))], _Rows]
    rates: _Rows = []
    recent: dict[str, dict[str, Annotated[float, msgspec.Meta(ge=0)]]] = {}
    runs: dict[str, tuple[Annotated[float, msgspec.Meta(ge=0, le=LONGEST_DURATION)], ...]] = {}


def encode(record: UsageRecord) -> str:
    """Returns the value for `KEY`. If that would be too large, the smallest consumers are added together."""
    most = _MOST_ROWS
    while True:
        days = {day: _rows(table, most) for day, table in record.days.items()}
        runs = dict(list(record.runs.items())[-most:]) if most else {}
        recent = dict(list(record.recent.items())[-most:]) if most else {}
        stored = _Stored(VERSION, record.time, days, _rows(record.rates, most), recent, runs)
        packed = gzip.compress(msgspec.json.encode(stored), compresslevel=6, mtime=0)
        if len(packed) <= MOST_BYTES or not most:
            return base64.b64encode(packed).decode()
        most //= 2


def decode(text: str) -> UsageRecord:
    try:
        with gzip.open(io.BytesIO(base64.b64decode(text))) as file:
            unpacked = file.read(_MOST_UNPACKED_BYTES)
        if (version := msgspec.json.decode(unpacked, type=_Versioned).version) > VERSION:
            raise NewerFormatError(f"has format {version}, and this muster reads up to {VERSION}")
        stored = msgspec.json.decode(unpacked, type=_Stored)
    except (ValueError, OSError, EOFError, RecursionError, zlib.error, msgspec.DecodeError) as error:
        raise InputError(f"is damaged: {error!s:.200}") from None
    days = {day: _table(rows) for day, rows in stored.days.items()}
    return UsageRecord(time=stored.time, days=days, rates=_table(stored.rates), recent=stored.recent, runs=stored.runs)


def decode_configmap(configmap: Json) -> UsageRecord:
    if (text := (configmap.get("binaryData") or {}).get(KEY)) is None:
        raise InputError(f"is damaged: binaryData has no key {KEY}")
    return decode(text)


def _table(rows: _Rows) -> UsageTable:
    return {Consumer(queue, namespace): amounts for queue, namespace, amounts in rows}


def _rows(table: UsageTable, most: int) -> _Rows:
    """Seven digits are kept, which is a hundredth of a second in a day."""
    if len(table) > most:
        table = _merge_smallest(table, most // 2, keep_queue=True)
    if len(table) > most:
        table = _merge_smallest(table, most, keep_queue=False)
    return [(*key, {name: float(f"{each:.7g}") for name, each in row.items()}) for key, row in sorted(table.items())]


def _merge_smallest(table: UsageTable, named: int, keep_queue: bool) -> UsageTable:
    """Keeps the names of the consumers that have the largest part of any resource. No total changes."""
    totals: defaultdict[str, float] = defaultdict(float)
    for row in table.values():
        for resource, amount in row.items():
            totals[resource] += amount

    def largest_part(consumer: Consumer) -> float:
        return max((amount / totals[resource] for resource, amount in table[consumer].items() if amount), default=0.0)

    merged: UsageTable = {}
    for place, consumer in enumerate(sorted(table, key=largest_part, reverse=True)):
        others = Consumer(consumer.queue if keep_queue else OTHERS, OTHERS)
        add_to(merged, consumer if place < named else others, table[consumer])
    return merged
