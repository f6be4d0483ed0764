"""Predicts what the scheduler would do now with each waiting gang, by running an engine that writes nothing."""

import contextlib
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass
from enum import StrEnum

from msgspec.structs import replace

from muster.actions.gang_order import gang_rank
from muster.engine.engine import Engine
from muster.engine.events import Leading
from muster.engine.status.blame import FOREIGN, NAMED, User, key_of, usage_behind
from muster.engine.status.podgroup_status import with_reservation
from muster.engine.status.scale_up import limit_scale_up
from muster.framework.intents import Intent
from muster.framework.scheduler_view import SchedulerView
from muster.model.errors import MusterError
from muster.model.groups import GroupPhase
from muster.model.objects import Time
from muster.model.refusals import Holder, Reason, Refusal, RefusalKind
from muster.quota.pending import outermost_limit
from muster.state.entries import GangKey, State
from muster.state.gangs import Gang

_MAX_STEPS = 10_000
_NOT_IN_LINE = (Reason.GANG, Reason.INVALID, Reason.UNSUPPORTED)


class Prediction(StrEnum):
    """What would happen to a waiting gang if muster ran now."""

    WAITS = "waits"
    PLACED = "would-be-placed"
    """It fits now, and at least one of the members that would be placed has no node in the cluster yet."""
    ADMITTED = "would-be-admitted"
    """It has no pods yet, and its controller would be told to make them."""
    EVICTS = "would-evict"
    """Pods that still run would be evicted for it."""


_PREDICTION_MESSAGES = {
    Prediction.PLACED: "It fits now, and is waiting only for its scheduler.",
    Prediction.ADMITTED: "It has no pods yet, and would be admitted now.",
    Prediction.EVICTS: "Running pods would be evicted to make room for it.",
}


@dataclass(frozen=True)
class HolderUsage:
    """How much one gang uses of the resource that another gang lacks."""

    gang: GangKey | None
    """This is None for the pods of other schedulers."""
    queue: str
    amount: int
    hypothetical: bool
    """The gang does not use this much yet, but it would be placed or admitted first."""
    nominated_by: str = ""
    """The other scheduler that has nominated this pod for a node."""

    def name_for(self, namespace: str) -> str:
        if self.gang is None:
            return FOREIGN
        name = self.gang.name if self.gang.namespace == namespace else str(self.gang)
        return f"{self.nominated_by}'s nominated pod {name}" if self.nominated_by else name


@dataclass(frozen=True)
class GangForecast:
    key: GangKey
    queue: str
    priority: int
    since: Time
    minimum: int
    bound: int
    """This counts the members that have nodes in the cluster, or have succeeded."""
    waiting: int
    """This counts the members that have no node in the cluster."""
    prediction: Prediction
    placement: dict[str, str]
    """This maps the name of each waiting member that would be placed now to its node."""
    refusal: Refusal | None
    """This says why the other members wait. Its message names the holders."""
    holders: tuple[HolderUsage, ...]
    ahead: int | None
    """This counts the waiting gangs of its queue that are served first. It is None unless it waits for room."""
    line: int
    reserved: tuple[str, ...]
    """This lists the node of each member for which room is held."""
    estimated_start: Time | None

    def reason_and_message(self) -> tuple[str, str]:
        """Says in a word, and in full, what it waits for."""
        if self.refusal is None:
            return "Fits", _PREDICTION_MESSAGES[self.prediction]
        return self.refusal.reason, _PREDICTION_MESSAGES.get(self.prediction) or self.refusal.message()


@contextlib.contextmanager
def what_if(engine: Engine, now: Time) -> Iterator[list[Intent]]:
    """Lets a standby engine schedule until it has nothing left to do, and undoes all of that on exit.

    The intents are yielded and never sent, so the cluster is not changed.
    """
    engine.apply(Leading(True), now)
    try:
        intents: list[Intent] = []
        for _ in range(_MAX_STEPS):
            if not engine.pending(now):
                break
            for some in engine.step(now):
                intents += some
        else:
            raise MusterError("the engine did not come to rest on this cluster")
        yield intents
    finally:
        engine.apply(Leading(False), now)


def forecast(engine: Engine, now: Time, only: Container[GangKey] | None = None) -> dict[GangKey, GangForecast]:
    """Predicts the fate of each gang that has waiting members or is not admitted, by queue and in scheduling order.

    The engine must be configured and synced, and must be on standby. Its ledger is left as it was.
    """
    with what_if(engine, now):
        return gang_forecasts(engine.view(now), only)


def gang_forecasts(view: SchedulerView, only: Container[GangKey] | None = None) -> dict[GangKey, GangForecast]:
    """Reads the forecasts from an engine that is inside `what_if`."""
    queues: defaultdict[str, list[Gang]] = defaultdict(list)
    for gang in view.ledger.gangs.values():
        if gang.waiting or gang.refusal or _is_hypothetical(gang):
            queues[gang.queue].append(gang)
    refusals = _refusals_beyond_capability(sorted(queues), view)
    found = {}
    for queue in sorted(queues):
        gangs = sorted(queues[queue], key=lambda gang: _order(gang, view))
        line = {gang.key: place for place, gang in enumerate(filter(_is_in_line, gangs))}
        for gang in gangs:
            if only is None or gang.key in only:
                refusal = refusals.get(gang.key) or (gang.refusal and with_reservation(gang.refusal, gang.hold))
                found[gang.key] = _gang_forecast(gang, refusal, line, view)
    return found


def _refusals_beyond_capability(queues: list[str], view: SchedulerView) -> dict[GangKey, Refusal | None]:
    """Returns the refusals that the daemon would write for gangs that new nodes could not help, for a capability."""
    limited_queues = dict.fromkeys(filter(None, (outermost_limit(queue, view) for queue in queues)))
    return {gang.key: refusal for queue in limited_queues for gang, refusal in limit_scale_up(queue, view)}


def _order(gang: Gang, view: SchedulerView) -> tuple[object, ...]:
    """Sorts gangs in the order in which they are served. Those that fit come first, as they were placed first."""
    return gang.refusal is not None, not gang.incomplete, gang_rank(gang, view)


def _is_in_line(gang: Gang) -> bool:
    return (
        gang.refusal is not None
        and gang.refusal.reason not in _NOT_IN_LINE
        and gang.refusal.kind is not RefusalKind.NO_QUEUE
    )


def _placement(gang: Gang) -> dict[str, str]:
    return {entry.pod.name: entry.node for entry in gang.placed.values() if entry.state is State.ASSUMED}


def _is_hypothetical(gang: Gang) -> bool:
    """Returns whether the gang was placed or admitted only inside `what_if`, and not in the cluster."""
    if gang.placed:
        return any(entry.state is State.ASSUMED for entry in gang.placed.values())
    return gang.run.admitted is not None and bool(gang.group and gang.group.status.phase in (None, GroupPhase.PENDING))


def _prediction(gang: Gang, refusal: Refusal | None, view: SchedulerView) -> Prediction:
    if refusal is None:
        return Prediction.PLACED if gang.placed else Prediction.ADMITTED
    if gang.hold and gang.hold.state is State.HELD:
        evicting_on = view.memo(
            "nodes with new evictions",
            lambda: {each.node for each in view.ledger.leaving.values() if each.pod.deletion_timestamp is None},
        )
        if any(entry.node in evicting_on for entry in gang.held_entries()):
            return Prediction.EVICTS
    return Prediction.WAITS


def _gang_forecast(gang: Gang, refusal: Refusal | None, line: dict[GangKey, int], view: SchedulerView) -> GangForecast:
    placement = _placement(gang)
    holders = _holders(refusal, gang, view) if refusal else ()
    if refusal and holders:
        named = (
            Holder(
                each.name_for(gang.key.namespace) + (", which would go first" if each.hypothetical else ""),
                each.amount,
            )
            for each in holders
        )
        refusal = replace(refusal, holders=tuple(named))
    return GangForecast(
        key=gang.key,
        queue=gang.queue,
        priority=gang.priority,
        since=gang.waiting_since,
        minimum=gang.min_member,
        bound=len(gang.placed) - len(placement) + gang.succeeded,
        waiting=len(gang.waiting) + len(placement),
        prediction=_prediction(gang, refusal, view),
        placement=placement,
        refusal=refusal,
        holders=holders,
        ahead=line.get(gang.key),
        line=len(line),
        reserved=tuple(entry.node for entry in gang.held_entries()),
        estimated_start=gang.hold.start if gang.hold else None,
    )


def _usage(holder: User, amount: int) -> HolderUsage:
    if isinstance(holder, Gang):
        return HolderUsage(holder.key, holder.queue, amount, _is_hypothetical(holder))
    return HolderUsage(key_of(holder), "", amount, False, holder.scheduler if holder else "")


def _holders(refusal: Refusal, gang: Gang, view: SchedulerView) -> tuple[HolderUsage, ...]:
    if (usage := usage_behind(refusal, view)) is None:
        return ()
    largest = view.memo((usage, "largest"), lambda: [_usage(*each) for each in usage.largest(NAMED + 1)])
    return tuple(each for each in largest if each.gang != gang.key)[:NAMED]
