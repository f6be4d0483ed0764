"""What a gang's PodGroup should say."""

from collections import Counter

from msgspec.structs import replace

from muster.codec.fields import format_time
from muster.codec.groups import as_stored
from muster.codec.native_groups import as_stored_natively
from muster.engine.lifecycle import is_complete
from muster.model.groups import GroupCondition, GroupPhase, GroupStatus, HoldRecord, PodGroup
from muster.model.history import STARTED, History, HistoryEntry, merged
from muster.model.objects import Time
from muster.model.pods import PodPhase
from muster.model.refusals import Reason, Refusal
from muster.state.entries import State
from muster.state.gangs import Gang, Hold, HoldTerms

RECORDED_NODES = 1000
"""Annotations are limited in size. A longer list is cut, and the next leader plans the rest anew."""

_HALF_HOUR = 1800
_LOSING, _LOST = "losing-members", "lost-members"
_MEANWHILE = {
    HoldTerms.FIRM: "",
    HoldTerms.DISTANT: "Its start is far off, so other work may still use that room. ",
    HoldTerms.OPEN: "A pod in its way may not end for a long time, so other work may still use that room. ",
}
_SCHEDULED = GroupCondition("Scheduled", "Scheduled", "Its minimum of members have nodes.")


def phase_of(gang: Gang) -> GroupPhase:
    if is_complete(gang):
        return GroupPhase.COMPLETED
    live = any(entry.state is not State.FINISHED for entry in (*gang.placed.values(), *gang.ended.values()))
    on_nodes = sum(entry.state is State.BOUND for entry in gang.placed.values()) + len(gang.ended)
    if gang.run.started and gang.placed and gang.short():
        return GroupPhase.UNKNOWN if gang.waiting and gang.refusal else GroupPhase.RUNNING
    # A victim runs on until its eviction lands, and that may be refused.
    chosen = sum(entry.state is State.LEAVING and entry.pod.deletion_timestamp is None for entry in gang.ended.values())
    if live and (gang.run.started or (on_nodes >= gang.min_member and gang.short() <= chosen)):
        return GroupPhase.RUNNING
    return GroupPhase.PENDING if gang.run.admitted is None else GroupPhase.INQUEUE


def lost_members(gang: Gang) -> Refusal | None:
    """Says that a started gang is short of members, and that no pod is waiting to replace them."""
    if gang.waiting or not (gang.run.started and gang.placed) or not (short := gang.short()):
        return None
    leaving = [entry for entry in gang.ended.values() if entry.state is State.LEAVING]
    if any(entry.pod.deletion_timestamp is None for entry in leaving):
        return None  # A victim runs on until its eviction lands.
    text = f"It lacks {short} of the {gang.min_member} members that it needs, and no replacement exists"
    return Refusal(
        rule=_LOSING if leaving else _LOST, reason=Reason.GANG, text=f"{text} yet." if leaving else f"{text}."
    )


def hold_record(gang: Gang, now: Time) -> HoldRecord | None:
    nodes = tuple(sorted({entry.node for entry in gang.held_entries()})) if gang.hold else ()
    if gang.hold and gang.hold.state is State.HELD:
        return HoldRecord("eviction", nodes if len(nodes) <= RECORDED_NODES else ())
    before = gang.group.hold if gang.group else gang.only_pod and gang.only_pod.hold
    since = before.gained if before and before.gained else now // _HALF_HOUR * _HALF_HOUR
    return HoldRecord("reservation", nodes[:RECORDED_NODES], since) if nodes else None


def with_reservation(refusal: Refusal, hold: Hold | None) -> Refusal:
    if hold is None or hold.state is not State.RESERVED:
        return refusal
    when = f", and it should start by {format_time(hold.start)}" if hold.start else ""
    note = f"Room is being reserved for it as it frees up{when}. {_MEANWHILE[hold.terms]}{refusal.note}"
    return replace(refusal, note=note.strip())


def desired_group(gang: Gang, group: PodGroup, refusal: Refusal | None, message: str, now: Time) -> PodGroup:
    phase, phases = phase_of(gang), Counter(entry.pod.phase for entry in gang.members())
    if refusal and refusal.rule == _LOST:
        phase = GroupPhase.UNKNOWN
    condition = _SCHEDULED if phase in (GroupPhase.RUNNING, GroupPhase.COMPLETED) else None
    if refusal and (gang.short() or not gang.size or gang.run.admitted is None):
        reason = "NotEnoughResources" if refusal.reason is Reason.UNSCHEDULABLE else refusal.reason
        condition = GroupCondition("Unschedulable", reason, message)
    status = GroupStatus(
        phase, phases[PodPhase.RUNNING], phases[PodPhase.SUCCEEDED], phases[PodPhase.FAILED], condition
    )
    return replace(
        group,
        status=as_stored_natively(group, status) if group.is_native else as_stored(group.dialect, status),
        admitted=_whole_seconds(gang.run.admitted) if group.min_resources else None,
        started=gang.run.last_start if gang.run.started else None,
        scheduled_minimum=gang.run.scheduled_minimum,
        hold=hold_record(gang, now),
        history=_history(gang, group),
        estimated_start=_whole_seconds(gang.hold.start if gang.hold else None),
    )


def _history(gang: Gang, group: PodGroup) -> History:
    if not (group.history or gang.history):
        return ()
    started = [HistoryEntry(gang.run.last_start, STARTED)] if gang.run.started else []
    return merged(group.history, gang.history, started)


def _whole_seconds(time: float | None) -> float | None:
    return None if time is None else float(int(time))
