"""Evicts the bound members of a gang that cannot reach its minimum, so that others can use their room."""

from muster.engine.context import Context
from muster.engine.evictions import Evictions
from muster.eviction.disruption_budgets import DisruptionBudgets
from muster.framework.intents import RecordEvent
from muster.model.objects import Time
from muster.model.pods import PodPhase
from muster.model.refusals import Reason
from muster.state.entries import GangKey, State
from muster.state.gangs import Gang

UNSTARTED_LIMIT = 30.0
"""How long a gang that has not started may be short of bound members."""

_RETRY = 10.0


class Release:
    def __init__(self, context: Context, evictions: Evictions) -> None:
        self._context, self._evictions = context, evictions
        self._short_since: dict[GangKey, Time] = {}
        self._reported: dict[GangKey, str] = {}

    def reset(self) -> None:
        """Restarts the time limits, which run only while we lead and our watches are in sync."""
        for key in self._short_since:
            self._context.change(self._context.state.ledger.gangs[key])
        self._short_since.clear()

    def forget(self, key: GangKey) -> None:
        self._short_since.pop(key, None)
        self._reported.pop(key, None)

    def review(self, gang: Gang) -> None:
        if gang.group and gang.group.evicted is not None:
            self._evictions.resume(gang, gang.group.evicted)
        limit = self._limit(gang)
        if limit is None:
            self.forget(gang.key)
            return
        now = self._context.now
        deadline = self._short_since.setdefault(gang.key, now) + limit
        if now < deadline:
            self._context.timers.set(gang.key, deadline)
        else:
            self._release(gang)

    def _limit(self, gang: Gang) -> float | None:
        """How long the gang may stay short of members.

        It is None if the gang is not short, if a bind is outstanding, or if it has started and sets no limit. Its
        controller then decides.
        """
        if not (gang.placed and gang.group and self._context.profile.tiers.all_or_nothing and gang.short()):
            return None
        if any(entry.state is State.ASSUMED for entry in gang.placed.values()):
            return None
        if not gang.run.started:
            return 0.0 if gang.bind_wait and gang.bind_wait.reason is Reason.BIND_REFUSED else UNSTARTED_LIMIT
        branch = self._context.state.queues.get(gang.queue)
        limits = (gang.group.short_limit, *(each.queue.short_limit for each in (branch.lineage() if branch else ())))
        return next((limit for limit in limits if limit is not None), None)

    def _release(self, gang: Gang) -> None:
        context, victims = self._context, list(gang.placed.values())
        why = f"it has {len(victims) + gang.succeeded} of the {gang.min_member} members that it needs{_loss(gang)}"
        obstacle = (
            DisruptionBudgets(context.view()).objection(victims)
            if context.settings.evict
            else "evictions are turned off"
        )
        if obstacle:
            context.timers.set(gang.key, context.now + _RETRY)
            self._report(
                gang, "ReleaseBlocked", f"The gang should be released, since {why}. It is not, because {obstacle}."
            )
            return
        self._report(gang, "Released", f"The gang is released, and its other members are evicted, since {why}.")
        context.stats.counts["releases"] += 1
        self._evictions.release(gang, victims, f"its gang was released, since {why}")
        self.forget(gang.key)

    def _report(self, gang: Gang, reason: str, message: str) -> None:
        if self._reported.get(gang.key) != reason and gang.ref:
            self._reported[gang.key] = reason
            self._context.emit(RecordEvent(gang.ref, reason, message, warning=True))


def _loss(gang: Gang) -> str:
    if gang.bind_wait and gang.bind_wait.reason is Reason.BIND_REFUSED:
        return f" ({gang.bind_wait.text})"
    failed = (entry.pod for entry in gang.ended.values() if entry.pod.phase is PodPhase.FAILED)
    lost = max(failed, key=lambda pod: (bool(pod.failure), pod.created), default=None)
    return f" (pod {lost.name} failed: {lost.failure or 'no reason was given'})" if lost else ""
