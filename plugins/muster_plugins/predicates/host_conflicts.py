"""Host ports and inline disks, which the pods of one node may not have at once."""

from collections.abc import Sequence
from typing import Self

from muster.framework import Check, Entry, Index, View
from muster.model.nodes import Node
from muster.model.refusals import Change, Cure
from muster.model.rules import Lock
from muster_plugins.shared import masks
from muster_plugins.shared.counts import bump_in

_CURES: frozenset[Cure] = frozenset({Node, Change.ROOM})


class Locks(Index):
    def __init__(self) -> None:
        self.holders: dict[Lock, dict[int, int]] = {}

    def count(self, entry: Entry, slot: int, sign: int) -> None:
        rules = entry.pod.shape.rules
        for lock in rules.ports + rules.disks:
            bump_in(self.holders, lock, slot, sign)

    def agrees_with(self, recount: Self) -> bool:
        return self.holders == recount.holders


def lock_check(cause: str, locks: Sequence[Lock], view: View, *, late: bool = False) -> Check:
    holders, passes = view.index(Locks).holders, masks.everywhere(view.nodes)
    for lock in locks:
        passes[list(holders.get(Lock(lock.name), ()))] = False
        if not lock.shared:
            passes[list(holders.get(Lock(lock.name, shared=True), ()))] = False
    return Check(cause, passes, _CURES, late=late, exclusive=not all(lock.shared for lock in locks))
