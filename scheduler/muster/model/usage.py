"""Recorded use: how much of each resource the queues and namespaces have held, and for how long."""

from typing import NamedTuple

from msgspec import Struct

from muster.model.objects import Time
from muster.model.resources import CPU

USAGE_CONFIGMAP = "muster-usage"
DAY = 24 * 3600
DAYS_KEPT = 400
OTHERS = "(others)"
"""Stands for the smallest namespaces, or queues, when there are too many to store by name."""


class Consumer(NamedTuple):
    queue: str
    namespace: str


UsageTable = dict[Consumer, dict[str, float]]
"""A number for each consumer and resource. Amounts are in the units of `Resources`."""

Days = dict[int, UsageTable]
"""Amounts times seconds, by the number of the day. Day 0 is 1 January 1970, in UTC."""


class UsageRecord(Struct, frozen=True, kw_only=True):
    """Use until `time`. Use after that follows from the rates, so a record stays true until a rate changes."""

    time: Time = 0.0
    days: Days = {}
    rates: UsageTable = {}
    """The amounts in use at that time."""
    recent: dict[str, dict[str, float]] = {}
    """Each queue's own amounts at that time, averaged over a past that decays with the configured half-life."""
    runs: dict[str, tuple[float, ...]] = {}
    """The seconds of the latest runs of each kind of work, from which lengths are predicted."""


def day_of(time: Time) -> int:
    return int(time // DAY)


def add_to(table: UsageTable, consumer: Consumer, amounts: dict[str, float]) -> None:
    row = table.setdefault(consumer, {})
    for resource, amount in amounts.items():
        row[resource] = row.get(resource, 0.0) + amount


def in_whole_units(resource: str, amount: float) -> float:
    """Converts thousandths of a cpu to cores. Every other resource is counted in whole units already."""
    return amount / 1000 if resource == CPU else amount
