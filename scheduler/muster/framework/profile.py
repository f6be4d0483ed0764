"""A configuration that is ready to run: actions, and plugins sorted by extension point."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from muster.framework import points
from muster.framework.plugin import Plugin


@dataclass(frozen=True)
class ConfiguredPlugin:
    """A plugin, with the switches that the configuration gives it."""

    name: str
    plugin: Plugin
    switches: Mapping[str, bool] = field(default_factory=dict)


class Tiers:
    def __init__(self, tiers: Sequence[Sequence[ConfiguredPlugin]]) -> None:
        self.seats = [seat for tier in tiers for seat in tier]
        self.nested = any(seat.name == "capacity" and seat.switches.get("enableHierarchy") for seat in self.seats)
        self.admission: list[list[points.Admission]] = [
            _at(tier, points.Admission, "enableJobEnqueued") for tier in tiers
        ]
        seats = self.seats
        # Other quorums build on the minimum, and pod affinity works inside the domain that others choose.
        gang_first = sorted(seats, key=lambda seat: seat.name != "gang")
        predicates_last = sorted(seats, key=lambda seat: seat.name == "predicates")
        self.queue_orders: list[points.QueueOrder] = _at(seats, points.QueueOrder, "enableQueueOrder")
        self.gang_orders: list[points.GangOrder] = _at(seats, points.GangOrder, "enableJobOrder")
        self.member_orders: list[points.MemberOrder] = _at(seats, points.MemberOrder, "enableTaskOrder")
        self.sharers: list[points.Sharer] = _at(seats, points.Sharer)
        self.quorums: list[points.Quorum] = _at(gang_first, points.Quorum, "enableJobReady")
        self.all_or_nothing = any(seat.name == "gang" and seat.plugin in list[object](self.quorums) for seat in seats)
        self.patiences: list[points.Patience] = _at(seats, points.Patience)
        self.limits: list[points.Limit] = _at(seats, points.Limit, "enabledAllocatable")
        self.keepers: list[points.Keeper] = _at(seats, points.Keeper, "enabledAllocatable")
        self.filters: list[points.Filter] = _at(seats, points.Filter, "enablePredicate")
        self.arrangers: list[points.Arranger] = _at(predicates_last, points.Arranger, "enablePredicate")
        self.topology_enabled = any(
            seat.name == "network-topology-aware" and seat.plugin in list[object](self.arrangers) for seat in seats
        )
        self.preparers: list[points.Preparer] = _at(seats, points.Preparer, "enablePredicate")
        self.particulars: list[points.Particular] = _at(seats, points.Particular)
        self.scorers: list[points.Scorer] = _at(seats, points.Scorer, "enableNodeOrder")
        self.load_scorers: list[points.LoadScorer] = _at(seats, points.LoadScorer, "enableNodeOrder")
        self.packers: list[points.Packer] = _at(seats, points.Packer, "enableNodeOrder")
        self.inspectors: list[points.Inspector] = _at(seats, points.Inspector)
        switches = {"preempt": "enablePreemptable", "reclaim": "enableReclaimable"}
        self.protectors: dict[str, list[points.Protector]] = {
            action: _at(seats, points.Protector, switch) for action, switch in switches.items()
        }
        self.victim_orders: dict[str, list[points.VictimOrder]] = {
            action: _at(seats, points.VictimOrder, switch) for action, switch in switches.items()
        }

    def has(self, name: str) -> bool:
        return any(seat.name == name for seat in self.seats)


def _at(seats: Sequence[ConfiguredPlugin], point: type, switch: str = "") -> list[Any]:
    return [seat.plugin for seat in seats if isinstance(seat.plugin, point) and seat.switches.get(switch, True)]


@dataclass(frozen=True)
class Profile:
    actions: tuple[str, ...]
    tiers: Tiers
    warnings: tuple[str, ...] = ()
    """What the configuration asks for that has no effect here."""
