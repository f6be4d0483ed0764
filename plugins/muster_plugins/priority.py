"""Higher priority goes first, among gangs and among the members of one."""

from muster.framework import Gang, Plugin, Rank, View
from muster.model.pods import Pod


class Priority(Plugin):
    def gang_rank(self, gang: Gang, view: View) -> Rank:
        return -gang.priority

    def member_rank(self, pod: Pod) -> Rank:
        return -(pod.priority if pod.task_priority is None else pod.task_priority)
