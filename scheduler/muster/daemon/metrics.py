"""Serves /metrics. Every series is made at scrape time, so that none outlives its object."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, PROCESS_COLLECTOR, generate_latest
from prometheus_client.core import Metric

from muster.daemon.daemon import Daemon
from muster.daemon.scheduler_metrics import engine_metrics
from muster.daemon.series import counter, gauge
from muster.daemon.server import LoopMonitor, Response
from muster.engine import overview
from muster.kube.throttled_log import exception_counts
from muster.kube.writer import Urgency
from muster.model.usage import in_whole_units

URGENCY_LABELS = {
    Urgency.SCHEDULING: "scheduling",
    Urgency.CONTROLLERS: "controllers",
    Urgency.REASONS: "status",
    Urgency.STATUS: "status",
    Urgency.EVENTS: "events",
}
"""The values of the label `urgency`. Dashboards depend on them, so they do not follow the enum's names."""
_LOCK_TIMEOUT_S = 2.0


@dataclass
class _Collected:
    families: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


class Metrics:
    def __init__(self, daemon: Daemon, monitor: LoopMonitor) -> None:
        self._daemon = daemon
        self._monitor = monitor
        self._engine_metrics: list[Metric] = []

    def scrape(self) -> Response:
        """Reads the figures on the event loop, and formats them in the server's thread to keep the loop free."""
        families = self._monitor.call_on_loop(self._read)
        families += (*self._daemon.scheduler.timings.registry.collect(), *PROCESS_COLLECTOR.collect())
        return Response(200, generate_latest(_Collected(families)), CONTENT_TYPE_PLAIN_0_0_4)

    async def _read(self) -> list[Metric]:
        """Collects the metrics.

        If a long session keeps the engine busy, its figures are those of the previous scrape.
        """
        scheduler = self._daemon.scheduler
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LOCK_TIMEOUT_S), scheduler.engine_lock:
                view = scheduler.engine.view(time.time())
                scheduler.timings.measure_shares(view)
                self._engine_metrics = await engine_metrics(scheduler.engine, view)
        return [*self._state(), *self._traffic(), *self._usage(), *self._engine_metrics]

    def _state(self) -> Iterator[Metric]:
        daemon, scheduler = self._daemon, self._daemon.scheduler
        leading = {each.role: bool(each.term) for each in daemon.leaderships}
        yield gauge("muster_leading", "Whether this replica may write.", leading, "role")
        served_by_volcano = {each.role: bool(each.served_by_volcano) for each in daemon.leaderships}
        yield gauge(
            "muster_volcano_running", "Whether we stand by for Volcano's Deployment.", served_by_volcano, "role"
        )
        yield gauge("muster_synced", "Whether every watch is listed and live.", scheduler.watch_set.synced)
        valid = bool(daemon.configuration.profile) and not daemon.configuration.error
        yield gauge("muster_configuration_valid", "Whether the latest configuration is in use.", valid)
        waited = scheduler.watch_set.oldest_event()
        yield gauge("muster_oldest_event_seconds", "The age of the oldest unprocessed watch event.", waited)
        yield gauge("muster_loop_stall_seconds", "The longest stall in the last minute.", self._monitor.longest_stall)
        yield counter("muster_audits", "Recounts of the ledger.", scheduler.audits)
        yield counter("muster_audit_differences", "Differences found and repaired.", scheduler.audit_differences)
        yield counter("muster_internal_errors", "Exceptions that were survived.", exception_counts, "doing")

    def _traffic(self) -> Iterator[Metric]:
        daemon, writer = self._daemon, self._daemon.writer
        listings: Counter[str] = Counter()
        for watch in daemon.watches:
            listings[watch.collection.plural] += watch.listings
        yield counter("muster_listings", "Complete listings.", listings, "resource")
        intents = daemon.scheduler.dispatcher.intents
        yield counter("muster_intents", "What the scheduler did, or in shadow would have done.", intents, "intent")
        replies: Counter[tuple[str, str]] = Counter()
        for (urgency, code), count in writer.replies.items():
            replies[URGENCY_LABELS[urgency], str(code)] += count
        yield counter("muster_requests", "Requests by their answer; 0 is none.", replies, "urgency", "code")
        backlog: Counter[str] = Counter()
        for urgency, label in URGENCY_LABELS.items():
            backlog[label] += writer.backlog(urgency)
        yield gauge("muster_requests_pending", "Requests waiting or in flight.", backlog, "urgency")
        yield counter("muster_events_dropped", "Events dropped from a full backlog.", writer.dropped_events)

    def _usage(self) -> Iterator[Metric]:
        """Only the leader reports use, so that a sum over the replicas counts nothing twice."""
        scheduler = self._daemon.scheduler
        table = overview.usage(scheduler.engine, time.time()) if scheduler.term else {}
        used = {(*key, name): in_whole_units(name, each) for key, row in table.items() for name, each in row.items()}
        labels = "queue_name", "job_namespace", "resource"
        yield counter("muster_usage_seconds", "Cores, bytes or devices in use, times seconds.", used, *labels)
        yield counter("muster_usage_store_errors", "Failures to read or store use.", scheduler.usage_recorder.errors)
