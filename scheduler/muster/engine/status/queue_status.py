"""Writes each Queue's status, and an Event on any object in which a plugin has found an error."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from muster.codec.queues import encode_status
from muster.engine.context import Context
from muster.framework.intents import Log, PatchStatus, RecordEvent
from muster.framework.points import Finding
from muster.model.charges import without_node_groups
from muster.model.groups import VOLCANO, GroupPhase
from muster.model.objects import Ref, Time
from muster.model.queues import Queue, QueueStatus
from muster.state.entries import GangKey

INTERVAL = 1.0
NUMBERS_INTERVAL = 30.0
"""A message in which only the numbers have changed is written no more often than this."""

_NUMBERS = re.compile(r"\b[0-9][0-9.]*[a-zA-Z]{0,2}\b")
_COUNTED = (GroupPhase.PENDING, GroupPhase.INQUEUE, GroupPhase.RUNNING, GroupPhase.UNKNOWN, GroupPhase.COMPLETED)


class QueueStatusUpdater:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._phases: dict[GangKey, tuple[str, GroupPhase]] = {}
        self._counts: defaultdict[str, Counter[GroupPhase]] = defaultdict(Counter)
        self._stale: set[str] = set()
        self._sent: dict[str, tuple[int, QueueStatus]] = {}
        self._said: dict[tuple[str, str], tuple[str, Time]] = {}
        self._inspect_at: Time | None = None
        self.due: Time | None = None

    def reset(self) -> None:
        self._sent.clear()

    def counts(self, queue: str) -> Counter[GroupPhase]:
        return self._counts.get(queue, Counter())

    def count(self, key: GangKey, queue: str, phase: GroupPhase | None) -> None:
        if before := self._phases.pop(key, None):
            self._counts[before[0]] -= Counter([before[1]])
            if not self._counts[before[0]]:
                del self._counts[before[0]]
            self.touch([before[0]])
        if phase:
            self._phases[key] = queue, phase
            self._counts[queue][phase] += 1

    def touch(self, queues: Iterable[str]) -> None:
        for queue in queues:
            self._stale.update(self._context.state.queues.lineage(queue))
            self._wake_by(self._context.now + INTERVAL)

    def inspect_soon(self) -> None:
        self._inspect_by(self._context.now + INTERVAL / 2)

    def run(self) -> None:
        context = self._context
        if self.due is None or context.now < self.due:
            return
        self.due = None
        for name in sorted(self._stale):
            queue = context.state.catalog.get(Queue, name)
            if queue and context.settings.owns_queues and queue.dialect == VOLCANO:
                self._publish(queue)
            else:
                self._sent.pop(name, None)
        self._stale.clear()
        inspect_at, self._inspect_at = self._inspect_at, None
        if inspect_at is not None and inspect_at <= context.now:
            self._inspect()
        elif inspect_at is not None:
            self._inspect_by(inspect_at)

    def _wake_by(self, time: Time) -> None:
        self.due = min(self.due or time, time)

    def _inspect_by(self, time: Time) -> None:
        self._inspect_at = min(self._inspect_at or time, time)
        self._wake_by(time)

    def _publish(self, queue: Queue) -> None:
        account, counts = self._context.state.ledger.accounts[queue.name], self.counts(queue.name)
        status = QueueStatus(
            without_node_groups(account.used.plus(account.leaving)), *(counts[phase] for phase in _COUNTED)
        )
        if (status != queue.status or not queue.state) and self._sent.get(queue.name) != (queue.version, status):
            self._sent[queue.name] = queue.version, status
            self._context.emit(
                PatchStatus(
                    queue.ref, encode_status(queue, status, frozenset(queue.status.allocated)), subresource=True
                )
            )

    def _inspect(self) -> None:
        said, self._said = self._said, {}
        for finding in findings(self._context):
            if finding.status is not None:
                self._context.emit(PatchStatus(finding.target, {"status": dict(finding.status)}, subresource=True))
            if finding.problem:
                self._say(finding.target, finding.problem, said)

    def _say(self, target: Ref, problem: str, said: dict[tuple[str, str], tuple[str, Time]]) -> None:
        now, key = self._context.now, (target.uid, _NUMBERS.sub("", problem))
        last, at = self._said[key] = said.get(key, ("", now - NUMBERS_INTERVAL))
        if last != problem and now < at + NUMBERS_INTERVAL:
            self._inspect_by(at + NUMBERS_INTERVAL)
        elif last != problem:
            self._said[key] = problem, now
            self._context.emit(RecordEvent(target, "Misconfigured", problem, warning=True))


def findings(context: Context) -> list[Finding]:
    """What is wrong with the queues, and with whatever else the plugins read."""
    branches = [each for each in context.state.queues if each.queue.uid and context.settings.owns_queues]
    found = [Finding(each.queue.ref, text) for each in branches for text in (each.problem, *each.warnings) if text]
    for plugin in context.profile.tiers.inspectors:
        try:
            found += plugin.inspect(context.view())
        except Exception as error:
            context.emit(
                Log("error", f"{type(plugin).__name__} failed to inspect the cluster", {"exception": repr(error)})
            )
    return found
