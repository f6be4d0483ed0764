"""Devices as amounts, by class. With these, quotas, eviction and reservations count devices as they do any resource.

A node's amounts are the most that it could give, and a claim's are the least that it could take. So counting never
refuses what would fit, and the plugin that chooses devices has the last word.
"""

from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache

import numpy as np

from muster.devices.inventory import Inventory
from muster.model.devices import (
    IMPLICIT_RESOURCE,
    MOST_CONSUMERS,
    AllocatedDevice,
    Amounts,
    ClaimSpec,
    Device,
    DeviceClass,
    Reach,
    capacity_name,
    count_name,
)
from muster.model.resources import Resources, Tally
from muster.state.catalog import Catalog


@lru_cache(maxsize=1024)
def demand(spec: ClaimSpec) -> Resources:
    """What a claim takes, whichever options and devices it gets."""
    total = Tally()
    for options in spec.requests:
        ways = [_amounts(each.device_class, each.capacity, 0 if each.is_admin else each.count or 1) for each in options]
        total.add({name: min(way[name] for way in ways) for name in ways[0]})
    return total


def charge(spec: ClaimSpec, devices: Iterable[AllocatedDevice]) -> Resources:
    """What a claim is charged for these devices: a share by what it consumes, and a whole one by what was asked."""
    options = ((spec.option(each.request), each) for each in devices if not each.is_admin)
    return Tally.of(
        _amounts(option.device_class, each.consumed or option.capacity, 1) for option, each in options if option
    )


def _amounts(device_class: str, capacities: Amounts, count: int) -> Resources:
    whole_units = {capacity_name(name, device_class): amount // 1000 * count for name, amount in capacities}
    return Resources({count_name(device_class): count, **whole_units})


def serving_classes(catalog: Catalog) -> dict[str, DeviceClass]:
    """The class that serves each extended resource. Of two, it is the one that was made later."""

    def compute() -> dict[str, DeviceClass]:
        by_name = sorted(catalog.all(DeviceClass), key=lambda each: each.name, reverse=True)
        classes = sorted(by_name, key=lambda each: each.created)
        stated = {each.extended_resource: each for each in classes if each.extended_resource}
        return stated | {IMPLICIT_RESOURCE + each.name: each for each in classes}

    return catalog.cached(DeviceClass, serving_classes, compute)


def supply(inventory: Inventory, catalog: Catalog, asked: Collection[str]) -> dict[Reach, Resources]:
    """What the devices of each reach add to a node's allocatable.

    The capacities of devices that are not shared, and a class's implicit extended resource, are listed only if they
    are among the names that have been asked for.
    """
    totals = {reach: Resources() for reach in inventory.reaches}
    for device_class in catalog.all(DeviceClass):
        for name, amounts in _columns(inventory, device_class, catalog, asked):
            for reach, amount in zip(inventory.reaches, inventory.by_reach(amounts).tolist(), strict=True):
                if amount:
                    totals[reach][name] += amount
    return totals


def _columns(
    inventory: Inventory, device_class: DeviceClass, catalog: Catalog, asked: Collection[str]
) -> Iterator[tuple[str, np.ndarray]]:
    matches = inventory.selected_by(device_class.selectors).matches
    counts = (
        inventory.cached(_most_claims, lambda: np.fromiter(map(_most_claims, inventory.devices), np.int64)) * matches
    )
    yield count_name(device_class.name), counts
    for name, serving in serving_classes(catalog).items():
        if serving is device_class and (name == device_class.extended_resource or name in asked):
            yield name, counts
    for capacity in inventory.cached("capacities", lambda: {n for each in inventory.devices for n in each.capacities}):
        name, amounts = capacity_name(capacity, device_class.name), inventory.capacity(capacity) * matches
        if name in asked or amounts[inventory.is_shared].any():
            yield name, -(-amounts // 1000)


def _most_claims(device: Device) -> int:
    if not device.is_shared:
        return 1
    smallest = ((each.total, each.consumed_by(0)) for each in device.capacities.values())
    return min((total // least for total, least in smallest if least), default=MOST_CONSUMERS)
