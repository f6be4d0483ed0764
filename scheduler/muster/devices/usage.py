"""Which devices the ledger's entries have, and which entries have each claim."""

from collections import Counter
from collections.abc import Hashable
from typing import Any, Self, TypeVar

import numpy as np

from muster.devices.inventory import Inventory
from muster.model.devices import AllocatedDevice, ClaimGrant, ClaimKey, Consumer, DeviceId, device_grant
from muster.model.devices import Amounts as Capacities
from muster.state.entries import Entry
from muster.state.indexes import Index
from muster.state.nodes import Amounts

_K = TypeVar("_K", bound=Hashable)
_V = TypeVar("_V", bound=Hashable)


class InUse:
    """What is taken of each device of an inventory."""

    def __init__(self, inventory: Inventory) -> None:
        self.inventory = inventory
        self.any = np.zeros(len(inventory.devices), np.bool_)
        self.whole = self.any.copy()
        self.capacities: dict[str, Amounts] = {}
        self.counters: Counter[tuple[int, str, str]] = Counter()
        self.changes = np.zeros(inventory.pools.max(initial=0) + 1, np.int64)
        """For each pool, by its number, how often its use has changed."""
        self.memo: dict[Hashable, Any] = {}

    def left(self, capacity: str) -> Amounts:
        total = self.inventory.capacity(capacity)
        return total - self.capacities[capacity] if capacity in self.capacities else total

    def set(self, position: int, uses: list[Capacities | None]) -> None:
        device, pool = self.inventory.devices[position], self.inventory.pools.item(position)
        self.changes[pool] += 1
        if sign := bool(uses) - self.any.item(position):
            for counter_set, name, amount in device.consumes:
                self.counters[pool, counter_set, name] += sign * amount
        self.any[position] = bool(uses)
        self.whole[position] = bool(uses) and (None in uses or not device.is_shared)
        for name in device.capacities if device.is_shared else ():
            if name not in self.capacities:
                self.capacities[name] = np.zeros(len(self.any), np.int64)
            taken = sum(amount for use in uses for each, amount in use or () if each == name)
            self.capacities[name][position] = min(taken, device.capacities[name].total)


class DeviceUsage(Index):
    """Pods that share a claim take its devices once. Devices that are held for a gang count as taken."""

    def __init__(self) -> None:
        self._uses: dict[DeviceId, Counter[tuple[ClaimKey, int, Capacities | None]]] = {}
        self._holders: dict[ClaimKey, Counter[tuple[Consumer, ClaimGrant]]] = {}
        self._allocated: dict[ClaimKey, Counter[None]] = {}
        """The claims whose devices are taken, and not merely held."""
        self._in_use: InUse | None = None
        self._changed: set[DeviceId] = set()

    def count(self, entry: Entry, slot: int, sign: int) -> None:
        if not (grant := entry.grants and device_grant(entry.grants)):
            return
        for claim in grant.claims:
            if entry.takes_room:
                _add(self._allocated, claim.key, None, sign)
            if entry.takes_room and not entry.pod.stands_for_claim:
                _add(self._holders, claim.key, (Consumer("", "pods", entry.pod.name, entry.pod.uid), claim), sign)
            for number, each in enumerate(claim.allocation.devices):
                if not each.is_admin:
                    _add(self._uses, each.device, (claim.key, number, each.consumed), sign)
                    self._changed.add(each.device)

    def agrees_with(self, recount: Self) -> bool:
        return (self._uses, self._holders) == (recount._uses, recount._holders)

    def holders(self, claim: ClaimKey) -> list[Consumer]:
        """The pods that have the claim, and are placed or bound."""
        return [consumer for consumer, _ in self._holders.get(claim, ())]

    def grant(self, claim: ClaimKey) -> ClaimGrant | None:
        """What one of those pods was granted, which may not have been written yet."""
        return next((grant for _, grant in self._holders.get(claim, ())), None)

    def is_contested(self, chosen: AllocatedDevice) -> bool:
        """Whether another scheduler has since allocated a device that was chosen whole."""
        claims = {key for key, *_ in self._uses.get(chosen.device, ())}
        return chosen.consumed is None and not chosen.is_admin and len(claims & self._allocated.keys()) > 1

    def in_use(self, inventory: Inventory) -> InUse:
        if self._in_use is None or self._in_use.inventory is not inventory:
            self._in_use, self._changed = InUse(inventory), set(self._uses)
        for device in self._changed:
            if (position := inventory.positions.get(device)) is not None:
                self._in_use.set(position, [consumed for *_, consumed in self._uses.get(device, ())])
        self._changed.clear()
        return self._in_use


def _add(counts: dict[_K, Counter[_V]], key: _K, item: _V, sign: int) -> None:
    counter = counts.get(key) or counts.setdefault(key, Counter())
    counter[item] += sign
    if not counter[item]:
        del counter[item]
        if not counter:
            del counts[key]
