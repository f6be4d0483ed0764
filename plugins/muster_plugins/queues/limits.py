"""What `proportion` and `capacity` have in common: capabilities and others' guarantees are never crossed."""

import math
from collections.abc import Iterable, Sequence

from muster.framework import Arguments, Gang, Plugin, Rank, View
from muster.model.charges import Dimension, models_by
from muster.model.errors import InputError
from muster.model.queues import Queue
from muster.model.refusals import Blame, Refusal
from muster.model.resources import Resources
from muster.quota.headroom import capability_refusal, capped, headroom
from muster_plugins.queues.guarantees import beyond_guarantees

_MOST_FULLNESS = 4.0


class QueueLimits(Plugin):
    def __init__(self, arguments: Arguments) -> None:
        self._model_labels = arguments.names("model-label")
        if len(self._model_labels) > 1:
            raise InputError("model-label: must be one label key")
        self.half_life = arguments.duration("usage-half-life")
        if self.half_life is not None and self.half_life < 1:
            raise InputError("usage-half-life: must be at least 1s")

    def past_factor(self, queue: str, view: View) -> float:
        """By how much recent use shrinks a queue's claim on its siblings' room. Having had its due halves it."""
        return math.pow(0.5, min(view.past_fullness(queue), _MOST_FULLNESS)) if self.half_life else 1.0

    def dimensions(self, queues: Sequence[Queue]) -> Iterable[Dimension]:
        return map(models_by, self._model_labels)

    def queue_rank(self, queue: str, view: View) -> Rank:
        """Two queues are told apart by their branches below the ancestor that they share."""
        path = view.queues.cached(("path", queue), lambda: list(view.queues[queue].lineage())[-2::-1])
        used = (
            (view.fullness(each.name) + view.past_fullness(each.name), view.account(each.name).used) for each in path
        )
        levels = ((-each.queue.priority, full, view.size(now)) for each, (full, now) in zip(path, used, strict=True))
        return tuple(number for level in levels for number in level)

    def admit(self, gang: Gang, view: View) -> Refusal | None:
        for branch, resource in capped(gang.queue, gang.min_resources, view):
            extra = view.account(branch.name).owes(resource)
            asked, free = gang.min_resources[resource], headroom(branch, resource, view, extra)
            if asked > free:
                return capability_refusal(branch, resource, asked, free, Blame.USERS | Blame.OWED)
        return None

    def limit(self, gang: Gang, asked: Resources, view: View) -> Refusal | None:
        for branch, resource in capped(gang.queue, asked, view):
            if asked[resource] > (free := headroom(branch, resource, view)):
                return capability_refusal(branch, resource, asked[resource], free)
            guards = branch.guaranteed_below[resource]
            if guards and (refusal := beyond_guarantees(branch, gang, resource, asked[resource], view)):
                return refusal
        return None

    def keep(self, gang: Gang, asked: Resources, view: View) -> Refusal | None:
        for resource in filter(view.queues.guaranteed_resources.__contains__, asked):
            if refusal := beyond_guarantees(view.queues.root, gang, resource, asked[resource], view, in_cluster=True):
                return refusal
        return None
