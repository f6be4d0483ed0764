"""The one record of every pod. Node, gang and queue totals, and plugins' indexes, follow from it."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeVar, cast

from muster.model.charges import Dimension
from muster.model.resources import Resources
from muster.state.charges import Charges
from muster.state.entries import ASSUMED, BOUND, FINISHED, LEAVING, RESERVED, WAITING, Entry, GangKey
from muster.state.gangs import Account, Debtor, Gang
from muster.state.indexes import Index
from muster.state.nodes import Nodes
from muster.state.pod_table import PodTable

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
        self.indexes: dict[object, Index] = {}
        self.pods = PodTable(nodes, self.gangs)
        self.charges = Charges(nodes)
        self.version = 0
        """Grows when a commit changes the room on a node."""
        self.usage_version = 0
        """Grows when a commit changes what a queue uses."""
        self.changed_nodes: set[str] = set()
        """The nodes whose entries have changed since holds were last checked against them."""
        self._journal: list[tuple[str, Entry | None]] | None = None

    def put(self, uid: str, entry: Entry | None) -> Entry | None:
        """Replaces or removes a pod's entry, and returns the one before. Nothing else changes a total."""
        entry = entry and self.charges.applied_to(entry)
        before = self._replace(uid, entry)
        if self._journal is None:
            self._note_committed(uid, before, entry)
        else:
            self._journal.append((uid, before))
        return before

    def _replace(self, uid: str, entry: Entry | None) -> Entry | None:
        before = self.entries.get(uid)
        if before is not None:
            self._count(before, -1)
        if entry is not None:
            self.entries[uid] = entry
            self._count(entry, 1)
        elif before is not None:
            del self.entries[uid]
        return before

    def _note_committed(self, uid: str, before: Entry | None, entry: Entry | None) -> None:
        if before is None or entry is None or before.pod is not entry.pod or before.gang != entry.gang:
            self._count_access(before, -1)
            self._count_access(entry, 1)
        was, now = (each if each and WAITING < each.state < FINISHED else None for each in (before, entry))
        if not (was or now):
            return
        self.pods.note(uid, now)
        if not (was and now and _footprint(was) == _footprint(now)):
            self.version += 1
            self.usage_version += any(each and each.state is not RESERVED for each in (was, now))
            self.changed_nodes.update(each.node for each in (was, now) if each)
        elif was.pod.started != now.pod.started and self.nodes.is_held(now.node):
            self.changed_nodes.add(now.node)  # Its end has moved.

    def put_all(self, entries: Iterable[Entry]) -> None:
        for entry in list(entries):
            self.put(entry.pod.uid, entry)

    def recharge(self, entries: Iterable[Entry]) -> None:
        """Brings the charges of these entries up to date, after a change to something that they depend on."""
        self.put_all([entry for entry in entries if self.charges.applied_to(entry) is not entry])

    def charge_by(self, dimensions: tuple[Dimension, ...]) -> None:
        if dimensions != self.nodes.dimensions:
            self.nodes.set_dimensions(dimensions)
            self.recharge(self.entries.values())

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

    def _count_access(self, entry: Entry | None, sign: int) -> None:
        if entry and entry.gang:
            for account in self.gangs[entry.gang].accounts:
                account.count_access(entry.pod, sign)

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
        self.pods.note_gang(gang)
        accounts = tuple(self.accounts[name] for name in lineage)
        if (accounts, priority) == (gang.accounts, gang.priority):
            return
        self.version, self.usage_version = self.version + 1, self.usage_version + 1
        self._count_gang(gang, -1)
        for account in gang.accounts:
            del account.gangs[gang.key]
        gang.accounts, gang.priority = accounts, priority
        for account in accounts:
            account.gangs[gang.key] = gang
        self._count_gang(gang, 1)

    def note_policy(self, gang: Gang) -> None:
        """The gang's policy has changed, or what follows from it: when the gang ends, or whether it may be evicted."""
        self.pods.note_gang(gang)
        self.version, self.usage_version = self.version + 1, self.usage_version + 1
        self.changed_nodes.update(entry.node for entry in gang.placed.values())

    def _count_gang(self, gang: Gang, sign: int) -> None:
        self._count_debt(gang, sign)
        for account in gang.accounts:
            account.unadmitted.add(gang.unadmitted, sign)
            for entry in gang.members():
                account.count(entry, sign)
                account.count_access(entry.pod, sign)

    def forget(self, gang: Gang) -> None:
        """Drops a gang that has no members and no PodGroup left."""
        self.assign_queue(gang, (), 0)
        del self.gangs[gang.key]

    def close_idle_accounts(self) -> None:
        for name in [name for name, account in self.accounts.items() if not account.gangs]:
            del self.accounts[name]

    def owe(self, gang: Gang, amounts: Resources, debtor: Debtor) -> None:
        """Records the part of an admitted group's `minResources` that its pods have yet to take."""
        self._count_debt(gang, -1)
        gang.owed, gang.debtor = amounts, debtor
        self._count_debt(gang, 1)

    def set_unadmitted(self, gang: Gang, amounts: Resources) -> None:
        """Records what a group that has no pods will ask for once it is admitted."""
        for account in gang.accounts:
            account.unadmitted.add(gang.unadmitted, -1)
            account.unadmitted.add(amounts)
        gang.unadmitted = amounts

    def _count_debt(self, gang: Gang, sign: int) -> None:
        if not gang.owed:
            return
        for account in gang.accounts:
            account.owed[gang.debtor].add(gang.owed, sign)
            if not account.owed[gang.debtor]:
                del account.owed[gang.debtor]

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
        while self._journal and len(self._journal) > checkpoint:
            self._replace(*self._journal.pop())

    def commit(self) -> None:
        if self._journal:
            for uid, before in dict(reversed(self._journal)).items():
                self._note_committed(uid, before, self.entries.get(uid))
            self._journal.clear()


def _footprint(entry: Entry) -> tuple[object, ...]:
    """All that holds and waiting gangs can tell of a pod on a node, but for when it started."""
    pod, state = entry.pod, BOUND if entry.state is ASSUMED else entry.state
    return (
        state,
        entry.node,
        entry.gang,
        entry.charge,
        pod.shape,
        pod.labels,
        pod.run_limit,
        pod.deletion_timestamp,
        pod.preemptable,
    )
