"""The cards of all nodes as tables, with a row for each node and a column for each card, and what fits on them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from muster.framework import Amounts, Mask, Nodes, Scores, Slots
from muster.model.vgpu import ALL_CORES, Card, CardFilter, CardRequest, VgpuRequest


class Cards(NamedTuple):
    """What is free on each card. A card that may not be used, or that is not there, has no slots."""

    size: Amounts
    model: Amounts
    """The position of the card's model in `Inventory.models`."""
    containers: Amounts
    """How many containers use the card."""
    slots: Amounts
    memory: Amounts
    cores: Amounts

    def at(self, rows: Slots) -> "Cards":
        return Cards(*(table[rows] for table in self))

    def only(self, allowed: Mask) -> "Cards":
        return self._replace(slots=self.slots * allowed)

    @property
    def free(self) -> Scores:
        """The part of each card that is left, from 0 to 1, by whichever of its memory and its cores is scarcer."""
        part = np.minimum(self.memory / np.maximum(self.size, 1), self.cores / ALL_CORES)
        free: Scores = np.maximum(part, 0) * (self.slots > 0)
        return free

    def memory_for(self, request: CardRequest) -> Amounts:
        memory: Amounts = np.maximum(request.memory + self.size * request.percentage // 100, 1)
        return memory

    def copies(self, request: CardRequest) -> Amounts:
        """How many such containers each card can take. As in Volcano, a card whose cores are all taken takes none."""
        copies: Amounts = np.minimum(self.slots, self.memory // self.memory_for(request))
        by_cores = self.cores // request.cores if request.cores else copies * (self.cores > 0)
        if request.cores == ALL_CORES:
            by_cores = by_cores * (self.containers == 0)
        return np.minimum(copies, by_cores).clip(0)

    def after(self, request: CardRequest, chosen: Mask | bool = True) -> "Cards":
        """Returns the cards as they would be with such a container on each of the chosen ones."""
        return self._replace(
            containers=self.containers + chosen,
            slots=self.slots - chosen,
            memory=self.memory - self.memory_for(request) * chosen,
            cores=self.cores - request.cores * chosen,
        )


class Inventory(NamedTuple):
    """The cards that the nodes have registered."""

    registered: list[tuple[Card, ...]]
    models: tuple[str, ...]
    empty: Cards

    @staticmethod
    def of(nodes: Nodes) -> "Inventory":
        return nodes.cached(Inventory, lambda: _take_inventory(nodes))

    def where(self, test: Callable[[Card], object]) -> Mask:
        return _table(self.registered, lambda card: bool(test(card))) > 0


def accepted_by(wanted: CardFilter, nodes: Nodes) -> Mask:
    def accepts(card: Card) -> bool:
        return wanted.accepts_model(card.model) and wanted.accepts_uuid(card.uuid)

    return nodes.cached((accepted_by, wanted), lambda: Inventory.of(nodes).where(accepts))


def _take_inventory(nodes: Nodes) -> Inventory:
    registered = [node.cards if node else () for node in map(nodes.at, range(nodes.width))]
    models = tuple(sorted({card.model for cards in registered for card in cards}))
    size = _table(registered, lambda card: card.memory)
    empty = Cards(
        size=size,
        model=_table(registered, lambda card: models.index(card.model)),
        containers=np.zeros_like(size),
        slots=_table(registered, lambda card: card.slots * card.usable),
        memory=size,
        cores=np.full_like(size, ALL_CORES),
    )
    return Inventory(registered, models, empty)


def _table(registered: list[tuple[Card, ...]], read: Callable[[Card], int]) -> Amounts:
    table = np.zeros((len(registered), max([1, *map(len, registered)])), np.int64)
    for row, cards in enumerate(registered):
        if cards:
            table[row, : len(cards)] = list(map(read, cards))
    return table


CardOrder = Callable[[Cards, CardRequest], Scores]
"""Gives each card a cost for a container. The cheapest card that fits is taken."""


def fullest_first(cards: Cards, request: CardRequest) -> Scores:
    return cards.free


def emptiest_first(cards: Cards, request: CardRequest) -> Scores:
    return -cards.free


class Choice(NamedTuple):
    """The cards that a pod would get on each node."""

    fits: Mask
    chosen: dict[int, Mask]
    """By the position of the container."""
    after: Cards


def choose(cards: Cards, vgpu: VgpuRequest, order: CardOrder) -> Choice:
    """Chooses cards on every node at once.

    Several containers go largest first, each on the fullest card. So whether a pod fits never depends on `order`.
    """
    asking = [(position, each) for position, each in enumerate(vgpu.containers) if each.cards]
    asking.sort(key=lambda each: (each[1].percentage, each[1].memory, each[1].cores), reverse=True)
    fits, chosen = np.ones(len(cards.size), np.bool_), {}
    for position, request in asking:
        copies = cards.copies(request)
        cost = (order if len(asking) == 1 else fullest_first)(cards, request)
        # A container with several cards takes those with the most room, or it could leave the next one too few.
        ranking = np.lexsort((cost, -copies if request.cards > 1 else copies == 0))
        chosen[position] = (ranking.argsort() < request.cards) & (copies > 0)
        fits &= chosen[position].sum(axis=1) == request.cards
        cards = cards.after(request, chosen[position])
    return Choice(fits, chosen, cards)


def pods_that_fit(cards: Cards, vgpu: VgpuRequest) -> Amounts:
    """How many such pods each node's cards can take. For a pod with several vGPU containers it is an upper bound."""
    asking = [each for each in vgpu.containers if each.cards]
    bounds = []
    for request in dict.fromkeys(asking):
        copies = cards.copies(request)
        if vgpu.spreads:
            bounds.append(np.count_nonzero(copies, axis=1) // request.cards)
        else:
            bounds.append(_sets_of_different_cards(copies, request.cards) // asking.count(request))
    most: Amounts = np.minimum.reduce(bounds)
    return most if len(asking) == 1 else most * choose(cards, vgpu, fullest_first).fits


def _sets_of_different_cards(copies: Amounts, count: int) -> Amounts:
    """How often `count` different cards can be taken. Besides the j roomiest cards, each set needs `count - j` more."""
    if count == 1:
        return copies.sum(axis=1)  # type: ignore[no-any-return]
    if count > copies.shape[1]:
        return np.zeros(len(copies), np.int64)
    besides_roomiest = np.sort(copies).cumsum(axis=1)[:, -count:]
    return (besides_roomiest // np.arange(1, count + 1)).min(axis=1)  # type: ignore[no-any-return]
