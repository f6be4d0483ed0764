"""The kinds of vGPU container that run in the cluster. Packing expects more of the same."""

import functools
from collections import Counter
from typing import NamedTuple, Self

import numpy as np

from muster.framework import Amounts, Entry, Index, Mask, Scores
from muster.model.resources import CPU, MEMORY
from muster.model.vgpu import ALL_CORES, CardFilter, CardRequest
from muster_plugins.deviceshare.cards import Cards

KINDS_IN_THE_MIX = 64


class _Kind(NamedTuple):
    cpu: int
    memory: int
    request: CardRequest
    filter: CardFilter


class Kinds(NamedTuple):
    """Each field has a value for each kind of container."""

    pod_cpu: Scores
    pod_memory: Scores
    cards: Amounts
    memory: Amounts
    percentage: Amounts
    cores: Amounts
    accepts: Mask
    """It has a row for each model of card."""

    def fit_on(self, cards: Cards) -> Mask:
        """Says which kinds fit on each of a list of cards, by the rules of `Cards.copies`."""
        size, _, containers, slots, memory, cores = (each[:, None] for each in cards)
        has_memory = memory >= self.memory + size * self.percentage // 100
        has_cores = (cores >= np.maximum(self.cores, 1)) & ((containers == 0) | (self.cores < ALL_CORES))
        fit: Mask = (slots > 0) & has_memory & has_cores & self.accepts[cards.model]
        return fit


class Mix(NamedTuple):
    kinds: Kinds
    weights: Scores
    """The part of the containers that are of each kind."""


class MixIndex(Index):
    """It needs no history, so a new leader and `muster why` expect the same mix as the last leader did."""

    def __init__(self) -> None:
        self._counts: Counter[_Kind] = Counter()

    def count(self, entry: Entry, slot: int, sign: int) -> None:
        shape = entry.pod.shape
        if shape.vgpu:
            for request in filter(lambda each: each.cards, shape.vgpu.containers):
                kind = _Kind(shape.requests[CPU], shape.requests[MEMORY], request, shape.vgpu.filter)
                self._counts[kind] += sign
                if not self._counts[kind]:
                    del self._counts[kind]

    def agrees_with(self, recount: Self) -> bool:
        return self._counts == recount._counts

    def mix(self, models: tuple[str, ...]) -> Mix:
        """Returns the most common kinds, for a cluster that has these models of card."""
        common = dict(self._counts.most_common(KINDS_IN_THE_MIX))
        order, kinds = _as_columns(frozenset(common), models)
        counts = np.array([common[kind] for kind in order], np.float64)
        return Mix(kinds, counts / max(counts.sum(), 1))


@functools.lru_cache(maxsize=4)
def _as_columns(kinds: frozenset[_Kind], models: tuple[str, ...]) -> tuple[list[_Kind], Kinds]:
    order = sorted(kinds, key=lambda kind: (*kind[:3], kind.filter.models, kind.filter.excluded_models))
    cpu, memory = (np.maximum(np.array([kind[field] for kind in order], np.float64), 1) for field in range(2))
    cards, card_memory, percentage, cores = np.array([kind.request for kind in order], np.int64).reshape(-1, 4).T
    accepts = np.array([[kind.filter.accepts_model(model) for kind in order] for model in models], np.bool_)
    return order, Kinds(cpu, memory, cards, card_memory, percentage, cores, accepts)
