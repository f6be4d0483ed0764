"""What a filter says of the nodes."""

from dataclasses import dataclass

from muster.model.nodes import Node
from muster.model.refusals import Change, Cure
from muster.state.nodes import Amounts, Mask, Slots


@dataclass(frozen=True, slots=True)
class Check:
    """One rule's verdict on every node."""

    cause: str
    """What is wrong with the nodes that fail, as in `node(s) had untolerated taint`."""
    passes: Mask
    cured_by: frozenset[Cure] = frozenset({Node})
    late: bool = False
    """A node that also lacks room is counted for that, and not for this."""
    domains: Slots | None = None
    """Set when placing this pod changes the verdict for its siblings: nodes of one code are affected alike."""
    exclusive: bool = False
    """Each domain, or each node if there are none, takes at most one pod like this. Code -1 takes any number."""
    copies: Amounts | None = None
    """At most how many pods like this one each node can take: now, or however pods come and go if it is `fixed`."""

    @property
    def fixed(self) -> bool:
        """Whether the verdict stays the same however pods come and go."""
        return Change.ROOM not in self.cured_by and Change.PODS not in self.cured_by
