"""Carries a placement through its phases: prepare, wait for every member, and bind."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from muster.actions.decisions import Placed
from muster.codec.annotations import BORROWS, HAS_TURN, LENT_FOR, PLACED_IN, SUPERSEDES
from muster.codec.fields import format_time
from muster.engine.bind_queue import BindQueue
from muster.engine.bind_waits import AWAITING_DRY_RUN, BindWaits, bind_refusal
from muster.engine.context import Context
from muster.engine.events import Answer
from muster.engine.preparation import Preparation, Rollback, end_failed_write
from muster.framework.intents import BOUND_BY_MUSTER, Bind, Create, Log, Patch, Read, RecordEvent
from muster.model.durations import format_duration
from muster.model.objects import Labels, Ref, Time
from muster.model.refusals import Change, Reason, Refusal
from muster.state.entries import Entry, GangKey, State
from muster.state.gangs import Gang

PREPARE_LIMIT = 600.0

_RECENT_WAITS = 10_000


@dataclass(eq=False)
class _Commit:
    """Members that are placed, none of which is bound until all are ready."""

    gang: Gang
    members: list[str]
    annotations: dict[str, str]
    deadline: Time
    is_minimum: bool
    preparation: Preparation
    awaited: Refusal | None = None
    nodes: list[object] = field(default_factory=list)
    """What the rules read of each member's node, when the wait began."""
    dry_run_pending: set[str] | None = None


class Binder:
    def __init__(self, context: Context, on_give_back: Callable[[list[Entry]], None]) -> None:
        self._context, self._ledger, self._on_give_back = context, context.state.ledger, on_give_back
        self._commits: dict[GangKey, list[_Commit]] = {}
        self._in_doubt: dict[str, str] = {}
        self.rollback = Rollback(context)
        self.queue = BindQueue(context)
        self.waits = BindWaits(context, self.queue)

    def start(self, placed: Placed) -> None:
        gang, context = placed.gang, self._context
        context.stats.counts["placements"] += len(placed.members)
        context.state.changes.add(Change.PODS)
        if not gang.has_bound_member:
            gang.run.restart()  # This is a new run, though pods of the last one may still be terminating.
            gang.run.forget_size()
        is_minimum = not gang.can_spare(self._assumed(placed.members))
        if is_minimum and len(context.stats.waits) < _RECENT_WAITS:
            context.stats.waits.append(context.now - gang.created)
        gang.run.note_size(gang.used)
        gang.is_charged = True
        marks = {PLACED_IN: gang.queue, HAS_TURN: "true"} if placed.has_turn else {PLACED_IN: gang.queue}
        if placed.borrows:
            length = gang.run_length(entry.pod for entry in self._assumed(placed.members))
            marks |= {BORROWS: "true", LENT_FOR: format_duration(length)}
        commit = _Commit(gang, placed.members, marks, context.now + PREPARE_LIMIT, is_minimum, Preparation(context))
        self._commits.setdefault(gang.key, []).append(commit)
        self._advance(commit, is_new=True)

    def review(self, key: GangKey) -> None:
        for commit in list(self._commits.get(key, ())):
            self._advance(commit)

    def review_all(self) -> None:
        for key in list(self._commits):
            self.review(key)

    def awaited(self, gang: Gang) -> dict[str, Refusal]:
        """Why each member that has a node is not bound to it yet."""
        return {uid: each.awaited for each in self._commits.get(gang.key, ()) if each.awaited for uid in each.members}

    def wants_bind(self, bind: Bind) -> bool:
        """Whether a bind that has failed is still worth trying: its node may have gone, or been filled by others."""
        return any(self._is_intact(entry) for entry in self._assumed([bind.pod.uid]))

    def wants_write(self, target: Ref) -> bool:
        """Whether a placement still waits for a write to this volume or claim, or one is being taken back."""
        commits = (each for commits in self._commits.values() for each in commits)
        return target in self.rollback or any(target in each.preparation for each in commits)

    def answer(self, answer: Answer) -> None:
        self.queue.unanswered -= isinstance(answer.request, Bind)
        match answer.request:
            case Bind(dry_run=True) as bind:
                self._dry_run_answered(bind, answer)
                self.waits.answer(bind, answer)
            case Bind() as bind:
                self._bound(bind, answer)
            case Read(target) if target.uid in self._in_doubt:
                self._read(target.uid, self._in_doubt.pop(target.uid))
            case Patch(target) | Create(target) if not answer.ok:
                end_failed_write(target, answer, self._context)
                if not answer.withdrawn:
                    self._unprepared(target, answer)

    def forget(self, key: GangKey) -> None:
        self._commits.pop(key, None)
        self.waits.forget(key)

    def reset(self) -> None:
        """Forgets every placement.

        A pod that has not been seen on a node by the time that we lead again was not bound.
        """
        assumed = [entry for entry in self._ledger.entries.values() if entry.gang and entry.state is State.ASSUMED]
        self._ledger.put_all(entry.waiting() for entry in assumed)
        self._commits.clear()
        self._in_doubt.clear()
        self._context.state.pending_writes.clear()
        self._on_give_back(assumed)
        for part in self.rollback, self.queue, self.waits:
            part.reset()

    def _advance(self, commit: _Commit, is_new: bool = False) -> None:
        context, entries = self._context, self._assumed(commit.members)
        if len(entries) < len(commit.members) or (not is_new and not self._still_stands(commit, entries)):
            self._abandon(commit, None)
            return
        try:
            commit.awaited = commit.preparation.advance(entries)
            annotations = [] if commit.awaited else self._annotations(commit, entries)
        except Exception as error:
            context.emit(Log("error", f"preparing {commit.gang.key} failed", {"exception": repr(error)}))
            commit.awaited = Refusal(rule="error", reason=Reason.ERROR, text=f"Preparing it failed: {error!r}")
        if commit.awaited and (not commit.awaited.cured_by or context.now >= commit.deadline):
            self._abandon(commit, commit.awaited)
        elif commit.awaited:
            self._wait(commit, commit.awaited)
        elif not commit.gang.needs_dry_run or commit.dry_run_pending == set():
            self._close(commit)
            self._bind(commit, entries, annotations, dry_run=False)
        elif commit.dry_run_pending is None:
            commit.dry_run_pending = set(commit.members)
            self._wait(commit, AWAITING_DRY_RUN)
            self._bind(commit, entries, annotations, dry_run=True)

    def _unprepared(self, target: Ref, answer: Answer) -> None:
        self.rollback.failed(target, answer)
        for commit in [each for commits in self._commits.values() for each in commits if target in each.preparation]:
            if refusal := commit.preparation.failed(target, answer):
                self._abandon(commit, refusal)
            else:
                self._context.change(commit.gang)

    def _still_stands(self, commit: _Commit, entries: list[Entry]) -> bool:
        """Whether the placement is still good. Members may have been lost since, or a node cordoned or relabelled."""
        short = self._context.profile.tiers.all_or_nothing and commit.gang.short()
        return not short and commit.nodes == self._nodes_of(entries) and all(map(self._is_intact, entries))

    def _nodes_of(self, entries: list[Entry]) -> list[object]:
        nodes = (self._ledger.nodes.get(entry.node) for entry in entries)
        return [node and (node.labels, node.taints, node.cordoned, node.maintenance) for node in nodes]

    def _is_intact(self, entry: Entry) -> bool:
        """Whether the member and its node still exist, and the node is not overfull.

        Waiting for volumes can take minutes.
        """
        nodes = self._ledger.nodes
        slot, node = nodes.slot(entry.node), nodes.get(entry.node)
        if slot is None or node is None or entry.pod.deletion_timestamp is not None:
            return False
        return all(nodes.free(name)[slot] >= 0 for name in entry.pod.shape.requests)

    def _wait(self, commit: _Commit, why: Refusal) -> None:
        gang = commit.gang
        commit.nodes = self._nodes_of(self._assumed(commit.members))
        if commit.is_minimum:
            self.waits.begin(gang, why)
        self._context.timers.set(gang.key, commit.deadline)
        self._context.stale[gang.key] = gang

    def _annotations(self, commit: _Commit, entries: list[Entry]) -> list[Labels]:
        """Returns the annotations of each member's bind: those of the whole gang, and those of its own grants."""
        common = _bind_annotations(commit)
        if not any(entry.grants for entry in entries):
            return [common] * len(entries)
        view, allocators = self._context.view(), self._context.profile.tiers.allocators
        return [
            Labels(common | {k: v for each in allocators for k, v in each.bind_annotations(entry, view).items()})
            if entry.grants
            else common
            for entry in entries
        ]

    def _bind(self, commit: _Commit, entries: list[Entry], annotations: list[Labels], dry_run: bool) -> None:
        for entry, own in zip(entries, annotations, strict=True):
            self.queue.send(Bind(entry.pod.ref, entry.node, dry_run, own), entry)
        if not dry_run:
            self.waits.note_sent(commit.gang)

    def _close(self, commit: _Commit) -> None:
        gang = commit.gang
        self._commits[gang.key].remove(commit)
        if not self._commits[gang.key]:
            del self._commits[gang.key]
        if commit.is_minimum:
            self.waits.end(gang)

    def _abandon(self, commit: _Commit, why: Refusal | None) -> None:
        """Gives up a placement of which nothing has been bound, and frees all of its room."""
        self._close(commit)
        self._give_back(commit.gang, self._assumed(commit.members), why)

    def _give_back(self, gang: Gang, entries: list[Entry], why: Refusal | None) -> None:
        context = self._context
        self._ledger.put_all(
            entry.waiting() if entry.pod.deletion_timestamp is None else Entry(entry.pod, State.FINISHED)
            for entry in entries
        )
        self._on_give_back(entries)
        context.state.changes.add(Change.ROOM)
        gang.revision += 1
        context.change(gang)
        if why:
            self.waits.back_off(gang, why)

    def _dry_run_answered(self, bind: Bind, answer: Answer) -> None:
        entry = self._ledger.entries.get(bind.pod.uid)
        for commit in list(self._commits.get(entry.gang, ()) if entry and entry.gang else ()):
            if commit.dry_run_pending and bind.pod.uid in commit.dry_run_pending:
                commit.dry_run_pending.discard(bind.pod.uid)
                if not answer.ok:
                    self._abandon(commit, bind_refusal(bind, answer))
                elif not commit.dry_run_pending:
                    self._context.change(commit.gang)

    def _bound(self, bind: Bind, answer: Answer) -> None:
        context = self._context
        if answer.ok:
            context.emit(
                RecordEvent(
                    bind.pod, "Scheduled", f"Successfully assigned {bind.pod.namespace}/{bind.pod.name} to {bind.node}"
                )
            )
        elif answer.withdrawn or answer.status in (404, 409):
            # It may be bound already, by an earlier try that timed out.
            self._in_doubt[bind.pod.uid] = answer.message
            context.emit(Read(bind.pod))
        else:
            context.stats.counts["bind_refusals"] += 1
            refusal = bind_refusal(bind, answer)
            if gang := self._fail(bind.pod.uid, refusal):
                self.waits.note_refused(gang)
                context.emit(RecordEvent(gang.ref or bind.pod, "BindRefused", refusal.text, warning=True))

    def _read(self, uid: str, conflict: str) -> None:
        self._fail(
            uid,
            Refusal(rule="conflict", reason=Reason.GANG, text=f"A bind failed, and will be tried again: {conflict}"),
        )

    def _fail(self, uid: str, why: Refusal) -> Gang | None:
        """Frees the room of a pod whose bind failed, unless it has been seen on its node meanwhile."""
        entries = self._assumed([uid])
        gang = self._ledger.gangs[entries[0].gang] if entries and entries[0].gang else None
        if gang:
            self._give_back(gang, entries, why)
        return gang

    def _assumed(self, uids: Iterable[str]) -> list[Entry]:
        return [entry for entry in map(self._ledger.entries.get, uids) if entry and entry.state is State.ASSUMED]


def _bind_annotations(commit: _Commit) -> Labels:
    """The annotations that go with each bind. They are written by the bind itself, so no crash can lose them."""
    gang, annotations = commit.gang, dict(commit.annotations)
    if gang.run.last_start and not gang.run.started:
        annotations[SUPERSEDES] = format_time(gang.run.last_start)
    return Labels(BOUND_BY_MUSTER | annotations)
