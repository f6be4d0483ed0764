"""Why a network limit holds a gang back."""

from msgspec.structs import replace

from muster.framework import suggestion
from muster.model.nodes import Node
from muster.model.refusals import Cure, Reason, Refusal
from muster.model.topology import HyperNode
from muster_plugins.topology.fabric import Domain, Fabric
from muster_plugins.topology.party import Party

RULE = "topology"
_REWIRING: frozenset[Cure] = frozenset({HyperNode, Node})


def no_domain(party: Party, fabric: Fabric) -> Refusal:
    """No amount of room would help."""
    ceiling, name, reason = fabric.ceiling(party.limit), party.limit.tier_name, Reason.INVALID
    if ceiling < 0:
        hint = suggestion(name, fabric.tier_names)
        text = f"{party.title} has highestTierName {name}, and no network tier has that name.{hint}"
    elif ceiling < fabric.tiers.min():
        text = f"{_demand(party, ceiling)}, and no HyperNode has such a tier."
    else:
        text, reason = (
            f"{_demand(party, ceiling)}, and none contains the members that have nodes.",
            Reason.GANG,
        )
    return Refusal(rule=RULE, reason=reason, text=text, cured_by=_REWIRING)


def no_room(
    party: Party, ceiling: float, roomiest: Domain, examined: Domain, refusal: Refusal, cures: frozenset[Cure]
) -> Refusal:
    """`refusal` is of the domain examined. That is the roomiest, unless the roomiest is too small even when empty."""
    if party.nodes:
        which = f"Its other members are in {examined.name}, which has no room."
    elif examined is roomiest:
        which = f"None holds it, and the roomiest is {roomiest.name}."
    else:
        which = f"None holds it. The roomiest, {roomiest.name}, is too small, so it waits for one like {examined.name}."
    text = f"{_demand(party, ceiling)}. {which} In {examined.name}: {refusal.text}"
    return replace(refusal, text=text, cured_by=cures | _REWIRING)


def rewirable(refusal: Refusal, party: Party) -> Refusal:
    return replace(refusal, cured_by=refusal.cured_by | _REWIRING) if party.limit.is_enforced else refusal


def _demand(party: Party, ceiling: float) -> str:
    named = f" ({party.limit.tier_name})" if party.limit.tier_name else ""
    return f"{party.title} must stay within one network domain of tier {ceiling}{named} or lower"
