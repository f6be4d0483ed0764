"""The one record of every pod. Node, gang and queue totals, and plugins' indexes, follow from it."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeVar, cast

from muster.model.resources import NOTHING, Resources, Tally
from muster.state.entries import FINISHED, LEAVING, WAITING, Entry, GangKey
from muster.state.gangs import Account, Gang
from muster.state.indexes import Index
from muster.state.nodes import Nodes

_I = TypeVar("_I", bound=Index)


class Ledger:
    def __init__(self, nodes: Nodes) -> None:
        self.nodes = nodes
        self.entries: dict[str, Entry] = {}
        self.gangs: dict[GangKey, Gang] = {}
        self.accounts: defaultdict[str, Account] = defaultdict(Account)
        self.foreign = Account()
        """Other schedulers' pods."""
        self.leaving: dict[str, Entry] = {}
        self.owed_to_placed = Tally()
        self.indexes: dict[object, Index] = {}
        self._journal: list[tuple[str, Entry | None]] | None = None

    def put(self, uid: str, entry: Entry | None) -> Entry | None:
        """Replaces or removes a pod's entry, and returns the one before. Nothing else changes a total."""
        before = self.entries.get(uid)
        if before is not None:
            self._count(before, -1)
        if entry is not None:
            self.entries[uid] = entry
            self._count(entry, 1)
        elif before is not None:
            del self.entries[uid]
        if self._journal is not None:
            self._journal.append((uid, before))
        return before

    def put_all(self, entries: Iterable[Entry]) -> None:
        for entry in list(entries):
            self.put(entry.pod.uid, entry)

    def _count(self, entry: Entry, sign: int) -> None:
        if entry.gang is None:
            self.foreign.count(entry, sign)
        else:
            self.gang(entry.gang).count(entry, sign)
        if WAITING < entry.state < FINISHED:
            self.nodes.count(entry, sign)
            if entry.state is LEAVING:
                if sign > 0:
                    self.leaving[entry.pod.uid] = entry
                else:
                    self.leaving.pop(entry.pod.uid, None)
            if self.indexes:
                self._index(entry, sign)

    def _index(self, entry: Entry, sign: int) -> None:
        slot = cast(int, self.nodes.slot(entry.node))
        for key, index in list(self.indexes.items()):
            try:
                index.count(entry, slot, sign)
            except Exception:
                # It is built again on its next use, where the error costs only the gang in hand.
                del self.indexes[key]

    def index(self, kind: type[_I]) -> _I:
        if kind not in self.indexes:
            index = kind()
            for slot in range(self.nodes.width):
                for entry in self.nodes.entries(slot):
                    index.count(entry, slot, 1)
            self.indexes[kind] = index
        return cast(_I, self.indexes[kind])

    def gang(self, key: GangKey) -> Gang:
        if (gang := self.gangs.get(key)) is None:
            gang = self.gangs[key] = Gang(key)
        return gang

    def assign_queue(self, gang: Gang, lineage: Iterable[str], priority: int) -> None:
        """Counts a gang in the accounts of these queues from now on, and no longer in those that it was in."""
        accounts = tuple(self.accounts[name] for name in lineage)
        if (accounts, priority) == (gang.accounts, gang.priority):
            return
        owed = gang.owed
        self.owe(gang, NOTHING)
        for account in gang.accounts:
            del account.gangs[gang.key]
            for entry in gang.members():
                account.count(entry, -1)
        gang.accounts, gang.priority = accounts, priority
        for account in accounts:
            account.gangs[gang.key] = gang
            for entry in gang.members():
                account.count(entry, 1)
        self.owe(gang, owed)

    def forget(self, gang: Gang) -> None:
        """Drops a gang that has no members and no PodGroup left."""
        self.owe(gang, NOTHING)
        self.assign_queue(gang, (), 0)
        del self.gangs[gang.key]

    def close_idle_accounts(self) -> None:
        for name in [name for name, account in self.accounts.items() if not account.gangs]:
            del self.accounts[name]

    def owe(self, gang: Gang, amounts: Resources) -> None:
        """Records the part of an admitted group's `minResources` that its pods have yet to take."""
        self._count_debt(gang, -1)
        gang.owed, gang.owed_placed = amounts, bool(gang.placed)
        self._count_debt(gang, 1)

    def _count_debt(self, gang: Gang, sign: int) -> None:
        if not gang.owed:
            return
        for account in gang.accounts:
            account.owed[gang.priority].add(gang.owed, sign)
            if not account.owed[gang.priority]:
                del account.owed[gang.priority]
        if gang.owed_placed:
            self.owed_to_placed.add(gang.owed, sign)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Undoes, at its end, every `put` that was not committed."""
        outermost = self._journal is None
        if outermost:
            self._journal = []
        mark = self.checkpoint()
        try:
            yield
        finally:
            self.undo(mark)
            if outermost:
                self._journal = None

    def checkpoint(self) -> int:
        return len(self._journal or ())

    def undo(self, checkpoint: int) -> None:
        journal, self._journal = self._journal, None
        while journal and len(journal) > checkpoint:
            self.put(*journal.pop())
        self._journal = journal

    def commit(self) -> None:
        if self._journal:
            self._journal.clear()
