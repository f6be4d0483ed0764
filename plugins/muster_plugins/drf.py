"""Dominant resource fairness: of gangs, or of queues in a hierarchy, the one that has the least goes first."""

from muster.framework import Gang, Plugin, Rank, View
from muster.model.queues import Queue
from muster.model.resources import Tally

_Path = tuple[tuple[str, float], ...]


class DominantShare(Plugin):
    def gang_rank(self, gang: Gang, view: View) -> Rank:
        return view.size(gang.used)

    def queue_rank(self, queue: str, view: View) -> Rank:
        """With `enableHierarchy`, it is the dominant share of each level above the queue, over that level's weight."""
        paths = {branch.name: _path(branch.queue) for branch in view.queues if not branch.children}
        own, ranks = paths.get(queue, ()), []
        for depth, (_, weight) in enumerate(own, 1):
            below = (name for name, path in paths.items() if _names(path[:depth]) == _names(own[:depth]))
            ranks.append(view.size(Tally.of(view.account(name).used for name in below)) / weight)
        return tuple(ranks)

    def victim_tie_rank(self, gang: Gang, view: View) -> float:
        return -view.size(gang.used)


def _path(queue: Queue) -> _Path:
    return queue.hierarchy or ((queue.name, queue.weight),)


def _names(path: _Path) -> list[str]:
    return [name for name, _ in path]
