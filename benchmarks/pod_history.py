"""Follows the pods of a chaos run through the kubelets' watch, and notes what must never happen to them."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from muster.sandbox.api import Json
from muster.sandbox.objects import APP


class GangSize(NamedTuple):
    """A gang whose members are alike, and must all start together."""

    members: int
    cpu: int


class PodHistory:
    """It judges by the order of the watch's events. Only `cpu_hours` goes by a clock."""

    def __init__(self, gangs: Mapping[str, GangSize], free_cpu: Mapping[str, int]) -> None:
        self.half_placed: list[str] = []
        """A line for each pod that was bound while the rest of its gang had no room."""
        self.evictions: Counter[str] = Counter()
        """How often a pod of each name was evicted."""
        self.deleted: set[str] = set()
        """The names of the pods that have been deleted, and not made again."""
        self._gangs, self._free_cpu = gangs, Counter(free_cpu)
        self.cpu_hours = 0.0
        self._cpu, self._counted_at = sum(free_cpu.values()), time.monotonic()
        self._binds: Counter[str] = Counter()
        self._members: defaultdict[str, dict[str, Json]] = defaultdict(dict)

    def ran_twice(self) -> list[str]:
        """Names the pods that were bound again although no eviction had stopped them."""
        return [name for name, binds in self._binds.items() if binds > 1 + self.evictions[name]]

    def observe(self, pod: Json, gone: bool) -> None:
        name, uid, gang = pod["metadata"]["name"], pod["metadata"]["uid"], pod["metadata"]["labels"][APP]
        since, self._counted_at = self._counted_at, time.monotonic()
        self.cpu_hours += (self._cpu - self._free_cpu.total()) * (self._counted_at - since) / 3600
        before = self._members[gang].pop(uid, None)
        if before and _takes_room(before):
            self._free_cpu[_node(before)] += self._gangs[gang].cpu
        # Only an eviction deletes a pod in this run.
        self.evictions[name] += (gone or _is_terminating(pod)) and not (before and _is_terminating(before))
        if gone:
            self.deleted.add(name)
            return
        self.deleted.discard(name)
        self._members[gang][uid] = pod
        if _takes_room(pod):
            self._free_cpu[_node(pod)] -= self._gangs[gang].cpu
        if _node(pod) and not (before and _node(before)):
            self._binds[name] += 1
            if _takes_room(pod) and not _is_terminating(pod):
                self._check_the_rest_has_room(gang, name)

    def _check_the_rest_has_room(self, gang: str, bound: str) -> None:
        """Binds are separate requests, so a gang is partly bound for a moment. Its other members' room must be free."""
        members, cpu = self._gangs[gang]
        placed = sum(bool(_node(pod)) and not _is_terminating(pod) for pod in self._members[gang].values())
        places = sum(max(free, 0) // cpu for free in self._free_cpu.values())
        if placed + places < members:
            self.half_placed.append(f"{bound} was bound, with room for only {placed + places} of {members} members")


def _node(pod: Json) -> str:
    return str(pod["spec"].get("nodeName", ""))


def _takes_room(pod: Json) -> bool:
    return bool(_node(pod)) and pod["status"]["phase"] in ("Pending", "Running")


def _is_terminating(pod: Json) -> bool:
    return "deletionTimestamp" in pod["metadata"]
