"""Carries evictions through: tells each victim why, retries refusals, and leaves no gang half evicted."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from muster.actions.decisions import EvictionDecision
from muster.codec.annotations import EVICTED, HISTORY, PREEMPTED_BECAUSE, TIME_LIMIT_REACHED
from muster.codec.fields import format_time
from muster.codec.history import encode_history
from muster.engine.context import Context
from muster.engine.events import Answer
from muster.eviction.disruption_budgets import DisruptionBudgets, is_budget_refusal
from muster.eviction.planning import TERMINATION_SLACK
from muster.framework.intents import Evict, Log, Patch, PatchStatus, RecordEvent
from muster.model import history
from muster.model.history import History, HistoryEntry
from muster.model.objects import Ref, Time
from muster.model.pods import Pod
from muster.model.refusals import Change
from muster.state.entries import Entry, GangKey, State
from muster.state.gangs import Gang
from muster.state.timers import Timers

RETRY = 5.0
EVICTION_BACKOFF = 300.0
"""How long a pod whose eviction kept being refused is not chosen again."""


@dataclass(eq=False)
class _Order:
    """The eviction of some members of one gang."""

    gang: Gang
    why: str
    beneficiary: Gang | None
    whole: bool
    deadline: Time
    pods: set[str] = field(default_factory=set)
    unprotected: Collection[str] = ()
    """The pods that are deleted if a disruption budget refuses their eviction."""
    history: History = ()
    """What it adds to the gang's history, once a pod has gone."""
    marks_pending: int = 0
    refused: set[str] = field(default_factory=set)
    begun: bool = False
    reported: bool = False
    remembered: bool = False

    @property
    def marks_pods(self) -> bool:
        """Whether each pod is told for whom it goes. Its Job reads that, and spends no retry."""
        return bool(self.beneficiary and self.gang.replaces)

    @property
    def is_wanted(self) -> bool:
        """Whether a gang still waits for the room, or stopping now would leave this one half evicted."""
        awaited = self.beneficiary and self.beneficiary.hold and self.beneficiary.waiting
        return bool(awaited) or (self.begun and (self.whole or self.beneficiary is None))

    def request(self, pod: Pod) -> Evict:
        """A grace period of 0 would remove the pod before its containers have stopped, so it gets a second."""
        grace = max(int(self.gang.grace(pod)), 1)
        return Evict(pod.ref, grace if grace < pod.grace or pod.deletion_timestamp else None)


class Evictions:
    def __init__(self, context: Context) -> None:
        self._context, self._ledger = context, context.state.ledger
        self._orders: dict[str, _Order] = {}
        self._marking: dict[str, _Order] = {}
        self._unmarking: set[str] = set()
        self.timers: Timers[str] = Timers()

    def is_chosen(self, uid: str) -> bool:
        return uid in self._orders

    def wants(self, uid: str) -> bool:
        """Whether this pod is still to be evicted, or this PodGroup is still to have its mark set or cleared."""
        order = self._orders.get(uid) or self._marking.get(uid)
        return order.is_wanted if order else uid in self._unmarking

    def start(self, decision: EvictionDecision) -> None:
        stats, beneficiary = self._context.stats, decision.beneficiary
        stats.counts["eviction_plans"] += 1
        stats.last_victims = len(decision.victims)
        by_gang: dict[GangKey, list[Entry]] = {}
        for entry in decision.victims:
            if entry.gang:
                by_gang.setdefault(entry.gang, []).append(entry)
        for key, entries in by_gang.items():
            why = f"{beneficiary.name_for(key.namespace)} {decision.because(self._ledger.gangs[key])}"
            self._begin(self._ledger.gangs[key], entries, why, beneficiary, decision.unprotected)

    def release(self, gang: Gang, victims: Sequence[Entry], why: str) -> None:
        view = self._context.view()
        unprotected = {entry.pod.uid for entry in victims if view.overrides_budget(entry)}
        self._count_as_leaving(victims)
        self._begin(gang, victims, why, None, unprotected)

    def stop(self, gang: Gang, victims: Sequence[Entry], why: str) -> None:
        """Evicts a gang whose time is up, whatever protects it. Its Job reads the mark on the PodGroup, and fails."""
        self._count_as_leaving(victims)
        marks = {TIME_LIMIT_REACHED: why} if gang.group and gang.group.job else {}
        self._begin(gang, victims, why, None, {entry.pod.uid for entry in victims}, marks)

    def resume(self, gang: Gang, marked: Time) -> None:
        """Finishes the eviction of a marked group that a leader left half done, or clears the mark."""
        if not gang.group or gang.group.uid in self._unmarking or any(map(self.is_chosen, gang.ended)):
            return
        context, left = self._context, list(gang.placed.values())
        if any(entry.state is State.ASSUMED for entry in left):
            return  # Replacements are being bound, and may yet make it whole.
        if not (gang.short() and context.settings.evict and any(entry.pod.created <= marked for entry in left)):
            self._unmarking.add(gang.group.uid)
            context.emit(_annotate(gang.group.ref, {EVICTED: None}))
        elif DisruptionBudgets(context.view()).objection(
            left
        ) or not context.state.eviction_backoff_until.keys().isdisjoint(gang.placed):
            context.timers.set(gang.key, context.now + 2 * RETRY)
        else:
            self.release(gang, left, "the rest of its gang had been evicted")

    def answer(self, answer: Answer) -> None:
        request = answer.request
        if isinstance(request, Patch):
            self._unmarking.discard(request.target.uid)
            if order := self._marking.pop(request.target.uid, None):
                order.marks_pending -= 1
                if not order.marks_pending:
                    self._send(order)
        elif isinstance(request, Evict) and (order := self._orders.get(request.pod.uid)):
            if (
                not request.overrides_budget
                and request.pod.uid in order.unprotected
                and is_budget_refusal(answer.message)
            ):
                self._context.emit(replace(request, overrides_budget=True))
                return
            if answer.ok:
                how = (
                    "Deleted in spite of its disruption budget"
                    if request.overrides_budget
                    else "Evicted through the Eviction API"
                )
                self._context.stats.counts["evictions"] += 1
                self._remember(order)
                self._context.emit(RecordEvent(request.pod, "Evicted", f"{how}, because {order.why}.", warning=True))
            if answer.ok or answer.status in (404, 409):
                order.begun = order.begun or answer.ok
            else:
                self._refused(order, request, answer)
            self.timers.set(request.pod.uid, self._context.now + RETRY)

    def tick(self) -> None:
        now, eviction_backoff_until = self._context.now, self._context.state.eviction_backoff_until
        for uid in self.timers.due(now):
            entry, order = self._ledger.entries.get(uid), self._orders.get(uid)
            if order is None:
                eviction_backoff_until.pop(uid, None)
            elif entry is None or entry.state is not State.LEAVING or entry.pod.deletion_timestamp is not None:
                del self._orders[uid]
                eviction_backoff_until.pop(uid, None)
                if self._ledger.gangs.get(order.gang.key) is order.gang:
                    self._context.change(order.gang)
            elif uid in order.refused:
                self._retry(order, entry)
            else:
                self.timers.set(uid, now + RETRY)

    def reset(self) -> None:
        for uid in list(self._orders):
            self._cancel(uid)
            self.timers.cancel(uid)
        self._context.state.eviction_backoff_until.clear()
        self._marking.clear()
        self._unmarking.clear()

    def _remember(self, order: _Order) -> None:
        gang = order.gang
        if not order.remembered and self._ledger.gangs.get(gang.key) is gang:
            order.remembered = True
            gang.history = history.merged(gang.history, order.history)
            if group := gang.group:  # It is written at once, since the group may not outlive its pods for long.
                written = {HISTORY: encode_history(history.merged(group.history, gang.history))}
                self._context.emit(PatchStatus(group.ref, {"metadata": {"uid": group.uid, "annotations": written}}))

    def _count_as_leaving(self, victims: Sequence[Entry]) -> None:
        self._ledger.put_all(entry.moved_to(State.LEAVING) for entry in victims)
        self._context.state.changes.add(Change.ROOM)

    def _begin(
        self,
        gang: Gang,
        victims: Sequence[Entry],
        why: str,
        beneficiary: Gang | None,
        unprotected: Collection[str],
        group_marks: Mapping[str, str] = {},
    ) -> None:
        context = self._context
        deadline = context.now + max(gang.grace(entry.pod) for entry in victims) + TERMINATION_SLACK
        order = _Order(
            gang, why, beneficiary, len(victims) > 1 and not gang.placed, deadline, {e.pod.uid for e in victims}
        )
        order.begun, order.unprotected = beneficiary is None, unprotected
        order.history = _history_of_eviction(gang, len(victims), why, context.now)
        self._orders |= dict.fromkeys(order.pods, order)
        context.change(gang)
        fields = {"gang": str(gang.key), "queue": gang.queue, "pods": len(victims), "because": why}
        fields |= {"for": str(beneficiary.key), "for_queue": beneficiary.queue} if beneficiary else {}
        context.emit(Log("info", "evicting", fields))
        if gang.group and beneficiary:
            context.emit(
                RecordEvent(
                    gang.group.ref, "Evicted", f"{len(victims)} of its pods are evicted, because {why}.", warning=True
                )
            )
        # The marks go first. That on the group lets a new leader tell a half-evicted gang from one that lost a pod.
        # The pods carry the history too, because their Job may end, and delete its group, as soon as one has gone.
        pod_marks = {PREEMPTED_BECAUSE: why, HISTORY: encode_history(order.history)}
        marks = [_annotate(entry.pod.ref, pod_marks) for entry in victims if order.marks_pods]
        if order.whole:
            group_marks = {**group_marks, EVICTED: format_time(context.now)}
        if group_marks and gang.group:
            marks.append(_annotate(gang.group.ref, group_marks))
        for mark in marks:
            if self._marking.setdefault(mark.target.uid, order) is order:
                order.marks_pending += 1
                context.emit(mark)
        if not order.marks_pending:
            self._send(order)

    def _send(self, order: _Order) -> None:
        # The pods that need their budget's consent go first, while it has evictions left.
        for uid in sorted(order.pods, key=lambda uid: (uid in order.unprotected, uid)):
            if (entry := self._ledger.entries.get(uid)) and order.is_wanted:
                self._context.emit(order.request(entry.pod))
            else:
                order.refused.add(uid)
                self.timers.set(uid, self._context.now)

    def _refused(self, order: _Order, request: Evict, answer: Answer) -> None:
        order.refused.add(request.pod.uid)
        if not order.reported and not answer.withdrawn:
            order.reported = True
            message = f"Its eviction, because {order.why}, was refused, and will be tried again: {answer.message}"
            self._context.emit(RecordEvent(request.pod, "EvictionRefused", message, warning=True))
            if order.beneficiary and (ref := order.beneficiary.ref):
                message = f"An eviction from {order.gang.name_for(ref.namespace)} was refused, and will be tried again."
                self._context.emit(RecordEvent(ref, "EvictionRefused", message, warning=True))

    def _retry(self, order: _Order, entry: Entry) -> None:
        context, uid = self._context, entry.pod.uid
        overdue = context.now >= order.deadline
        if overdue and uid not in context.state.eviction_backoff_until:
            context.state.eviction_backoff_until[uid] = context.now + EVICTION_BACKOFF
            context.state.changes.add(Change.ROOM)
        # A pod that cannot be evicted counts for its gang again, which may then be made whole instead.
        if not overdue and order.is_wanted:
            order.refused.discard(uid)
            context.emit(order.request(entry.pod))
        else:
            self._cancel(uid)
            self.timers.set(uid, context.now + EVICTION_BACKOFF)
            if order.marks_pods:
                context.emit(_annotate(entry.pod.ref, {PREEMPTED_BECAUSE: None, HISTORY: None}))

    def _cancel(self, uid: str) -> None:
        order, entry = self._orders.pop(uid), self._ledger.entries.get(uid)
        if entry and entry.state is State.LEAVING and entry.pod.deletion_timestamp is None:
            self._ledger.put(uid, entry.moved_to(State.BOUND))
            self._context.state.changes.add(Change.ROOM)
            self._context.change(self._ledger.gangs[entry.gang] if entry.gang else order.gang)


def _history_of_eviction(gang: Gang, count: int, why: str, now: Time) -> History:
    started = [HistoryEntry(gang.run.last_start, history.STARTED)] if gang.run.last_start else []
    return history.merged(
        started, [HistoryEntry(now, history.EVICTED, f"{count} pod{'s' * (count != 1)}, because {why}")]
    )


def _annotate(ref: Ref, annotations: Mapping[str, str | None]) -> Patch:
    return Patch(ref, {"metadata": {"uid": ref.uid, "annotations": dict(annotations)}})
