"""A configuration that is ready to run: actions, and plugins sorted by extension point."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from muster.framework import points
from muster.framework.allocator import Allocator, allocators_of
from muster.framework.plugin import Plugin
from muster.model.charges import MODEL_LABEL, Dimension, models_by
from muster.model.queues import Queue
from muster.model.refusals import Reason

PREEMPTABLE = "enablePreemptable"
RECLAIMABLE = "enableReclaimable"


@dataclass(frozen=True)
class ConfiguredPlugin:
    """A plugin, with the switches that the configuration gives it."""

    name: str
    plugin: Plugin
    switches: Mapping[str, bool] = field(default_factory=dict)


class Tiers:
    def __init__(self, tiers: Sequence[Sequence[ConfiguredPlugin]]) -> None:
        self.plugins = [each for tier in tiers for each in tier]
        self.nested = any(each.name == "capacity" and each.switches.get("enableHierarchy") for each in self.plugins)
        self.admission: list[list[points.Admission]] = [
            _at(tier, points.Admission, "enableJobEnqueued") for tier in tiers
        ]
        plugins = self.plugins
        # Other quorums build on the minimum, and pod affinity works inside the domain that others choose.
        gang_first = sorted(plugins, key=lambda each: each.name != "gang")
        predicates_last = sorted(plugins, key=lambda each: each.name == "predicates")
        self.hierarchical_drf = any(each.name == "drf" and each.switches.get("enableHierarchy") for each in plugins)
        order_queues = [each for each in plugins if each.name != "drf" or self.hierarchical_drf]
        self.queue_orders: list[points.QueueOrder] = _at(order_queues, points.QueueOrder, "enableQueueOrder")
        self.gang_orders: list[points.GangOrder] = _at(plugins, points.GangOrder, "enableJobOrder")
        self.member_orders: list[points.MemberOrder] = _at(plugins, points.MemberOrder, "enableTaskOrder")
        self.sharers: list[points.Sharer] = _at(plugins, points.Sharer)
        timed = (each for each in self.sharers[:1] if isinstance(each, points.FairOverTime) and each.half_life)
        self.fair_over_time = next(timed, None)
        self.precedence: points.PrecedenceOrder | None = next(
            iter(_at(plugins, points.PrecedenceOrder, "enableJobOrder")), None
        )
        self.quorums: list[points.Quorum] = _at(gang_first, points.Quorum, "enableJobReady")
        self.all_or_nothing = any(each.name == "gang" and each.plugin in list[object](self.quorums) for each in plugins)
        self.patiences: list[points.Patience] = _at(plugins, points.Patience)
        self.limits: list[points.Limit] = _at(plugins, points.Limit, "enabledAllocatable")
        self.enforces_capabilities = any(isinstance(each, points.Sharer) for each in self.limits)
        self._chargers: list[points.Charger] = _at(plugins, points.Charger)
        self.keepers: list[points.Keeper] = _at(plugins, points.Keeper, "enabledAllocatable")
        self.filters: list[points.Filter] = _at(plugins, points.Filter, "enablePredicate")
        self.shares_gpus = any(
            each.name == "deviceshare" and each.plugin in list[object](self.filters) for each in plugins
        )
        self.arrangers: list[points.Arranger] = _at(predicates_last, points.Arranger, "enablePredicate")
        self.topology_enabled = any(
            each.name == "network-topology-aware" and each.plugin in list[object](self.arrangers) for each in plugins
        )
        self.allocators = [each for plugin in _at(plugins, object, "enablePredicate") for each in allocators_of(plugin)]
        self.allocates_claims = any(each.reason is Reason.DEVICE for each in self.allocators)
        self.observers = [each for each in self.allocators if type(each).observed is not Allocator.observed]
        self.particulars: list[points.Particular] = _at(plugins, points.Particular)
        self.scorers: list[points.Scorer] = _at(plugins, points.Scorer, "enableNodeOrder")
        self.load_scorers: list[points.LoadScorer] = _at(plugins, points.LoadScorer, "enableNodeOrder")
        self.packers: list[points.Packer] = _at(plugins, points.Packer, "enableNodeOrder")
        self.inspectors: list[points.Inspector] = _at(plugins, points.Inspector)
        self.protectors: dict[str, list[points.Protector]] = {
            switch: _at(plugins, points.Protector, switch) for switch in (PREEMPTABLE, RECLAIMABLE)
        }
        self.victim_orders: dict[str, list[points.VictimOrder]] = {
            switch: _at(plugins, points.VictimOrder, switch) for switch in (PREEMPTABLE, RECLAIMABLE)
        }
        self.victim_tie_breaks: dict[str, list[points.VictimTieBreak]] = {
            switch: _at(plugins, points.VictimTieBreak, switch) for switch in (PREEMPTABLE, RECLAIMABLE)
        }

    def dimensions(self, queues: Sequence[Queue]) -> tuple[Dimension, ...]:
        """That of GPU models comes first. It is the only one without a prefix, and the first plugin decides it."""
        named = [each for plugin in self._chargers for each in plugin.dimensions(queues)]
        models = next((each for each in named if not each.prefix), models_by(MODEL_LABEL))
        return models, *sorted({each for each in named if each.prefix})

    def has(self, name: str) -> bool:
        return any(each.name == name for each in self.plugins)


def _at(plugins: Sequence[ConfiguredPlugin], point: type, switch: str = "") -> list[Any]:
    return [each.plugin for each in plugins if isinstance(each.plugin, point) and each.switches.get(switch, True)]


@dataclass(frozen=True)
class Profile:
    actions: tuple[str, ...]
    tiers: Tiers
    warnings: tuple[str, ...] = ()
    """What the configuration asks for that has no effect here."""
