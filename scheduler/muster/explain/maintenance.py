"""The maintenance windows of a cluster, and the running work that is not known to end before them."""

from collections import defaultdict
from collections.abc import Container, Iterator
from math import inf

from msgspec import Struct

from muster.codec.cluster import NODE
from muster.codec.fields import EMPTY, format_time
from muster.codec.maintenance import decode_window
from muster.explain.snapshot import Snapshot
from muster.framework.scheduler_view import SchedulerView
from muster.model.errors import InputError
from muster.model.nodes import MaintenanceWindow
from muster.reservation.lifetimes import outlook
from muster.state.entries import BOUND, Entry


class WorkInTheWay(Struct, frozen=True):
    namespace: str
    name: str
    """That of a PodGroup, or of a pod that is in none."""
    queue: str | None
    """It is None for another scheduler's pod."""
    pods: int
    nodes: list[str]
    ends: str | None
    """It is None if that is unknown."""


class Window(Struct, frozen=True, rename="camel"):
    start: str
    end: str
    has_begun: bool
    nodes: list[str]
    in_the_way: list[WorkInTheWay]


class MaintenanceReport(Struct, frozen=True):
    windows: list[Window]
    notes: list[str]


def maintenance_report(snapshot: Snapshot, view: SchedulerView, only: Container[str] | None) -> MaintenanceReport:
    """Nodes that have the same window are listed together. With `only`, the other nodes are left out."""
    slots: dict[MaintenanceWindow, list[int]] = defaultdict(list)
    for slot, node in view.nodes:
        if node.maintenance and (only is None or node.name in only):
            slots[node.maintenance].append(slot)
    windows = [
        Window(
            format_time(window.start),
            format_time(window.end),
            window.has_begun,
            sorted(map(view.nodes.name, slots[window])),
            list(_in_the_way(window, slots[window], view)),
        )
        for window in sorted(slots, key=lambda window: (window.start, window.end))
    ]
    return MaintenanceReport(windows, list(_damaged(snapshot, only)))


def _in_the_way(window: MaintenanceWindow, slots: list[int], view: SchedulerView) -> Iterator[WorkInTheWay]:
    """The pods of DaemonSets are left out, as they are by `kubectl drain`."""
    running = [
        entry
        for slot in slots
        for entry in view.nodes.entries(slot)
        if entry.state is BOUND and not (entry.pod.owner and entry.pod.owner.kind == "DaemonSet")
    ]
    ends = outlook(view.ledger.pods.current().rows_of(running), view).ends.tolist()
    late: dict[tuple[str, str], list[tuple[Entry, float]]] = defaultdict(list)
    for entry, end in zip(running, ends, strict=True):
        if end > window.start:
            late[entry.pod.namespace, entry.gang.name if entry.gang else entry.pod.name].append((entry, end))
    for (namespace, name), members in sorted(late.items()):
        gang, last = view.gang_of(members[0][0]), max(end for _, end in members)
        nodes = sorted({entry.node for entry, _ in members})
        ending = format_time(last) if last < inf else None
        yield WorkInTheWay(namespace, name, gang.queue if gang else None, len(members), nodes, ending)


def _damaged(snapshot: Snapshot, only: Container[str] | None) -> Iterator[str]:
    for body in snapshot.bodies.get(NODE.key, ()):
        name = body["metadata"]["name"]
        try:
            decode_window(body["metadata"].get("annotations") or EMPTY)
        except InputError as error:
            if only is None or name in only:
                yield f"Node {name} has no window, because {error}."
