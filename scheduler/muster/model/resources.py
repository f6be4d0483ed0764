"""Amounts of resources, as integers: thousandths of a cpu, and whole units of everything else."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Self

CPU = "cpu"
MEMORY = "memory"
PODS = "pods"
GPU = "nvidia.com/gpu"
LIMITS = "limits."
"""In a ResourceQuota, and in `minResources`, this prefix marks a sum of limits."""

SATURATED = 2**63 - 1
"""Every larger quantity reads as this one."""


class Resources(dict[str, int]):
    """Amounts by name. An absent resource reads as 0. Only a `Tally` is changed once it is made."""

    __slots__ = ()

    def __missing__(self, name: str) -> int:
        return 0

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def plus(self, other: Mapping[str, int]) -> "Resources":
        return Resources({name: self[name] + other.get(name, 0) for name in (*self, *other)})

    def beyond(self, other: Mapping[str, int]) -> "Resources":
        """What is left of these amounts once `other` is taken from them."""
        return Resources({name: left for name, own in self.items() if (left := own - other.get(name, 0)) > 0})

    def __str__(self) -> str:
        return (
            ", ".join(f"{format_quantity(name, amount)} {name}" for name, amount in sorted(self.items())) or "nothing"
        )


class Tally(Resources):
    """A running total. It drops a resource that reaches 0, so equal totals compare equal."""

    __slots__ = ()

    @classmethod
    def of(cls, parts: Iterable[Mapping[str, int]]) -> Self:
        tally = cls()
        for part in parts:
            tally.add(part)
        return tally

    def add(self, amounts: Mapping[str, int], times: int = 1) -> None:
        for name, amount in amounts.items():
            if total := self.get(name, 0) + amount * times:
                self[name] = total
            else:
                self.pop(name, None)


NOTHING = Resources()


def counts_bytes(resource: str) -> bool:
    resource = resource.partition("@")[0]
    return resource in (MEMORY, "ephemeral-storage", "storage") or resource.startswith(("hugepages-", "memory."))


def format_quantity(resource: str, amount: int) -> str:
    """An amount as people write it: `7`, `500m`, `16Gi`. It is exact."""
    if resource.partition("@")[0] == CPU:
        if amount % 1000 == 0:
            return str(amount // 1000)
        return f"{amount}m" if abs(amount) < 10_000 else str(Decimal(amount) / 1000)
    if counts_bytes(resource) and amount:
        for base, suffixes in (1024, ("Ei", "Pi", "Ti", "Gi", "Mi")), (1000, ("E", "P", "T", "G", "M")):
            for power, suffix in zip(range(6, 1, -1), suffixes, strict=True):
                if amount % base**power == 0:
                    return f"{amount // base**power}{suffix}"
        if amount % 1024 == 0:
            return f"{amount // 1024}Ki"
    return str(amount)


def format_average(resource: str, amount: float) -> str:
    """An average as a quantity. One of devices keeps a decimal, since it is often below 1."""
    is_fine = resource.partition("@")[0] == CPU or counts_bytes(resource)
    return format_quantity(resource, round(amount)) if is_fine else f"{amount:.1f}".removesuffix(".0")


spell = format_quantity
"""This is the released name of the function, which plugins may still use."""
