"""Sends the binds of pods that must start alone on their node, one after another."""

from collections import deque
from dataclasses import dataclass, field
from typing import cast

from muster.engine.context import Context
from muster.framework.intents import Bind
from muster.model.objects import Time
from muster.state.entries import ASSUMED, Entry

START_LIMIT = 60.0
"""A bind waits no longer than this for the pod before it."""


@dataclass
class _Line:
    """The binds that wait for one node."""

    deadline: Time
    binds: deque[Bind] = field(default_factory=deque)
    behind: Entry | None = None
    """The pod that was starting there when the line last moved, as it was then."""


class BindQueue:
    """The pods here are assumed, so they keep their room, and their gang is not released while they wait."""

    def __init__(self, context: Context) -> None:
        self._context, self._ledger = context, context.state.ledger
        self._lines: dict[str, _Line] = {}
        self.unanswered = 0

    def send(self, bind: Bind, entry: Entry) -> None:
        if bind.dry_run or not self._starts_alone(entry):
            self._emit(bind)
        else:
            self._lines.setdefault(bind.node, _Line(self._context.now + START_LIMIT)).binds.append(bind)

    @property
    def due(self) -> Time | None:
        return min((line.deadline for line in self._lines.values()), default=None)

    def may_move(self) -> bool:
        return any(map(self._has_news, self._lines.values()))

    def run(self) -> None:
        for node, line in list(self._lines.items()):
            if self._has_news(line) or line.deadline <= self._context.now:
                self._advance(node, line)

    def reset(self) -> None:
        self._lines.clear()
        self.unanswered = 0

    def _emit(self, bind: Bind) -> None:
        self.unanswered += 1
        self._context.emit(bind)

    def _has_news(self, line: _Line) -> bool:
        return line.behind is None or self._ledger.entries.get(line.behind.pod.uid) is not line.behind

    def _advance(self, node: str, line: _Line) -> None:
        """A line stays until its last pod has started, since only the line knows that that pod's bind was sent."""
        line.behind = self._starting_on(node, line) if self._context.now < line.deadline else None
        while line.behind is None and line.binds:
            bind = line.binds.popleft()
            if (entry := self._ledger.entries.get(bind.pod.uid)) and entry.state is ASSUMED:
                line.behind, line.deadline = entry, self._context.now + START_LIMIT
                self._emit(bind)
        if line.behind is None:
            del self._lines[node]

    def _starting_on(self, node: str, line: _Line) -> Entry | None:
        sent = line.behind and self._ledger.entries.get(line.behind.pod.uid)
        if sent and sent.state is ASSUMED and sent.node == node and all(b.pod.uid != sent.pod.uid for b in line.binds):
            return sent
        nodes = self._ledger.nodes
        entries = nodes.entries(cast(int, nodes.slot(node))) if nodes.get(node) else ()
        return next((entry for entry in entries if entry.pod.node and self._starts_alone(entry)), None)

    def _starts_alone(self, entry: Entry) -> bool:
        return bool(entry.grants) and any(each.starts_alone(entry) for each in self._context.profile.tiers.allocators)
