"""Keeps room for the replacement of each pod that `consolidate` moves, and hands it over when that pod exists."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

from muster.engine.context import Context
from muster.eviction.consolidation import Move
from muster.eviction.planning import TERMINATION_SLACK
from muster.model.groups import HoldRecord
from muster.model.pods import Pod
from muster.state.entries import ASSUMED, HELD, Entry
from muster.state.gangs import Gang, HoldSource
from muster.state.timers import Timers


@dataclass
class _Kept:
    node: str
    source: Hashable
    replacement: str = ""
    """The uid of the pod that the room is for, once that exists."""


class Moves:
    """The room is kept by an entry that belongs to no gang, as that of another scheduler's nominated pod is."""

    def __init__(self, context: Context, remove: Callable[[str], None]) -> None:
        self._context, self._ledger, self._remove = context, context.state.ledger, remove
        self._kept: dict[str, _Kept] = {}
        self.timers: Timers[str] = Timers()

    def keep(self, moves: Iterable[Move]) -> None:
        for victim, destination in moves:
            pod = destination.pod
            self._ledger.put(pod.uid, Entry(pod, ASSUMED, destination.node, None, destination.grants))
            self._kept[pod.uid] = _Kept(destination.node, _source(victim.pod))
            self.timers.set(pod.uid, self._context.now + pod.grace + TERMINATION_SLACK)

    def follow(self, before: Entry | None, entry: Entry | None) -> None:
        """Takes a new pod for the replacement of a moved one that had the same controller and the same requests."""
        if self._kept and before is None and entry and entry.gang and not entry.node:
            source = _source(entry.pod)
            if kept := next(
                (each for each in self._kept.values() if each.source == source and not each.replacement), None
            ):
                kept.replacement = entry.pod.uid

    def tick(self) -> None:
        """Has the next session plan each replacement on its node, before any other work."""
        for uid in self.timers.due(self._context.now):
            self._give_up(uid)
        by_gang: defaultdict[Gang, list[str]] = defaultdict(list)
        for uid, kept in list(self._kept.items()):
            entry = self._ledger.entries.get(kept.replacement)
            if entry and entry.gang and entry.state <= HELD:
                by_gang[self._ledger.gangs[entry.gang]].append(uid)
            elif kept.replacement:
                self._give_up(uid)
        for gang, uids in by_gang.items():
            needed = max(gang.short(), 1)
            if not gang.hold and len(gang.waiting) >= needed:
                nodes = tuple(dict.fromkeys(self._give_up(uid) for uid in uids[:needed]))
                self._context.state.holds.restore(gang, HoldRecord("eviction", nodes), HoldSource.VACANCY)
                self._context.change(gang)

    def reset(self) -> None:
        for uid in list(self._kept):
            self._give_up(uid)

    def _give_up(self, uid: str) -> str:
        self.timers.cancel(uid)
        self._remove(uid)
        return self._kept.pop(uid).node


def _source(pod: Pod) -> Hashable:
    return pod.namespace, pod.owner or pod.group, pod.task, pod.shape.requests
