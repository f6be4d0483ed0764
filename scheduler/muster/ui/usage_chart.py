"""Reads the recorded use for the page's chart, at most once a minute."""

import asyncio
import time
from collections import defaultdict

from muster.codec.fields import Json, format_time
from muster.explain.usage_report import StoredUsage, days_between, read_usage, usage_report
from muster.kube.client import ApiError
from muster.kube.usage_store import UsageStore
from muster.model.objects import Time
from muster.model.usage import DAY, OTHERS

_DAYS_SHOWN = 30
_QUEUES_SHOWN = 8
_REFRESH_S = 60.0


class UsageChart:
    def __init__(self, store: UsageStore) -> None:
        self.stored = StoredUsage(None, {}, [])
        self.data: Json = {}
        self._store, self._due = store, 0.0

    async def refresh(self) -> None:
        if time.monotonic() < self._due:
            return
        self._due, now = time.monotonic() + _REFRESH_S, time.time()
        days = days_between(now - (_DAYS_SHOWN - 1) * DAY, now, now)
        try:
            self.stored = await read_usage(self._store, days)
        except ApiError as error:
            self.stored = StoredUsage(None, {}, [error.line()])
        self.data = await asyncio.to_thread(chart_data, self.stored, days, now)


def chart_data(stored: StoredUsage, days: range, now: Time) -> Json:
    """For each resource, the hours of its largest queues on each day."""
    dates = [format_time(day * DAY)[:10] for day in days]
    hours: defaultdict[str, dict[str, list[float]]] = defaultdict(dict)
    for row in usage_report(stored, days, ("queue", "day"), now).rows:
        hours[row.resource].setdefault(str(row.queue), [0.0] * len(dates))[dates.index(str(row.day))] = row.hours
    series = {resource: _largest(queues) for resource, queues in hours.items()}
    return {"days": dates, "series": series, "notes": stored.notes}


def _largest(queues: dict[str, list[float]]) -> list[tuple[str, list[float]]]:
    ranked = sorted(queues.items(), key=lambda each: -sum(each[1]))
    rest = [sum(day) for day in zip(*(hours for _, hours in ranked[_QUEUES_SHOWN:]), strict=True)]
    return ranked[:_QUEUES_SHOWN] + ([(OTHERS, rest)] if rest else [])
