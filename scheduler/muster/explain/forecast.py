"""What an engine that stands by would do if it led now, and how each waiting gang would then stand."""

import contextlib
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass
from enum import StrEnum

from msgspec.structs import replace

from muster.actions.gang_order import gang_rank
from muster.engine.engine import Engine
from muster.engine.events import Leading
from muster.engine.status.blame import FOREIGN, NAMED, held_by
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
    WAITS = "waits"
    PLACED = "would-be-placed"
    """It fits now. It has no nodes in the cluster, or not all that it would get."""
    ADMITTED = "would-be-admitted"
    """It has no pods yet, and its controller would be told to make them."""
    EVICTS = "would-evict"
    """Pods that still run would be evicted for it."""


@dataclass(frozen=True)
class HolderUsage:
    """What one gang holds of the resource that another lacks."""

    gang: GangKey | None
    """None for other schedulers' pods."""
    queue: str
    amount: int
    hypothetical: bool
    """It does not hold all this yet: it would be placed, or admitted, first."""

    def name_for(self, namespace: str) -> str:
        if self.gang is None:
            return FOREIGN
        return self.gang.name if self.gang.namespace == namespace else str(self.gang)


@dataclass(frozen=True)
class GangForecast:
    key: GangKey
    queue: str
    priority: int
    since: Time
    minimum: int
    bound: int
    """Members that have nodes in the cluster, or have succeeded."""
    waiting: int
    """Members that have no node in the cluster."""
    prediction: Prediction
    placement: dict[str, str]
    """The node that each of those would get now, by the pod's name."""
    refusal: Refusal | None
    """Why the rest wait. Its message names the holders."""
    holders: tuple[HolderUsage, ...]
    ahead: int | None
    """How many waiting gangs of its queue are served before it. None if room is not what it waits for."""
    line: int
    reserved: tuple[str, ...]
    """The node of each member for which room is held."""
    estimated_start: Time | None


@contextlib.contextmanager
def what_if(engine: Engine, now: Time) -> Iterator[list[Intent]]:
    """Lets the engine lead until it comes to rest, sends none of its intents, and takes it all back afterwards."""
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
    """Each gang that has members without a node, or is not admitted, by queue and in the order of service.

    The engine must be configured and synced, and must not lead. It is left so, with the ledger that it had.
    """
    with what_if(engine, now):
        return gang_forecasts(engine.view(now), only)


def gang_forecasts(view: SchedulerView, only: Container[GangKey] | None = None) -> dict[GangKey, GangForecast]:
    """During a rehearsal."""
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
                refusal = refusals.get(gang.key) or gang.refusal
                found[gang.key] = _gang_forecast(gang, refusal, line, view)
    return found


def _refusals_beyond_capability(queues: list[str], view: SchedulerView) -> dict[GangKey, Refusal | None]:
    limited_queues = dict.fromkeys(filter(None, (outermost_limit(queue, view) for queue in queues)))
    return {gang.key: refusal for queue in limited_queues for gang, refusal in limit_scale_up(queue, view)}


def _order(gang: Gang, view: SchedulerView) -> tuple[object, ...]:
    """Those that fit have been served already."""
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
    """Whether it owes its place, or its admission, to the rehearsal."""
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


def _holders(refusal: Refusal, gang: Gang, view: SchedulerView) -> tuple[HolderUsage, ...]:
    scope, held = held_by(refusal, gang, view)

    def largest() -> list[HolderUsage]:
        ranked = sorted(held.items(), key=lambda each: (-each[1], each[0].key if each[0] else ()))
        return [
            HolderUsage(holder.key, holder.queue, amount, _is_hypothetical(holder))
            if holder
            else HolderUsage(None, "", amount, False)
            for holder, amount in ranked[: NAMED + 1]
        ]

    return tuple(each for each in view.memo(("largest", scope), largest) if each.gang != gang.key)[:NAMED]
