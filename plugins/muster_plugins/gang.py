"""No member is placed until the gang's minimum has a place, and a subgroup starts whole."""

from collections.abc import Sequence

from muster.framework import Gang, Plugin, Rank, View
from muster.model.pods import Pod
from muster.model.refusals import Reason, Refusal
from muster_plugins.shared.subgroups import Selection


class AllOrNothing(Plugin):
    def gang_rank(self, gang: Gang, view: View) -> Rank:
        """Gangs that lack their minimum go before those that only want more."""
        return not gang.short()

    def quorum(self, gang: Gang, chosen: list[Pod], others: Sequence[Pod], view: View) -> list[Pod] | Refusal:
        members = _minimum(gang, chosen, others)
        if isinstance(members, Refusal) or not (members and gang.group and gang.group.subgroups):
            return members
        selection = Selection(gang, gang.group.subgroups, others)
        return selection.minimum() if gang.short() else selection.around(members[0])


def _minimum(gang: Gang, chosen: list[Pod], others: Sequence[Pod]) -> list[Pod] | Refusal:
    short = gang.short()
    if not short:
        return chosen
    members = {pod.uid: pod for pod in chosen}
    for task, missing in gang.short_tasks().items():
        available = [pod for pod in others if pod.task == task]
        if len(available) < missing:
            least = dict(gang.group.min_task_members)[task] if gang.group else missing
            return _too_few(f"{least - missing + len(available)} of {least} pods of the task {task} exist.")
        members |= {pod.uid: pod for pod in available[:missing]}
    for pod in others:
        if len(members) >= short:
            break
        members[pod.uid] = pod
    if len(members) < short:
        return _too_few(f"{gang.min_member - short + len(gang.waiting)} of {gang.min_member} pods exist.")
    return list(members.values())


def _too_few(text: str) -> Refusal:
    return Refusal(rule="members", reason=Reason.GANG, text=f"{text} None starts until all of them can.")
