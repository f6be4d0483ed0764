"""The refusals that say why a network topology limit keeps a gang waiting."""

from msgspec.structs import replace

from muster.framework import suggestion
from muster.model.nodes import Node
from muster.model.refusals import Cure, Reason, Refusal
from muster.model.topology import HyperNode
from muster_plugins.topology.constrained_group import ConstrainedGroup
from muster_plugins.topology.fabric import Domain, Fabric

RULE = "topology"
_TOPOLOGY_CHANGES: frozenset[Cure] = frozenset({HyperNode, Node})


def no_domain(group: ConstrainedGroup, fabric: Fabric) -> Refusal:
    """Refuses a group whose limit allows no domain at all, so that more room would not help."""
    highest_tier, name, reason = fabric.highest_tier(group.limit), group.limit.tier_name, Reason.INVALID
    if highest_tier < 0:
        hint = suggestion(name, fabric.tier_names)
        text = f"{group.title} has highestTierName {name}, and no network tier has that name.{hint}"
    elif highest_tier < fabric.tiers.min():
        text = f"{_requirement(group, highest_tier)}, and no HyperNode has such a tier."
    else:
        text, reason = (
            f"{_requirement(group, highest_tier)}, and none contains the members that have nodes.",
            Reason.GANG,
        )
    return Refusal(rule=RULE, reason=reason, text=text, cured_by=_TOPOLOGY_CHANGES)


def no_room(
    group: ConstrainedGroup,
    highest_tier: float,
    roomiest: Domain,
    examined: Domain,
    refusal: Refusal,
    cures: frozenset[Cure],
) -> Refusal:
    """Refuses a group that fits in none of the domains that its limit allows.

    `refusal` says why it does not fit in `examined`. That is the domain with the most room, unless that one would be
    too small even when empty.
    """
    if group.nodes:
        which = f"Its other members are in {examined.name}, which has no room."
    elif examined is roomiest:
        which = f"It fits in none, and {roomiest.name} has the most room."
    else:
        which = (
            f"It fits in none. {roomiest.name} has the most room, but is too small even when empty, "
            f"so it waits for a domain like {examined.name}."
        )
    text = f"{_requirement(group, highest_tier)}. {which} In {examined.name}: {refusal.text}"
    return replace(refusal, text=text, cured_by=cures | _TOPOLOGY_CHANGES)


def cured_by_topology_change(refusal: Refusal, group: ConstrainedGroup) -> Refusal:
    return replace(refusal, cured_by=refusal.cured_by | _TOPOLOGY_CHANGES) if group.limit.is_enforced else refusal


def _requirement(group: ConstrainedGroup, highest_tier: float) -> str:
    if group.limit.label:
        return f"{group.title} must stay on nodes that have one value of the label {group.limit.label}"
    named = f" ({group.limit.tier_name})" if group.limit.tier_name else ""
    return f"{group.title} must stay within one network domain of tier {highest_tier}{named} or lower"
