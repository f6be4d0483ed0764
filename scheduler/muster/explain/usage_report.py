"""Adds up recorded use over some days. The structs here are the JSON that `muster usage` prints."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from muster.codec.fields import format_time
from muster.explain.reading import gather_in_order
from muster.kube.usage_store import UsageStore
from muster.model.errors import InputError
from muster.model.objects import Time
from muster.model.resources import counts_bytes
from muster.model.usage import DAY, DAYS_KEPT, Days, UsageRecord, day_of, in_whole_units
from muster.state.usage import carried_forward

DIMENSIONS = ("day", "month", "queue", "namespace")


class StoredUsage(NamedTuple):
    current: UsageRecord | None
    archived: Days
    notes: list[str]

    def days(self, now: Time) -> Days:
        return self.archived | (carried_forward(self.current, now).days if self.current else {})


class UsageRow(Struct, kw_only=True, omit_defaults=True):
    """It has only the dimensions that were asked for."""

    day: str | None = None
    month: str | None = None
    queue: str | None = None
    namespace: str | None = None
    resource: str
    hours: float
    """Core-hours of cpu, GiB-hours of what is counted in bytes, and otherwise hours of one device."""


class UsageReport(Struct, rename="camel"):
    since: str
    until: str
    stored_at: str | None
    """Use after this time is worked out from the rates that were stored then."""
    by: Sequence[str]
    rows: list[UsageRow]
    notes: list[str]


def days_between(since: Time, until: Time, now: Time) -> range:
    """The days that are still kept, and that have any part between those times."""
    return range(max(day_of(since), day_of(now) - DAYS_KEPT), -day_of(-min(until, now)))


async def read_usage(store: UsageStore, days: range) -> StoredUsage:
    """Reads the current record first, because a day leaves that only after it has been archived."""
    notes: list[str] = []

    async def read(name: str) -> UsageRecord | None:
        try:
            return await store.read(name)
        except InputError as error:
            notes.append(f"{store.describe(name)} {error.line()}. The use that it holds is left out.")
            return None

    if (current := await read(store.current)) is None and not notes:
        notes.append(f"{store.describe(store.current)} does not exist. muster makes it once a pod of its own has run.")
    archives = filter(None, await gather_in_order(map(read, store.archives_of(days))))
    return StoredUsage(current, {day: table for each in archives for day, table in each.days.items()}, sorted(notes))


def usage_report(stored: StoredUsage, days: range, by: Sequence[str], now: Time) -> UsageReport:
    totals: defaultdict[tuple[tuple[str, ...], str], float] = defaultdict(float)
    for day, table in stored.days(now).items():
        date = format_time(day * DAY)
        for consumer, amounts in table.items() if day in days else ():
            names = {"day": date[:10], "month": date[:7], **consumer._asdict()}
            for resource, amount in amounts.items():
                totals[tuple(names[each] for each in by), resource] += amount
    rows = [
        UsageRow(**dict(zip(by, names, strict=True)), resource=resource, hours=_hours(resource, total))
        for (names, resource), total in sorted(totals.items())
    ]
    since, until = days.start * DAY, min(max(days.start, days.stop) * DAY, now)
    stored_at = format_time(stored.current.time) if stored.current else None
    return UsageReport(format_time(since), format_time(until), stored_at, by, rows, stored.notes)


def _hours(resource: str, amount_seconds: float) -> float:
    return round(in_whole_units(resource, amount_seconds) / 3600 / (2**30 if counts_bytes(resource) else 1), 4)
