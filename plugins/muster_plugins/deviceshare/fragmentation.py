"""Packs parts of GPUs so that what stays free is of use to the pods that are likely to come.

A node's *usable GPUs*, for one kind of pod, are the free parts of the cards on which that kind fits, but no more cards
than the node has cpu and memory to serve. A pod goes where it takes the fewest usable GPUs, on average over the mix.

This follows Fragmentation Gradient Descent (Weng et al., USENIX ATC 2023). That policy is told the mix, and asks only
whether a node has the cpu for one more pod, so it notices too late that cards are being stranded.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from muster.framework import Load, Scores, Slots, View
from muster.model.pods import Shape
from muster.model.resources import CPU, MEMORY
from muster.model.vgpu import CardRequest
from muster_plugins.deviceshare.cards import CardOrder, Cards, Inventory, accepted_by, choose
from muster_plugins.deviceshare.mix import Mix, MixIndex
from muster_plugins.deviceshare.usage import CardUsage

_FULLER_CARD, _FULLER_NODE, _LESS_CPU = 1e-3, 1e-5, 1e-12
"""These break ties, in that order."""


def least_loss_first(view: View) -> CardOrder:
    return partial(_loss_on_cards, _mix(view))


def packing_scores(shape: Shape, load: Load) -> Scores:
    """Scores each node from 0 to below 1. Nodes that are in the same state are worked out once."""
    view, mix = load.view, _mix(load.view)
    room = view.index(CardUsage).room(view.nodes)
    allowed = room.only(accepted_by(shape.vgpu.filter, view.nodes)) if shape.vgpu else room
    cpu, memory = (load.allocatable(name) - load.used(name) for name in (CPU, MEMORY))
    slots = np.broadcast_to(load.slots, cpu.shape).ravel()
    states = _fingerprints(_fingerprints(room._replace(slots=allowed.slots)).T)
    first, inverse = _distinct([states[slots], cpu.ravel().astype(np.int64), memory.ravel().astype(np.int64)])
    cpu, memory, before = cpu.ravel()[first], memory.ravel()[first], room.at(slots[first])
    after, cost = before, _FULLER_NODE * before.free.sum(axis=1) + _LESS_CPU * cpu
    if shape.vgpu:
        choice = choose(allowed.at(slots[first]), shape.vgpu, partial(_loss_on_cards, mix))
        for position, chosen in choice.chosen.items():
            after = after.after(shape.vgpu.containers[position], chosen)
            cost += _FULLER_CARD * (before.free * chosen).sum(axis=1)
    cost += _usable_gpus(before, cpu + shape.requests[CPU], memory + shape.requests[MEMORY], mix)
    cost -= _usable_gpus(after, cpu, memory, mix)
    scores: Scores = 1 / (2 + cost[inverse])
    return scores.reshape(load.used(CPU).shape)


def _mix(view: View) -> Mix:
    return view.index(MixIndex).mix(Inventory.of(view.nodes).models)


def _usable_gpus(cards: Cards, cpu: Scores, memory: Scores, mix: Mix) -> Scores:
    """Returns each node's usable GPUs, on average over the mix."""
    distinct, inverse = _distinct_cards(cards)
    kinds, fit = mix.kinds, mix.kinds.fit_on(distinct)
    free = (fit * distinct.free[:, None])[inverse.T].sum(axis=0)
    pods = np.minimum(cpu[:, None] / kinds.pod_cpu, memory[:, None] / kinds.pod_memory)
    has_room_for_one = (pods >= 1) & (fit[inverse.T].sum(axis=0, dtype=np.uint8) >= kinds.cards)
    usable: Scores = (np.minimum(free, pods * kinds.cards) * has_room_for_one) @ mix.weights
    return usable


def _loss_on_cards(mix: Mix, cards: Cards, request: CardRequest) -> Scores:
    """Returns how much of each card the mix could no longer use, if such a container were put on it."""
    before, inverse = _distinct_cards(cards)
    now, then = (each.free * (mix.kinds.fit_on(each) @ mix.weights) for each in (before, before.after(request)))
    loss: Scores = (now - then + _FULLER_CARD * before.free)[inverse]
    return loss


def _distinct_cards(cards: Cards) -> tuple[Cards, Slots]:
    """Returns a list of the different states that these cards are in, and each card's position in that list."""
    flat = Cards(*(table.ravel() for table in cards))
    first, inverse = _distinct(flat)
    return flat.at(first), inverse.reshape(cards.size.shape)


def _distinct(columns: Sequence[NDArray[np.int64]]) -> tuple[Slots, Slots]:
    _, first, inverse = np.unique(_fingerprints(columns), return_index=True, return_inverse=True)
    return first, inverse


def _fingerprints(columns: Sequence[NDArray[np.int64]] | NDArray[np.int64]) -> NDArray[np.int64]:
    """Hashes the columns element by element. A collision could make a score wrong, but never a fit."""
    hashes = np.zeros_like(columns[0])
    for column in columns:
        hashes = (hashes ^ (hashes >> 29) ^ column) * 0x2545F4914F6CDD1D
    return hashes
