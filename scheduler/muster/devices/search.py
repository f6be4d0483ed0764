"""Chooses devices for all the unallocated claims of one pod, on one node, by bounded backtracking."""

from collections.abc import Sequence
from typing import NamedTuple

from muster.devices.inventory import Candidates
from muster.devices.usage import InUse
from muster.model.devices import MOST_DEVICES, Amounts, Constraint, DeviceOption


class Option(NamedTuple):
    """An option of a request, with all that the search needs to know of it."""

    stated: DeviceOption
    claim: int
    """The position of its claim among those that are searched for."""
    rank: int
    """Its position among the options of its request."""
    candidates: Candidates
    constraints: tuple[Constraint, ...]


class Pick(NamedTuple):
    option: Option
    device: int
    consumed: Amounts | None
    """None if it takes the whole device."""


def search(
    requests: Sequence[Sequence[Option]], devices: Sequence[int], in_use: InUse, steps: int
) -> list[Pick] | None:
    """Returns None if there is no choice among these devices, or if none is found in that many steps."""
    return _Search(requests, devices, in_use, steps).run()


class _Search:
    def __init__(self, requests: Sequence[Sequence[Option]], devices: Sequence[int], in_use: InUse, steps: int) -> None:
        self._requests, self._in_use, self._steps = requests, in_use, steps
        self._inventory = in_use.inventory
        self._devices = sorted(devices, key=self._cost)
        self._picks: list[Pick] = []

    def run(self) -> list[Pick] | None:
        return self._picks if self._satisfy(0) else None

    def _cost(self, position: int) -> tuple[object, ...]:
        """Devices that are ready at once come first, then the smallest partitions, and then the fullest shared ones."""
        device = self._inventory.devices[position]
        taken = (self._in_use.capacities.get(name) for name in device.capacities) if device.is_shared else ()
        used = sum(amounts.item(position) for amounts in taken if amounts is not None)
        return bool(device.binding_conditions), sum(amount for *_, amount in device.consumes), -used

    def _satisfy(self, request: int) -> bool:
        if request == len(self._requests):
            return True
        for option in self._requests[request]:
            matching = [each for each in self._devices if option.candidates.matches[each]]
            count = option.stated.count or len(matching)
            if not 0 < count <= MOST_DEVICES - sum(pick.option.claim == option.claim for pick in self._picks):
                continue
            usable = [each for each in matching if self._is_usable(option, each)]
            if option.stated.count is None and self._breaks_a_constraint(option, matching):
                self._steps = -1  # To Kubernetes this is an error, after which it tries no other option.
            if self._take(request, option, usable, count):
                return True
        return False

    def _breaks_a_constraint(self, option: Option, matching: list[int]) -> bool:
        """Whether taking all these devices would, before one is reached that cannot be had."""
        before, breaks = len(self._picks), False
        for position in sorted(matching) if option.constraints else ():
            if not self._is_usable(option, position) or any(each.device == position for each in self._picks):
                break
            if breaks := not all(self._meets(constraint, option, position) for constraint in option.constraints):
                break
            self._picks.append(Pick(option, position, None))
        del self._picks[before:]
        return breaks

    def _is_usable(self, option: Option, position: int) -> bool:
        return bool(
            option.candidates.allowed[position] and (option.stated.is_admin or not self._in_use.whole[position])
        )

    def _take(self, request: int, option: Option, usable: list[int], count: int) -> bool:
        """Takes `count` more devices for the option, and then goes on to the next request.

        A request never gets two shares of one device. Each set of devices is tried in one order only.
        """
        if count == 0:
            return self._satisfy(request + 1)
        for index, position in enumerate(usable[: max(len(usable) - count + 1, 0)]):
            self._steps -= 1
            if self._steps < 0:
                break
            if pick := self._pick(option, position):
                self._picks.append(pick)
                if self._take(request, option, usable[index + 1 :], count - 1):
                    return True
                self._picks.pop()
        return False

    def _pick(self, option: Option, position: int) -> Pick | None:
        device, is_admin = self._inventory.devices[position], option.stated.is_admin
        same = [each for each in self._picks if each.device == position]
        if not all(self._meets(constraint, option, position) for constraint in option.constraints):
            return None
        if not device.is_shared and any(not is_admin or each.option.claim == option.claim for each in same):
            return None
        if device.consumes and not (is_admin or same or self._in_use.any[position] or self._has_counters(position)):
            return None
        if not device.is_shared:
            return Pick(option, position, None)
        consumed = tuple((name, option.candidates.consumes[name].item(position)) for name in device.capacities)
        for name, amount in () if is_admin else consumed:
            earlier = sum(dict(each.consumed or ())[name] for each in same)
            if earlier + amount > self._in_use.left(name)[position]:
                return None
        return Pick(option, position, consumed)

    def _meets(self, constraint: Constraint, option: Option, position: int) -> bool:
        devices = self._inventory.devices
        others = [
            devices[each.device].attributes[constraint.attribute]
            for each in self._picks
            if each.option.claim == option.claim and constraint in each.option.constraints
        ]
        if (value := devices[position].attributes.get(constraint.attribute)) is None:
            return False
        return value not in others if constraint.is_distinct else others[:1] in ([], [value])

    def _has_counters(self, position: int) -> bool:
        inventory, in_use = self._inventory, self._in_use
        pool = inventory.pools.item(position)
        picked = {each.device for each in self._picks if not each.option.stated.is_admin}
        new = [each for each in (*picked, position) if inventory.pools[each] == pool and not in_use.any[each]]
        for counter_set, name, _ in inventory.devices[position].consumes:
            key = pool, counter_set, name
            drawn = (each for device in new for each in inventory.devices[device].consumes if each[:2] == key[1:])
            if in_use.counters[key] + sum(each[2] for each in drawn) > inventory.counters.get(key, 0):
                return False
        return True
