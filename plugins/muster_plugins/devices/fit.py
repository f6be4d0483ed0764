"""Which nodes have devices for some claims, and for how many pods."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from muster.devices.inventory import Inventory, Layout
from muster.devices.search import Option, Pick, search
from muster.devices.usage import DeviceUsage, InUse
from muster.framework import Amounts, Mask, View
from muster.model.devices import ClaimSpec, DeviceClass
from muster.model.errors import InputError

_STEPS = 50_000
"""The steps that one search for devices may take, on all nodes together."""
_LEAST_STEPS = 200
_MANY = 1 << 20
_NO_FIT = -1
_SEARCHES_KEPT = 64


class Fit(NamedTuple):
    copies: Amounts
    """At most how many pods with such claims each node can take. It is 0 exactly where none can."""
    ranks: Amounts | None = None
    """The sum of the positions of the options that each node would give, if a request has several."""


class Requests:
    """The requests of some unallocated claims, with the devices that each accepts."""

    def __init__(self, specs: tuple[ClaimSpec, ...], view: View) -> None:
        """It raises `InputError` if a class cannot be used."""
        self.inventory = inventory = Inventory.of(view.catalog)
        self.specs, self._layout = specs, Layout.of(inventory, view.nodes)
        self._options = [
            [
                Option(
                    option,
                    claim,
                    rank,
                    inventory.candidates(option, _class_named(option.device_class, view)),
                    tuple(each for each in spec.constraints if option.is_named_by(each.requests)),
                )
                for rank, option in enumerate(options)
            ]
            for claim, spec in enumerate(specs)
            for options in spec.requests
        ]
        every = [option for options in self._options for option in options]
        self.classes = list(dict.fromkeys(option.stated.device_class for option in every))
        self._errors = {at: (each, text) for each in every for at, text in each.candidates.errors.items()}
        accepted = sum((each.candidates.matches.astype(np.int64) for each in every), np.zeros_like(inventory.pools))
        self._counting_suffices = not (
            len(every) > len(self._options)
            or any(each.constraints or each.stated.count is None for each in every)
            or (accepted > ~inventory.is_partition).any()
        )
        self.when_empty = self._fit(InUse(inventory))

    @staticmethod
    def of(specs: tuple[ClaimSpec, ...], view: View) -> "Requests":
        key = Requests, specs, Inventory.of(view.catalog), view.catalog.version(DeviceClass)
        return view.nodes.cached(key, lambda: Requests(specs, view))

    def error(self, among: Mask) -> str:
        """Says which selector fails on a device of one of these nodes, if any does."""
        if not self._errors:
            return ""
        failing = np.zeros(len(self.inventory.devices), np.bool_)
        failing[list(self._errors)] = True
        for slot in np.flatnonzero((self._layout.per_node(failing) > 0) & among)[:1].tolist():
            position = next(each for each in self._layout.on(slot) if failing[each])
            option, text = self._errors[position]
            where = (
                f"request {option.stated.name} or of its class fails on device {self.inventory.devices[position].id}"
            )
            return f"A selector of {where}: {text}."
        return ""

    def now(self, view: View) -> Fit:
        return self._fit(view.index(DeviceUsage).in_use(self.inventory))

    def choose(self, slot: int, view: View) -> list[Pick] | None:
        return search(self._options, self._layout.on(slot), view.index(DeviceUsage).in_use(self.inventory), _STEPS)

    def _fit(self, in_use: InUse) -> Fit:
        counts = [np.add.reduce([self._copies(each, in_use) for each in options]) for options in self._options]
        copies = np.minimum.reduce([np.full_like(self._layout.per_node(in_use.any), _MANY), *counts])
        if self._counting_suffices:
            return Fit(copies)
        ranks = self._search(copies > 0, in_use)
        return Fit(copies * (ranks != _NO_FIT), ranks)

    def _copies(self, option: Option, in_use: InUse) -> Amounts:
        allowed = option.candidates.allowed
        if option.stated.is_admin:
            return _MANY * (self._layout.per_node(allowed) >= (option.stated.count or 1))
        shares = np.where(self.inventory.is_shared, _MANY, 1)
        for name, amounts in option.candidates.consumes.items():
            shares = np.where(amounts > 0, np.minimum(shares, in_use.left(name) // np.maximum(amounts, 1)), shares)
        shares, count = shares * (allowed & ~in_use.whole), option.stated.count or 1
        return self._layout.per_node(shares) // count * (self._layout.per_node(shares > 0) >= count)

    def _search(self, among: Mask, in_use: InUse) -> Amounts:
        """A node is searched again only when the use of one of its pools has changed."""
        changes = self._layout.per_node(in_use.changes[self.inventory.pools])
        if self not in in_use.memo:
            if len(in_use.memo) >= _SEARCHES_KEPT:
                in_use.memo.clear()
            in_use.memo[self] = np.full_like(changes, -1), np.full_like(changes, _NO_FIT)
        searched_at, ranks = in_use.memo[self]
        steps = max(_STEPS // max(int(np.count_nonzero(among)), 1), _LEAST_STEPS)
        for slot in np.flatnonzero(among & (searched_at != changes)).tolist():
            picks = search(self._options, self._layout.on(slot), in_use, steps)
            ranks[slot], searched_at[slot] = _NO_FIT if picks is None else _rank_of(picks), changes[slot]
        return np.where(among, ranks, _NO_FIT)


def _rank_of(picks: Sequence[Pick]) -> int:
    return sum({(pick.option.claim, pick.option.stated.name): pick.option.rank for pick in picks}.values())


def _class_named(name: str, view: View) -> DeviceClass:
    if (found := view.catalog.get(DeviceClass, name)) is None:
        raise InputError(f"device class {name} does not exist")
    if found.validation_error:
        raise InputError(f"device class {name} cannot be used: {found.validation_error}")
    return found
