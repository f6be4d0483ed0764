"""The devices that can be allocated, as one list. A device's position is its place in every vector here."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from msgspec.structs import replace

from muster.devices.selectors import Verdicts, selector
from muster.framework import masks
from muster.model.devices import Device, DeviceClass, DeviceOption, DeviceTaintRule, Reach, ResourceSlice, qualified
from muster.model.errors import InputError
from muster.state.catalog import Catalog
from muster.state.nodes import Amounts, Mask, Nodes, Slots

_T = TypeVar("_T")
_CACHED_VALUES = 512
_EFFECTS = ("NoSchedule", "NoExecute")


class Candidates(NamedTuple):
    """The devices that one option of a request accepts."""

    matches: Mask
    """They pass its selectors, and have the capacity that it asks for."""
    allowed: Mask
    """Those of them whose taints it tolerates."""
    consumes: dict[str, Amounts]
    """What it would take of each capacity of a shared device."""
    errors: dict[int, str]
    """The devices on which a selector fails."""


class Inventory:
    def __init__(self, slices: Iterable[ResourceSlice], rules: Sequence[DeviceTaintRule]) -> None:
        pools = list(_usable_pools(slices))
        self._slices = [each for pool in pools for each in pool]
        self.devices = [_tainted(device, rules) for each in self._slices for device in each.devices]
        self.positions = {device.id: position for position, device in enumerate(self.devices)}
        self.pools: Slots = np.repeat(np.arange(len(pools)), [sum(len(each.devices) for each in p) for p in pools])
        self.counters = {
            (number, counter_set, name): amount
            for number, pool in enumerate(pools)
            for each in pool
            for counter_set, name, amount in each.counters
        }
        self.reaches: dict[Reach, int] = {}
        codes = [self.reaches.setdefault(device.reach, len(self.reaches)) for device in self.devices]
        self.reach_codes: Slots = np.array(codes, np.intp)
        self.is_shared = self.where(lambda device: device.is_shared)
        self.is_partition = self.where(lambda device: device.consumes)
        self._cache: dict[Hashable, Any] = {}

    @staticmethod
    def of(catalog: Catalog) -> "Inventory":
        def take() -> Inventory:
            return Inventory(catalog.all(ResourceSlice), list(catalog.all(DeviceTaintRule)))

        return catalog.cached(ResourceSlice, (Inventory, catalog.version(DeviceTaintRule)), take)

    def where(self, test: Callable[[Device], object]) -> Mask:
        return np.array([bool(test(device)) for device in self.devices], np.bool_)

    def cached(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        if key not in self._cache:
            if len(self._cache) >= _CACHED_VALUES:
                self._cache.clear()
            self._cache[key] = compute()
        return cast(_T, self._cache[key])

    def capacity(self, name: str) -> Amounts:
        """How much each device has of a capacity."""
        amounts = (device.capacities[name].total if name in device.capacities else 0 for device in self.devices)
        return self.cached(("capacity", name), lambda: np.fromiter(amounts, np.int64))

    def by_reach(self, amounts: Amounts | Mask) -> Amounts:
        """Adds up a value of each device, by the codes in `reaches`."""
        return np.bincount(self.reach_codes, amounts, len(self.reaches)).astype(np.int64)

    def selected_by(self, expressions: tuple[str, ...]) -> Verdicts:
        """An error on a device counts only if the selectors before it have accepted that device."""

        def compute() -> Verdicts:
            matches, errors = np.ones(len(self.devices), np.bool_), dict[int, str]()
            for expression in expressions:
                try:
                    verdicts = selector(expression).evaluate(self._slices)
                except InputError as error:
                    verdicts = Verdicts(np.zeros_like(matches), dict.fromkeys(range(len(matches)), str(error)))
                errors |= {position: text for position, text in verdicts.errors.items() if matches[position]}
                matches = matches & verdicts.matches
            return Verdicts(matches, errors)

        return self.cached(expressions, compute)

    def candidates(self, option: DeviceOption, device_class: DeviceClass) -> Candidates:
        key = device_class.selectors + option.selectors, option.capacity, option.tolerations
        return self.cached(key, lambda: self._candidates(option, self.selected_by(key[0])))

    def _candidates(self, option: DeviceOption, verdicts: Verdicts) -> Candidates:
        matches, consumes = verdicts.matches.copy(), dict[str, Amounts]()
        for position in np.flatnonzero(matches & (self.is_shared | bool(option.capacity))).tolist():
            consumed = _consumption(self.devices[position], option)
            matches[position] = consumed is not None
            for name, amount in consumed.items() if consumed and self.is_shared[position] else ():
                if name not in consumes:
                    consumes[name] = np.zeros(len(matches), np.int64)
                consumes[name][position] = amount
        allowed = matches.copy()
        tainted = self.cached("tainted", lambda: self.where(lambda device: device.taints))
        for position in np.flatnonzero(matches & tainted).tolist():
            taints = (taint for taint in self.devices[position].taints if taint.effect in _EFFECTS)
            allowed[position] = all(any(each.tolerates(taint) for each in option.tolerations) for taint in taints)
        return Candidates(matches, allowed, consumes, verdicts.errors)


class Layout:
    """Which devices each node can use."""

    def __init__(self, inventory: Inventory, nodes: Nodes) -> None:
        self._inventory, self._width = inventory, nodes.width
        slots = ((nodes.slot(reach.node), code) for reach, code in inventory.reaches.items() if reach.node)
        self._local = {slot: code for slot, code in slots if slot is not None}
        self._slots, self._codes = (np.fromiter(each, np.intp) for each in (self._local, self._local.values()))
        remote = ((code, reach) for reach, code in inventory.reaches.items() if not reach.node)
        self._remote = [(code, nodes_in(reach, nodes)) for code, reach in remote]

    @staticmethod
    def of(inventory: Inventory, nodes: Nodes) -> "Layout":
        return nodes.cached(inventory, lambda: Layout(inventory, nodes))

    def per_node(self, amounts: Amounts | Mask) -> Amounts:
        """Adds up a value of each device, for each node that can use it."""
        by_reach, totals = self._inventory.by_reach(amounts), np.zeros(self._width, np.int64)
        totals[self._slots] = by_reach[self._codes]
        for code, reached in self._remote:
            totals += by_reach[code] * reached
        return totals

    def on(self, slot: int) -> list[int]:
        groups = self._inventory.cached(Reach, self._by_reach)
        codes = [self._local.get(slot), *(code for code, reached in self._remote if reached[slot])]
        return [position for code in codes if code is not None for position in groups[code]]

    def _by_reach(self) -> dict[int, list[int]]:
        groups = defaultdict(list)
        for position, code in enumerate(self._inventory.reach_codes.tolist()):
            groups[code].append(position)
        return groups


def nodes_in(reach: Reach, nodes: Nodes) -> Mask:
    return nodes.named([reach.node]) if reach.node else masks.matching_any(nodes, reach.terms)


def _usable_pools(slices: Iterable[ResourceSlice]) -> Iterator[list[ResourceSlice]]:
    """Yields the slices of each pool's latest generation, unless some are missing or a name is used twice."""
    pools = defaultdict(list)
    for each in slices:
        pools[each.driver, each.pool].append(each)
    for _, listed in sorted(pools.items()):
        latest = max(each.generation for each in listed)
        pool = sorted((each for each in listed if each.generation == latest), key=lambda each: each.name)
        names = [device.id for each in pool for device in each.devices]
        if len(pool) >= pool[0].slices_in_pool and len(set(names)) == len(names):
            yield pool


def _tainted(device: Device, rules: Sequence[DeviceTaintRule]) -> Device:
    more = [rule.taint for rule in rules if rule.applies_to(device.id)]
    return replace(device, taints=(*device.taints, *more)) if more else device


def _consumption(device: Device, option: DeviceOption) -> dict[str, int] | None:
    """Returns what the option would take of each capacity, or None if the device could never give that."""
    driver = device.id.driver
    asked, consumed = {qualified(name, driver): amount for name, amount in option.capacity}, {}
    for name, capacity in device.capacities.items():
        amount = capacity.consumed_by(asked.pop(qualified(name, driver), None))
        if amount is None or amount > capacity.total:
            return None
        consumed[name] = amount
    return None if asked else consumed
