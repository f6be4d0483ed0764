"""Finds conflicts over host ports and inline disks, which two pods on one node cannot both use."""

from collections.abc import Sequence
from typing import Self

from muster.framework import Check, Entry, Index, View, masks
from muster.model.nodes import Node
from muster.model.refusals import Change, Cure
from muster.model.rules import HostResource
from muster_plugins.shared.counts import bump_in

_CURES: frozenset[Cure] = frozenset({Node, Change.ROOM})


class HostResourceIndex(Index):
    """Counts the pods that use each host port or inline disk, by node slot."""

    def __init__(self) -> None:
        self.users: dict[HostResource, dict[int, int]] = {}

    def count(self, entry: Entry, slot: int, sign: int) -> None:
        rules = entry.pod.shape.rules
        for resource in rules.ports + rules.disks:
            bump_in(self.users, resource, slot, sign)

    def agrees_with(self, recount: Self) -> bool:
        return self.users == recount.users


def conflict_check(cause: str, resources: Sequence[HostResource], view: View, *, late: bool = False) -> Check:
    """Rules out the nodes where one of these resources is in use, unless both uses are shared ones."""
    users, passes = view.index(HostResourceIndex).users, masks.everywhere(view.nodes)
    for resource in resources:
        passes[list(users.get(HostResource(resource.name), ()))] = False
        if not resource.shared:
            passes[list(users.get(HostResource(resource.name, shared=True), ()))] = False
    return Check(cause, passes, _CURES, late=late, exclusive=not all(resource.shared for resource in resources))
