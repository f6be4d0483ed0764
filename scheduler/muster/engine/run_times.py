"""Times each gang's run against its queue's `muster/min-run-time` and `muster/max-run-time`."""

from math import inf

from muster.codec.fields import format_time
from muster.engine.context import Context
from muster.engine.evictions import EVICTION_BACKOFF, Evictions
from muster.framework.intents import RecordEvent
from muster.model.durations import format_duration
from muster.model.objects import Time
from muster.model.refusals import Change
from muster.state.entries import BOUND, GangKey
from muster.state.gangs import Gang

_LONGEST_NOTICE = 1800.0
"""A gang is warned when a tenth of its time is left, or this many seconds if that is less."""


class RunTimes:
    def __init__(self, context: Context, evictions: Evictions) -> None:
        self._context, self._evictions = context, evictions
        self._spared: set[GangKey] = set()
        self._reported: dict[GangKey, tuple[str, Time]] = {}

    def forget(self, key: GangKey) -> None:
        self._spared.discard(key)
        self._reported.pop(key, None)

    def review(self, gang: Gang) -> None:
        if not (gang.placed and gang.policy.times_runs):
            gang.run.time_from(None)
        elif self._start_clock(gang):
            self._watch_minimum(gang)
            if gang.deadline < inf:
                self._watch_deadline(gang)

    def _start_clock(self, gang: Gang) -> bool:
        """The start is taken from the pods' status, which a tenant cannot write. It outlasts the pod that gave it."""
        starts = gang.run.began, *(entry.pod.started for entry in gang.placed.values())
        if (began := min(filter(None, starts), default=None)) != gang.run.began:
            gang.run.time_from(began)
            self._context.state.ledger.note_policy(gang)
        return began is not None

    def _watch_minimum(self, gang: Gang) -> None:
        context = self._context
        if context.now < gang.spared_until:
            self._spared.add(gang.key)
            context.timers.set(gang.key, gang.spared_until)
        elif gang.key in self._spared:
            self._spared.remove(gang.key)
            context.state.ledger.note_policy(gang)
            context.state.changes.add(Change.PODS)

    def _watch_deadline(self, gang: Gang) -> None:
        context, limit = self._context, gang.policy.max_run_time
        warning_at = gang.deadline - min(limit / 10, _LONGEST_NOTICE)
        rule = f"the time limit of {format_duration(limit)} of queue {gang.queue}"
        if context.now < warning_at:
            context.timers.set(gang.key, warning_at)
        elif context.now < gang.deadline:
            context.timers.set(gang.key, gang.deadline)
            self._report(gang, "TimeLimitNear", f"The gang will be stopped at {format_time(gang.deadline)}, by {rule}.")
        elif not context.settings.evict:
            self._report(gang, "TimeLimit", f"The gang has reached {rule}. It runs on, since evictions are turned off.")
        elif not context.state.eviction_backoff_until.keys().isdisjoint(gang.placed):
            context.timers.set(gang.key, context.now + EVICTION_BACKOFF)
        elif victims := [entry for entry in gang.placed.values() if entry.state is BOUND]:
            self._report(gang, "TimeLimit", f"The gang has reached {rule}, and is stopped.")
            context.stats.counts["time_limits"] += 1
            self._evictions.stop(gang, victims, f"its gang has reached {rule}")

    def _report(self, gang: Gang, reason: str, message: str) -> None:
        """Tells the gang, and its Job, once for each deadline."""
        if self._reported.get(gang.key) != (reason, gang.deadline):
            self._reported[gang.key] = reason, gang.deadline
            job = self._context.state.catalog.by_uid(gang.group.job) if gang.group and gang.group.job else None
            for target in filter(None, (gang.ref, job.ref if job else None)):
                self._context.emit(RecordEvent(target, reason, message, warning=True))
