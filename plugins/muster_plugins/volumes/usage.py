"""Which claims the pods on nodes use, and what has been chosen for claims that are not yet bound."""

from typing import NamedTuple, Self

from muster.framework import Entry, Index, PerNode
from muster_plugins.shared.counts import bump, bump_in

ClaimKey = tuple[str, str]
"""A namespace and a name."""


class Choice(NamedTuple):
    claim: str
    claim_uid: str
    volume: str
    """Empty if one is to be provisioned."""
    node: str
    version: int
    """Of the object that we write to: the volume, or else the claim."""
    pod_uid: str
    """The uid of the pod that it was made for. Pods that share the claim copy it, and write nothing."""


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
        """At least as many as the volumes that each node has attached."""
        self.choices: dict[str, dict[Choice, int]] = {}
        """By the claim's uid."""
        self.taken: dict[str, int] = {}
        """The volumes among the choices."""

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
            if entry.takes_room:  # Nothing is asked for on behalf of a pod that only holds room.
                bump_in(self.choices, choice.claim_uid, choice, sign)
            if choice.volume:
                bump(self.taken, choice.volume, sign)

    def agrees_with(self, recount: Self) -> bool:
        return vars(self) == vars(recount)

    def choice_for(self, claim_uid: str) -> Choice | None:
        return next(iter(self.choices.get(claim_uid, ())), None)
