"""A node serves one namespace at a time."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Self

from muster.framework import Arguments, Check, Entry, Gang, Index, PerNode, Plugin, View
from muster.model.nodes import Node
from muster.model.pods import Pod
from muster.model.refusals import Change

EVERYONE = "*"


class Tenants(Index):
    """How many of muster's pods each namespace has on each node."""

    def __init__(self) -> None:
        self.pods: defaultdict[str, PerNode] = defaultdict(PerNode)

    def count(self, entry: Entry, slot: int, sign: int) -> None:
        if entry.gang:
            self.pods[entry.pod.namespace].add(slot, sign)
            self.pods[EVERYONE].add(slot, sign)

    def agrees_with(self, recount: Self) -> bool:
        return all(self.pods[name] == recount.pods[name] for name in {*self.pods, *recount.pods})


class Tenancy(Plugin):
    def __init__(self, arguments: Arguments) -> None:
        self._exempt = arguments.names("tenancy.exempt")

    def particular(self, pod: Pod, gang: Gang, view: View) -> bool:
        return pod.namespace not in self._exempt

    def checks(self, pod: Pod, gang: Gang, view: View) -> Iterator[Check]:
        if self.particular(pod, gang, view):
            pods, width = view.index(Tenants).pods, view.nodes.width
            alone = pods[EVERYONE].vector(width) == pods[pod.namespace].vector(width)
            yield Check("node(s) served another namespace", alone, cured_by=frozenset({Node, Change.ROOM}))
