"""A node that is due for maintenance takes only work that is known to end before then, whatever the plugins are."""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

import numpy as np

from muster.codec.fields import format_time
from muster.framework.checks import Check
from muster.framework.points import Scores
from muster.framework.view import View
from muster.model.pods import Pod
from muster.state.gangs import Gang
from muster.state.nodes import Nodes


class _Windows(NamedTuple):
    """For each node. Both are infinite where no maintenance is planned."""

    starts: Scores
    ends: Scores


def is_planned(nodes: Nodes) -> bool:
    return _windows(nodes) is not None


def maintenance_checks(pod: Pod, gang: Gang, view: View) -> Iterator[Check]:
    if (windows := _windows(view.nodes)) is None:
        return
    length, begun = gang.run_limit(pod), windows.starts <= view.now
    too_soon = ~begun & (windows.starts < view.now + (inf if length is None else length))
    if begun.any():
        yield Check(f"node(s) were under maintenance until {format_time(windows.ends[begun].min())}", ~begun)
    if too_soon.any():
        why = "states no length" if length is None else "would not have ended by then"
        start = format_time(windows.starts[too_soon].min())
        yield Check(f"node(s) were due for maintenance from {start} and the pod {why}", ~too_soon)


def _windows(nodes: Nodes) -> _Windows | None:
    def compute() -> _Windows | None:
        planned = {slot: (node.maintenance.start, node.maintenance.end) for slot, node in nodes if node.maintenance}
        if not planned:
            return None
        times = np.full((nodes.width, 2), inf)
        times[list(planned)] = list(planned.values())
        return _Windows(*times.T)

    return nodes.cached(_Windows, compute)
