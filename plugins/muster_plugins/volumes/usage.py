"""Which claims the pods on nodes use, and what has been chosen for claims that are not yet bound."""

from typing import NamedTuple, Self

from muster.framework import Entry, Index, PerNode
from muster_plugins.shared.counts import bump, bump_in

ClaimKey = tuple[str, str]
"""A namespace and a name."""


class Choice(NamedTuple):
    """The volume, or the node to provision for, that was chosen for one unbound claim."""

    claim: str
    claim_uid: str
    volume: str
    """Empty if one is to be provisioned."""
    node: str
    version: int
    """The resourceVersion of the object to patch: the volume if there is one, and otherwise the claim."""
    pod_uid: str
    """The pod that the choice was made for. Other pods that share the claim copy the choice, and patch nothing."""


class Choices(tuple[Choice, ...]):
    """What one pod is granted."""

    __slots__ = ()


def choices_of(entry: Entry) -> tuple[Choice, ...]:
    return next((grant for grant in entry.grants if isinstance(grant, Choices)), ())


class VolumeUsage(Index):
    def __init__(self) -> None:
        self.users: dict[ClaimKey, int] = {}
        self.claims_at: dict[int, dict[ClaimKey, int]] = {}
        self.mounts = PerNode()
        """How many claims the pods of each node mount, which is an upper bound on its attached volumes."""
        self.choices: dict[str, dict[Choice, int]] = {}
        """The choices for each claim, by its uid."""
        self.taken: dict[str, int] = {}
        """The names of the volumes that have been chosen."""

    def count(self, entry: Entry, slot: int, sign: int) -> None:
        pod = entry.pod
        if not pod.volumes:
            return
        self.mounts.add(slot, sign * len(pod.volumes))
        for volume in pod.volumes:
            key = pod.namespace, volume.claim
            bump(self.users, key, sign)
            bump_in(self.claims_at, slot, key, sign)
        for choice in choices_of(entry):
            if entry.takes_room:  # No volume is bound or provisioned for a pod that only has room held for it.
                bump_in(self.choices, choice.claim_uid, choice, sign)
            if choice.volume:
                bump(self.taken, choice.volume, sign)

    def agrees_with(self, recount: Self) -> bool:
        return vars(self) == vars(recount)

    def choice_for(self, claim_uid: str) -> Choice | None:
        return next(iter(self.choices.get(claim_uid, ())), None)
