"""Defines the changes that `muster why` may suggest: more nodes, more capability, or a lower minimum."""

import math
import uuid
from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from muster.actions.gang_order import gang_rank
from muster.framework.scheduler_view import SchedulerView
from muster.framework.survey import Survey
from muster.model.charges import unscoped
from muster.model.groups import PodGroup
from muster.model.nodes import Node
from muster.model.objects import Labels, Object
from muster.model.queues import Queue
from muster.model.refusals import NODE_GROUP_LIMIT, Change, Refusal, RefusalKind
from muster.model.resources import CPU, MEMORY, PODS, Resources, Tally, format_quantity
from muster.model.topology import HyperNode, Member
from muster.state.catalog import Catalog
from muster.state.gangs import Gang
from muster.state.nodes import Mask
from muster_plugins.topology import patterns

MAX_ADDED_NODES = 5000
_HOSTNAME = "kubernetes.io/hostname"
_HYPOTHETICAL_MARK = "/"
"""This is in the name of every node that a trial adds. No real node's name can contain it."""


class SuggestedChange(Struct, frozen=True):
    """One change of a definite size, as `muster why -o json` prints it."""

    type: Literal["nodes", "capability", "minimum", "uncordon", "out-of-service", "restart"]
    target: str
    """This names the node, the queue or the PodGroup that the change is about."""
    resource: str
    value: str
    text: str


class Adjustment(ABC):
    """A change to the cluster whose size is still open, so that a search can find the smallest that works."""

    key: Hashable
    """Two adjustments have equal keys if they change the same thing."""
    guesses: list[int]
    """These sizes are tried first, in rising order. No size beyond the last is tried."""

    @abstractmethod
    def objects(self, size: int, catalog: Catalog) -> list[Object]:
        """Returns the objects that a change of this size would create or modify."""

    @abstractmethod
    def change(self, size: int) -> SuggestedChange: ...


class MoreNodes(Adjustment):
    def __init__(self, like: Node, room: Resources, guesses: list[int], same_domain: bool) -> None:
        self._like, self._room, self._same_domain = like, room, same_domain
        self.key = like.ref
        self.guesses = sorted({min(max(each, 1), MAX_ADDED_NODES) for each in guesses})

    def objects(self, size: int, catalog: Catalog) -> list[Object]:
        # The engine remembers deleted uids, so each trial needs its own.
        like, trial = replace(self._like, allocatable=self._room, images=()), uuid.uuid4().hex
        names = [f"{like.name}{_HYPOTHETICAL_MARK}{index}" for index in range(size)]
        nodes = (
            replace(like, name=name, uid=f"{trial}/{name}", labels=Labels(like.labels | {_HOSTNAME: name}))
            for name in names
        )
        # A HyperNode that selects the original by its name would not select the copies.
        members = tuple(Member(is_node=True, name=name) for name in names)
        parents = (each for each in catalog.all(HyperNode) if _selects_by_name(each, like.name))
        return [*nodes, *(replace(each, members=each.members + members) for each in parents)]

    def change(self, size: int) -> SuggestedChange:
        has = self._like.allocatable
        shown = Resources({name: n for name, n in has.items() if n and (name in (CPU, MEMORY) or "/" in name)})
        text = f"add {size} {'node' if size == 1 else 'nodes'} like {self._like.name} ({shown})"
        text += f", in the same domain as {self._like.name}" if self._same_domain else ""
        return SuggestedChange("nodes", self._like.name, "", str(size), text)


class MoreCapability(Adjustment):
    def __init__(self, queue: Queue, refusal: Refusal, view: SchedulerView) -> None:
        self._queue, self._resource = queue, refusal.resource
        self._limit = queue.capability[refusal.resource]
        account = view.account(queue.name)
        taken = account.against_capability(refusal.resource)
        everyone = taken + account.waiting[refusal.resource] + account.owes(refusal.resource)
        lacks = max(refusal.asked - refusal.free, taken + refusal.asked - self._limit)
        self._step = math.gcd(refusal.asked, lacks)
        self.key = queue.ref, refusal.resource
        most = max(everyone + refusal.asked - self._limit, lacks)
        self.guesses = sorted({lacks // self._step, -(-most // self._step), -(-4 * most // self._step)})

    def objects(self, size: int, catalog: Catalog) -> list[Object]:
        queue = catalog.get(Queue, self._queue.name) or self._queue
        return [replace(queue, capability=queue.capability.plus({self._resource: size * self._step}))]

    def change(self, size: int) -> SuggestedChange:
        name, resource = self._queue.name, self._resource
        before, after = (format_quantity(resource, self._limit + more) for more in (0, size * self._step))
        text = f"raise the capability of queue {name} from {before} to {after} {resource}"
        return SuggestedChange("capability", name, resource, after, text)


class LowerMinimum(Adjustment):
    def __init__(self, group: PodGroup, has: int, refusal: Refusal) -> None:
        self._group = group
        self.key = group.ref
        short = group.min_member - has
        fitting = refusal.placed or (refusal.asked and short * refusal.free // refusal.asked)
        self.guesses = sorted({min(max(short - fitting, 1), short - 1), short - 1})

    def objects(self, size: int, catalog: Catalog) -> list[Object]:
        group, least = self._group, self._group.min_member - size
        needs = Resources({name: n * least // group.min_member for name, n in group.min_resources.items()})
        tasks = group.min_task_members if sum(count for _, count in group.min_task_members) <= least else ()
        return [replace(group, min_member=least, min_resources=needs, min_task_members=tasks)]

    def change(self, size: int) -> SuggestedChange:
        group, least = self._group, self._group.min_member - size
        text = f"lower its minimum from {group.min_member} to {least}"
        text += ", and its minResources in proportion" if group.min_resources else ""
        return SuggestedChange("minimum", group.name, "", str(least), text)


def more_room(gang: Gang, refusal: Refusal, view: SchedulerView) -> Adjustment | None:
    """Returns the adjustment that could overcome this refusal, or None if more nodes or capability cannot."""
    if refusal.rule == NODE_GROUP_LIMIT:
        return None
    if refusal.kind is RefusalKind.CAPABILITY:
        return MoreCapability(view.queues[refusal.queue].queue, refusal, view)
    return _more_nodes(gang, refusal, view) if Node in refusal.cured_by else None


def lower_minimum(gang: Gang, refusal: Refusal) -> Adjustment | None:
    has = len(gang.placed) + gang.succeeded
    if gang.group is None or gang.min_member - has < 2 or (refusal.asked and not refusal.free):
        return None
    return LowerMinimum(gang.group, has, refusal)


def _more_nodes(gang: Gang, refusal: Refusal, view: SchedulerView) -> Adjustment | None:
    """Chooses the existing node that holds the most members, and estimates how many copies of it are needed."""
    member = refusal.member or next((entry.pod for entry in gang.waiting.values()), None)
    if member:
        survey = Survey(member, gang, view.nodes.usable, view)
        usable = _where_copies_help(survey, refusal, view)
        copies = survey.capacity(view.nodes.allocatable, usable)
    else:
        copies = view.nodes.allocatable(refusal.resource) * view.nodes.usable
    best = set(np.flatnonzero((copies == copies.max(initial=0)) & (copies > 0)).tolist())
    real = (node for node in view.catalog.all(Node) if _HYPOTHETICAL_MARK not in node.name)
    like = min((node for node in real if view.nodes.slot(node.name) in best), key=_by_size, default=None)
    if like is None or (slot := view.nodes.slot(like.name)) is None:
        return None
    pods = (entry.pod for entry in view.nodes.entries(slot) if entry.takes_room)
    daemons = Tally.of(pod.shape.requests for pod in pods if pod.owner and pod.owner.kind == "DaemonSet")
    room, resource = like.allocatable.beyond(daemons), unscoped(refusal.resource) or PODS
    each, root = max(room[resource], 1), view.account(view.queues.root.name)
    alone = -(-(refusal.asked - refusal.free) // each)
    if member and refusal.causes:
        lacking = max(gang.short(), 1) - refusal.placed
        if refusal.roomiest and refusal.resource:  # It may be only one subgroup that has to fit there.
            needed = -(-refusal.asked // max(member.shape.requests[resource], 1))
            lacking = needed - int(survey.capacity(view.nodes.room, usable).sum())
        alone = -(-lacking // int(copies[slot]))
    first = max(alone, 1) + _demand_ahead(gang, resource, view) // each
    wanted = max(root.waiting[resource], root.owes(resource)) + view.queues.root.guaranteed(resource)
    for_everyone = max(-(-wanted // each), first)
    guesses = [first, for_everyone, 2 * for_everyone, for_everyone + root.waiting[PODS]]
    return MoreNodes(like, room, guesses, same_domain=bool(refusal.roomiest))


def _where_copies_help(survey: Survey, refusal: Refusal, view: SchedulerView) -> Mask:
    """Returns the nodes that are worth copying: those in the roomiest domain that satisfy the member's pod affinity."""
    nodes = survey.eligible & view.nodes.unpack(refusal.roomiest)
    near = np.logical_and.reduce([nodes, *(check.passes for check in survey.checks if Change.PODS in check.cured_by)])
    return near if near.any() else nodes


def _selects_by_name(hypernode: HyperNode, node: str) -> bool:
    members = [each for each in hypernode.members if each.is_node]
    return any(each.name == node or (each.pattern and patterns.matches(each.pattern, node)) for each in members)


def _demand_ahead(gang: Gang, resource: str, view: SchedulerView) -> int:
    """Returns how much of a resource the gangs that may be served first would take from new nodes."""
    rank = gang_rank(gang, view)
    return sum(
        other.refusal.demand[resource]
        for other in view.ledger.gangs.values()
        if other.refusal
        and other.refusal.kind in (RefusalKind.NO_ROOM, RefusalKind.TOO_LARGE, RefusalKind.HELD)
        and (other.queue != gang.queue or gang_rank(other, view) < rank)
    )


def _by_size(node: Node) -> tuple[int, int, str]:
    """Sorts the plainest node first, so that no larger node is suggested than the gang needs."""
    return len(node.allocatable), node.allocatable[CPU], node.name
