"""The pods that take or hold room, as columns.

Searches for victims and for reservations use it to choose a few promising nodes without visiting every pod.
"""

from collections.abc import Iterable, Mapping
from math import inf, nan
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from muster.model.charges import is_scoped, unscoped
from muster.model.resources import NOTHING, PODS
from muster.state.entries import Entry, GangKey
from muster.state.gangs import Gang
from muster.state.nodes import Amounts, Mask, Nodes, Slots
from muster.state.rows import Codes, Rows

FOREIGN = Gang(GangKey("", ""))
"""It stands in for the gang of other schedulers' pods."""


class PodTable:
    """It shows what the ledger has committed, and never an attempt in progress.

    Changes are only noted as they come. `current` applies them, so a cluster in which nothing waits pays little.
    """

    def __init__(self, nodes: Nodes, gangs: Mapping[GangKey, Gang]) -> None:
        self._nodes, self._all_gangs = nodes, gangs
        self.queues, self.namespaces = Codes(), Codes()
        self._pods: Rows[str] = Rows(
            slot=int, gang=int, state=int, started=float, limit=float, grace=float, due=float, always=bool, marked=bool
        )
        self.gangs: Rows[GangKey] = Rows(
            queue=int, namespace=int, priority=int, surplus=bool, broken=bool, estimate=float, marked=bool,
            max_grace=float, spared_until=float, deadline=float, time_limited=bool,
        )  # fmt: skip
        self._entries: dict[str, Entry] = {}
        self._resources: frozenset[str] = frozenset()
        self._changed: dict[str, Entry | None] = {}
        self._changed_gangs: set[GangKey] = set()
        self._sizes: dict[GangKey, int] = {}
        self._put_gang(FOREIGN)

    def note(self, uid: str, entry: Entry | None) -> None:
        """`entry` is None for a pod that is on no node any more."""
        if entry or uid in self._entries:
            self._changed[uid] = entry
        else:
            self._changed.pop(uid, None)

    def note_gang(self, gang: Gang) -> None:
        if gang.key in self.gangs:
            self._changed_gangs.add(gang.key)

    def current(self) -> Self:
        """Call it before an attempt places anything, since it reads the gangs as they are."""
        if not self._resources.issuperset(self._nodes.total):
            self._resources = frozenset(self._nodes.total)
            self._changed = {**self._entries, **self._changed}
        for uid, entry in self._changed.items():
            if before := self._entries.pop(uid, None):
                self._count(before, -1)
            if entry:
                self._put(entry)
            else:
                self._pods.remove(uid)
        for key in self._changed_gangs:
            if self._sizes[key] and (gang := self._all_gangs.get(key)):
                self._put_gang(gang)
            elif not self._sizes[key]:
                del self._sizes[key]
                self.gangs.remove(key)
        self._changed.clear()
        self._changed_gangs.clear()
        return self

    def __getitem__(self, field: str) -> NDArray[Any]:
        """A field of every pod. `due` is the end of its grace period, and `marked` says that it is not preemptable."""
        return self._pods[field]

    def of_gang(self, field: str, rows: Slots | slice = slice(None)) -> NDArray[Any]:
        """A field of each pod's gang."""
        return self.gangs[field].take(self._pods["gang"][rows])

    def grace(self, rows: Slots) -> NDArray[np.float64]:
        """How long each of these pods may take to stop if we evict it."""
        return np.minimum(self._pods["grace"][rows], self.of_gang("max_grace", rows))  # type: ignore[no-any-return]

    def in_gangs(self, gangs: Iterable[Gang], rows: Slots | slice = slice(None)) -> Mask:
        chosen = np.zeros(len(self.gangs["live"]), np.bool_)
        chosen[[self.gangs.row(gang.key) for gang in gangs if gang.key in self.gangs]] = True
        return chosen.take(self._pods["gang"][rows])

    def in_queues(self, names: Iterable[str]) -> Mask:
        chosen = np.zeros(len(self.queues), np.bool_)
        chosen[[self.queues[name] for name in names if name in self.queues]] = True
        return chosen[self.of_gang("queue")] & self.ours  # type: ignore[no-any-return]

    @property
    def ours(self) -> Mask:
        return self._pods["gang"] != self.gangs.row(FOREIGN.key)  # type: ignore[no-any-return]

    def amounts(self, resource: str) -> Amounts:
        if is_scoped(resource) and self._nodes.width:
            return self.amounts(unscoped(resource)) * self._nodes.in_scope(resource).take(self["slot"])
        return self._pods.amounts(resource)

    def sum_by_gang(self, amounts: Amounts) -> NDArray[np.float64]:
        """Adds up a value of every pod, by the rows of `gangs`."""
        return np.bincount(self._pods["gang"], amounts, len(self.gangs["live"])).astype(np.float64)

    def sizes(self, rows: Slots) -> NDArray[np.float64]:
        """The largest part of the cluster that each of these pods takes."""
        parts = [self.amounts(name)[rows] / total for name, total in self._nodes.total.items() if name != PODS]
        return np.maximum.reduce(parts) if parts else np.zeros(len(rows))

    def entry(self, row: int) -> Entry:
        return self._entries[self._pods.key(row)]

    def row(self, entry: Entry) -> int:
        return self._pods.row(entry.pod.uid)

    def rows_of(self, entries: Iterable[Entry]) -> Slots:
        return np.fromiter(map(self.row, entries), np.intp)

    def _put(self, entry: Entry) -> None:
        pod, key = entry.pod, entry.gang or FOREIGN.key
        if key not in self.gangs:
            self._put_gang(self._all_gangs[key])
        self._entries[pod.uid] = entry
        self._count(entry, 1)
        values = (
            self._nodes.slot(entry.node),
            self.gangs.row(key),
            entry.state,
            nan if pod.started is None else pod.started,
            min(inf if limit is None else limit for limit in (pod.run_limit, pod.lent_for)),
            pod.grace,
            nan if pod.deletion_timestamp is None else pod.deletion_timestamp,
            pod.restarts_always,
            not pod.preemptable,
        )
        requests = pod.shape.requests
        self._pods.put(pod.uid, values, {name: requests[name] for name in self._resources.intersection(requests)})

    def _count(self, entry: Entry, sign: int) -> None:
        if entry.gang:
            self._sizes[entry.gang] = self._sizes.get(entry.gang, 0) + sign
            self._changed_gangs.add(entry.gang)

    def _put_gang(self, gang: Gang) -> None:
        group = gang.group
        surplus = len(gang.placed) + gang.succeeded > gang.protected_minimum.members
        policy = gang.policy
        estimate = min(group.run_estimate if group and group.run_estimate is not None else inf, policy.max_run_time)
        marked = group is not None and not group.preemptable
        place = self.queues[gang.queue], self.namespaces[gang.key.namespace]
        limits = policy.max_grace_period, gang.spared_until, gang.deadline, policy.max_run_time < inf
        values = *place, gang.priority, surplus, bool(gang.short()), estimate, marked, *limits
        self.gangs.put(gang.key, values, NOTHING)
