"""Adds up use over time. A change costs one meter's update, and time that passes costs nothing."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from muster.model.objects import Time
from muster.model.resources import NOTHING, PODS, Resources, Tally
from muster.model.usage import DAY, DAYS_KEPT, Consumer, Days, UsageRecord, UsageTable, add_to, day_of
from muster.state.entries import LEAVING, GangKey
from muster.state.gangs import Gang
from muster.state.length_predictor import LengthPredictor
from muster.state.recent_use import RecentUse


@dataclass(slots=True)
class _Meter:
    read_at: Time
    """Its use has been added to the totals up to this time."""
    rates: Tally = field(default_factory=Tally)


class UsageHistory:
    def __init__(self) -> None:
        self.version = 0
        """Grows when a rate changes."""
        self.lengths, self.recent = LengthPredictor(), RecentUse()
        self._days: Days = {}
        self._since_restored: UsageTable = {}
        self._meters: dict[Consumer, _Meter] = {}
        self._charged: dict[GangKey, tuple[Consumer, Resources]] = {}

    def follow(self, gang: Gang, now: Time) -> None:
        """Charges the gang, from now on, for the members that it has on nodes. Those that are terminating count."""
        if not (gang.used or gang.ended or gang.key in self._charged):
            return
        leaving = (entry.charge for entry in gang.ended.values() if entry.state is LEAVING)
        consumer, amounts = Consumer(gang.queue, gang.key.namespace), Tally.of((gang.used, *leaving))
        amounts.pop(PODS, None)
        before = self._charged.pop(gang.key, (consumer, NOTHING))
        if amounts:
            self._charged[gang.key] = consumer, amounts
        if before != (consumer, amounts):
            self._change_rates(*before, -1, now)
            self._change_rates(consumer, amounts, 1, now)

    def record(self, now: Time) -> UsageRecord:
        """Returns a copy of everything up to now, but for the days that have been dropped."""
        self._read_all(now)
        return UsageRecord(
            time=now,
            days={day: _copy(table) for day, table in self._days.items()},
            rates={consumer: dict(meter.rates) for consumer, meter in self._meters.items() if meter.rates},
            recent=self.recent.by_queue(now),
            runs=dict(self.lengths.runs),
        )

    def since_restored(self, now: Time) -> UsageTable:
        """Returns the amounts times seconds that this process has measured itself."""
        self._read_all(now)
        return _copy(self._since_restored)

    def is_active(self, consumer: Consumer) -> bool:
        return consumer in self._meters and bool(self._meters[consumer].rates)

    def restore(self, record: UsageRecord, now: Time) -> None:
        """Takes the stored record as the truth about the past. The present rates are still those of the gangs."""
        self._days, self._since_restored = carried_forward(record, now).days, {}
        self.lengths.runs = dict(record.runs)
        by_queue: dict[str, Counter[str]] = defaultdict(Counter)
        for consumer, rates in record.rates.items():
            by_queue[consumer.queue].update(rates)
        self.recent.restore(record.recent, by_queue, record.time, now)
        for meter in self._meters.values():
            meter.read_at = now

    def drop_days_before(self, day: int) -> None:
        """Forgets the days that have been archived, and the consumers that were idle in all the others."""
        self._days = {each: table for each, table in self._days.items() if each >= day}
        active = {consumer for table in self._days.values() for consumer in table}
        self._meters = {key: meter for key, meter in self._meters.items() if meter.rates or key in active}
        self._since_restored = {key: row for key, row in self._since_restored.items() if key in self._meters}

    def _change_rates(self, consumer: Consumer, amounts: Resources, sign: int, now: Time) -> None:
        if amounts:
            meter = self._meters.get(consumer) or self._meters.setdefault(consumer, _Meter(now))
            self._read(consumer, meter, now)
            meter.rates.add(amounts, sign)
            self.recent.change(consumer.queue, amounts, sign, now)
            self.version += 1

    def _read_all(self, now: Time) -> None:
        for consumer, meter in self._meters.items():
            self._read(consumer, meter, now)

    def _read(self, consumer: Consumer, meter: _Meter, now: Time) -> None:
        if now <= meter.read_at:
            return  # A clock that steps back must not count any time twice.
        if meter.rates:
            _spread(self._days, consumer, meter.rates, meter.read_at, now)
            add_to(self._since_restored, consumer, _times(meter.rates, now - meter.read_at))
        meter.read_at = now


def carried_forward(record: UsageRecord, now: Time) -> UsageRecord:
    """Returns the record as it would be now, if no rate has changed since it was made."""
    days = {day: _copy(table) for day, table in record.days.items()}
    for consumer, rates in record.rates.items():
        _spread(days, consumer, rates, record.time, now)
    return replace(record, time=max(now, record.time), days=days)


def _spread(days: Days, consumer: Consumer, rates: Mapping[str, float], start: Time, end: Time) -> None:
    """Adds steady use between two times to each day that it touches."""
    for day in range(max(day_of(start), day_of(end) - DAYS_KEPT), day_of(end) + 1):
        if (seconds := min(end, (day + 1) * DAY) - max(start, day * DAY)) > 0:
            add_to(days.setdefault(day, {}), consumer, _times(rates, seconds))


def _times(amounts: Mapping[str, float], factor: float) -> dict[str, float]:
    return {resource: amount * factor for resource, amount in amounts.items()}


def _copy(table: UsageTable) -> UsageTable:
    return {consumer: dict(row) for consumer, row in table.items()}
