"""Prefers to put the pods of some tasks of a gang on one node, and those of others on different nodes."""

from collections.abc import Iterable

import numpy as np

from muster.framework import Arguments, Gang, Mask, Plugin, Preference, View
from muster.model.pods import Pod


class TaskTopologyPlugin(Plugin):
    def __init__(self, arguments: Arguments) -> None:
        self._weight = arguments.number("task-topology.weight", 1)

    def particular(self, pod: Pod, gang: Gang, view: View) -> bool:
        return any(_partners(pod, gang))

    def preferences(self, pod: Pod, gang: Gang, feasible: Mask, view: View) -> Iterable[Preference]:
        """A node with a pod to avoid scores 0. Others score from 50 to 100, by the pods to be near."""
        near, apart = _partners(pod, gang)
        if not (near or apart):
            return ()
        wanted, avoided = np.zeros(view.nodes.width), np.zeros(view.nodes.width, np.bool_)
        for entry in gang.placed.values():
            if (slot := view.nodes.slot(entry.node)) is not None:
                wanted[slot] += entry.pod.task in near
                avoided[slot] |= entry.pod.task in apart
        scores = np.where(avoided, 0, 50 + np.floor(50 * wanted / max(wanted.max(initial=0), 1)))
        return [Preference(scores * self._weight)]


def _partners(pod: Pod, gang: Gang) -> tuple[set[str], set[str]]:
    """The tasks that the pod would rather be with, and those that it would rather avoid."""
    if not (gang.group and (stated := gang.group.task_topology)):
        return set(), set()
    near = {task for tasks in stated.affinity if pod.task in tasks for task in tasks}
    apart = {
        task
        for tasks in stated.anti_affinity
        if pod.task in tasks
        for task in tasks
        if task != pod.task or len(tasks) == 1  # A task avoids itself only if it is named alone.
    }
    return near, apart
