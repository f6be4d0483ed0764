"""Recounts the ledger from its entries, repairs what differs, and says what that was.

It pauses often, by yielding None, and the ledger may change at each pause.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeVar

from muster.model.resources import Tally
from muster.state.entries import Entry, State
from muster.state.gangs import Account, Debtor, Gang
from muster.state.ledger import Ledger

_T = TypeVar("_T")
_STRIDE = 2000


def audit(ledger: Ledger) -> Iterator[str | None]:
    yield from _memberships(ledger)
    yield from _nodes(ledger)
    yield from _gangs(ledger)
    yield from _accounts(ledger)
    yield from _debts(ledger)
    yield from _indexes(ledger)


def _strides(items: Iterable[_T], length: int = _STRIDE) -> Iterator[list[_T]]:
    fixed = list(items)
    return (fixed[start : start + length] for start in range(0, len(fixed), length))


def _on_node(entry: Entry) -> bool:
    return entry.takes_room or entry.holds_room


def _memberships(ledger: Ledger) -> Iterator[str | None]:
    """Each entry must be listed by its node and by its gang, since those are recounted from their lists."""
    for uids in _strides(ledger.entries):
        for entry in filter(None, map(ledger.entries.get, uids)):
            uid = entry.pod.uid
            if _on_node(entry) and not ledger.nodes.lists(entry):
                ledger.nodes.count(entry, 1)
                yield f"node {entry.node} did not list {entry.pod.ref}"
            if entry.state is State.LEAVING and ledger.leaving.get(uid) is not entry:
                ledger.leaving[uid] = entry
                yield f"{entry.pod.ref} was not listed as leaving"
            gang = ledger.gang(entry.gang) if entry.gang else None
            if gang and (gang.waiting.get(uid) or gang.placed.get(uid) or gang.ended.get(uid)) is not entry:
                gang.count(entry, 1)
                yield f"gang {gang.key} did not list {entry.pod.ref}"
        yield None
    for uid in [uid for uid, entry in ledger.leaving.items() if ledger.entries.get(uid) is not entry]:
        yield f"{ledger.leaving.pop(uid).pod.ref} was still listed as leaving"


def _nodes(ledger: Ledger) -> Iterator[str | None]:
    nodes = ledger.nodes
    for slots in _strides(range(nodes.width), 100):
        for slot in slots:
            strays = [entry for entry in nodes.entries(slot) if ledger.entries.get(entry.pod.uid) is not entry]
            for stray in strays:
                nodes.count(stray, -1)
            if not nodes.recount(slot) or strays:
                yield f"node {nodes.name(slot)} was miscounted"
        yield None


def _gangs(ledger: Ledger) -> Iterator[str | None]:
    for gangs in _strides(ledger.gangs.values(), 500):
        for gang in gangs:
            fresh = Gang(gang.key)
            for entry in gang.members():
                if ledger.entries.get(entry.pod.uid) is entry:
                    fresh.count(entry, 1)
            if (fresh.size, fresh.used, fresh.succeeded) != (gang.size, gang.used, gang.succeeded):
                gang.waiting, gang.placed, gang.ended = fresh.waiting, fresh.placed, fresh.ended
                gang.used, gang.succeeded, gang.hard_topology_members = (
                    fresh.used,
                    fresh.succeeded,
                    fresh.hard_topology_members,
                )
                yield f"gang {gang.key} was miscounted"
        yield None


def _accounts(ledger: Ledger) -> Iterator[str | None]:
    """Compares each account as it was with the entries as they were, and applies the difference."""
    names = {account: f"queue {name}" for name, account in ledger.accounts.items()}
    names[ledger.foreign] = "other schedulers' pods"
    drifts = {account: _copy(account) for account in names}
    charged = {key: gang.accounts for key, gang in ledger.gangs.items()}
    for stride in _strides(ledger.entries.values()):
        for entry in stride:
            for account in charged[entry.gang] if entry.gang else (ledger.foreign,):
                drifts[account].count(entry, -1)
                if entry.gang:
                    drifts[account].count_access(entry.pod, -1)
        yield None
    for account, drift in drifts.items():
        if any(_totals(drift)) or drift.access:
            account.access -= drift.access
            for total, excess in zip(_totals(account), _totals(drift), strict=True):
                total.add(excess, -1)
            yield f"{names[account]} was miscounted"


def _debts(ledger: Ledger) -> Iterator[str | None]:
    for name, account in list(ledger.accounts.items()):
        owed: defaultdict[Debtor, Tally] = defaultdict(Tally)
        for gang in [gang for gang in account.gangs.values() if gang.owed]:
            owed[gang.debtor].add(gang.owed)
        unadmitted = Tally.of(gang.unadmitted for gang in account.gangs.values() if gang.unadmitted)
        differed = (owed, unadmitted) != (account.owed, account.unadmitted)
        account.owed, account.unadmitted = owed, unadmitted
        yield f"the unclaimed minResources of queue {name} were miscounted" if differed else None


def _copy(account: Account) -> Account:
    copy = Account(Tally(account.used), Tally(account.leaving), Tally(account.held), Tally(account.waiting))
    copy.access = Counter(account.access)
    return copy


def _totals(account: Account) -> tuple[Tally, Tally, Tally, Tally]:
    return account.used, account.leaving, account.held, account.waiting


def _indexes(ledger: Ledger) -> Iterator[str | None]:
    for kind, index in list(ledger.indexes.items()):
        # The copy follows the ledger's changes from here on, while it is told of what was there before.
        fresh = ledger.indexes[kind, "audit"] = index.blank()
        nodes = ledger.nodes
        try:
            for stride in _strides([(slot, list(nodes.entries(slot))) for slot in range(nodes.width)], 100):
                for slot, entries in stride:
                    for entry in entries:
                        fresh.count(entry, slot, 1)
                yield None
        finally:
            intact = ledger.indexes.pop((kind, "audit"), None) is fresh
        if intact and not index.agrees_with(fresh):
            ledger.indexes[kind] = fresh
            yield f"the index {type(index).__name__} was miscounted"
