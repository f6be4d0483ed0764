"""Volcano's vGPU: the cards that a node registers, the parts of them that a pod asks for, and the parts that it has."""

from typing import NamedTuple

from msgspec import Struct

VGPU_NUMBER = "volcano.sh/vgpu-number"
VGPU_MEMORY = "volcano.sh/vgpu-memory"
VGPU_PERCENTAGE = "volcano.sh/vgpu-memory-percentage"
VGPU_CORES = "volcano.sh/vgpu-cores"

ASSIGNED_CARDS = "volcano.sh/vgpu-ids-new"
BIND_PHASE = "volcano.sh/bind-phase"

HAMI_CORE = "hami-core"
ALL_CORES = 100


class Card(Struct, frozen=True, gc=False):
    uuid: str
    slots: int
    """How many containers may share it."""
    memory: int
    """In MiB, divided by the device plugin's memory factor. Pods ask in the same unit."""
    model: str
    usable: bool = True
    """It is healthy, and is shared in the mode `hami-core`."""


class CardRequest(NamedTuple):
    """What one container asks for on each of its cards."""

    cards: int
    memory: int = 0
    percentage: int = 0
    """Of the card's memory. Either this or `memory` is 0."""
    cores: int = 0

    def memory_on(self, card_memory: int) -> int:
        return max(self.memory + card_memory * self.percentage // 100, 1)


class CardFilter(Struct, frozen=True, cache_hash=True, gc=False):
    """Which cards a pod accepts. A model is named by any part of its name, in upper case."""

    models: tuple[str, ...] = ()
    excluded_models: tuple[str, ...] = ()
    uuids: frozenset[str] = frozenset()
    excluded_uuids: frozenset[str] = frozenset()

    def accepts_model(self, model: str) -> bool:
        is_part = model.upper().__contains__
        return (not self.models or any(map(is_part, self.models))) and not any(map(is_part, self.excluded_models))

    def accepts_uuid(self, uuid: str) -> bool:
        return (not self.uuids or uuid in self.uuids) and uuid not in self.excluded_uuids


class VgpuRequest(Struct, frozen=True, cache_hash=True, gc=False):
    containers: tuple[CardRequest, ...]
    """There is one for each container, with 0 cards for a container that asks for none."""
    filter: CardFilter = CardFilter()
    spreads: bool = False
    """It shares no card with another member of its gang."""


class VgpuAssignment(Struct, frozen=True, gc=False):
    """The cards of a pod. How much it has of each is read from its spec, which its owner cannot edit."""

    uuids: tuple[tuple[str, ...], ...]
    """Those of each container."""

    def shares(self, request: VgpuRequest) -> list[tuple[str, CardRequest]]:
        return [(uuid, each) for each, uuids in zip(request.containers, self.uuids, strict=False) for uuid in uuids]
