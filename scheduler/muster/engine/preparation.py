"""Sends the writes that allocators ask for: those that prepare a placement, and those that take one back."""

from collections.abc import Sequence
from typing import NamedTuple

from muster.engine.context import Context
from muster.engine.events import Answer
from muster.framework.allocator import Allocator, PreparerAllocator
from muster.framework.intents import Create, Log, Patch
from muster.model.objects import Ref, Time
from muster.model.refusals import Reason, Refusal
from muster.state.entries import Entry

ROLLBACK_RETRY = 10.0
_LONGEST_REQUEST = 60.0
"""The API server gives up on a request after this long."""


class _Sent(NamedTuple):
    write: Patch | Create
    reason: Reason


class Preparation:
    """The writes of one placement."""

    def __init__(self, context: Context) -> None:
        self._context, self._pending = context, context.state.pending_writes
        self._sent: dict[Ref, _Sent] = {}
        self._conflicted: set[Ref] = set()
        self._has_begun = False

    def __contains__(self, target: Ref) -> bool:
        return target in self._sent

    def advance(self, entries: Sequence[Entry]) -> Refusal | None:
        """Sends the writes that are due, and returns what is still awaited."""
        granted = [entry for entry in entries if entry.grants]
        if not granted:
            return None
        view = self._context.view()
        asked = [(entry, each) for entry in granted for each in self._context.profile.tiers.allocators]
        waits = [wait for entry, allocator in asked if (wait := allocator.unready(entry, view))]
        if all(wait.cured_by for wait in waits):
            for entry, allocator in asked:
                for write in allocator.prepare(entry, view):
                    if self._is_due(write, allocator):
                        self._send(_Sent(write, allocator.reason))
            self._has_begun = True
        return min(waits, key=lambda wait: bool(wait.cured_by), default=None)

    def failed(self, target: Ref, answer: Answer) -> Refusal | None:
        """Returns why the placement must be given up. After a conflict it goes on, from the object's next version."""
        if answer.status == 409:
            self._conflicted.add(target)
            return None
        text = f"{target.kind} {target.name} could not be prepared: {answer.message}"
        return Refusal(rule="prepare", reason=self._sent[target].reason, text=text)

    def _is_due(self, write: Patch | Create, allocator: Allocator) -> bool:
        target = write.target
        if target in self._sent and self._sent[target].write == write:
            return False
        if isinstance(allocator, PreparerAllocator):
            return not self._has_begun or target in self._conflicted
        return not (target in self._pending and _is_conditional(write))

    def _send(self, sent: _Sent) -> None:
        target = sent.write.target
        self._sent[target] = sent
        self._conflicted.discard(target)
        if _is_conditional(sent.write):
            self._pending.add(target)
        self._context.emit(sent.write)


class Rollback:
    """Takes back what was written for pods that are not placed, whether by this leader or by an earlier one."""

    def __init__(self, context: Context) -> None:
        self._context, self._pending = context, context.state.pending_writes
        self._sent: dict[Ref, Patch] = {}
        self.due: Time | None = None
        """When the writes that failed are tried again."""

    def __contains__(self, target: Ref) -> bool:
        return target in self._sent

    def run(self) -> None:
        context, view = self._context, self._context.view()
        if self.due is not None and self.due <= context.now:
            self.reset()
        try:
            wanted = {patch.target: patch for each in context.profile.tiers.allocators for patch in each.rollback(view)}
        except Exception as error:
            context.emit(Log("error", "a rollback failed", {"exception": repr(error)}))
            return
        for target, patch in wanted.items():
            if self._sent.get(target) != patch:
                if _is_conditional(patch):
                    self._pending.add(target)
                context.emit(patch)
        self._sent = wanted

    def failed(self, target: Ref, answer: Answer) -> None:
        if target in self._sent and answer.status not in (404, 409):
            self._context.emit(Log("warning", f"{target} could not be released", {"said": answer.message}))
            self.due = self.due or self._context.now + ROLLBACK_RETRY

    def reset(self) -> None:
        self._sent, self.due = {}, None


def end_failed_write(target: Ref, answer: Answer, context: Context) -> None:
    """After a conflict the watch will show another version. After a timeout or a server's error, a try may yet land."""
    if answer.status != 409:
        cannot_land = 400 <= answer.status < 500 or not answer.was_sent
        context.state.pending_writes.end_at(target, context.now + (0 if cannot_land else _LONGEST_REQUEST))


def _is_conditional(write: Patch | Create) -> bool:
    """Whether it names a resourceVersion. Any later version of its object then shows what became of it."""
    return "resourceVersion" in write.body.get("metadata", {})
