"""The members that a group is expected to start with, by which it is judged before it has made them."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from muster.framework.view import View
from muster.model.pods import Pod, Shape
from muster.model.resources import PODS, Resources
from muster.state.gangs import Gang


def expected_members(gang: Gang, view: View) -> list[Pod]:
    """Returns pods that stand for the gang's minimum. Those that do not exist have uids that no real pod has.

    They are its own pods if it has enough. Otherwise they are made from its Job's templates, or else by splitting its
    `minResources` evenly.
    """
    return view.memo((expected_members, gang.key, gang.revision), lambda: _members(gang))


def _members(gang: Gang) -> list[Pod]:
    own = _minimum(gang, [(entry.pod, 1) for entry in gang.waiting.values()])
    if own and len(gang.waiting) >= gang.min_member:  # It is empty if the minimum names only tasks that have no pod.
        return [pod for pod, _ in own]
    templates = sorted(gang.templates, key=lambda each: each.dependent)
    counted = _minimum(gang, [(each.pod, each.replicas) for each in templates]) or _split_evenly(gang)
    pods = (pod for pod, count in counted for _ in range(count))
    return [replace(pod, uid=f"{gang.key}/{index}", group=gang.key.name) for index, pod in enumerate(pods)]


def _minimum(gang: Gang, available: list[tuple[Pod, int]]) -> list[tuple[Pod, int]]:
    """Returns how many of each pod make up the minimum: first each task's own, and then the rest in order."""
    of_task = Counter(dict(gang.group.min_task_members if gang.group else ()))
    of_any = gang.min_member - of_task.total()
    chosen = []
    for pod, count in available:
        own = min(count, of_task[pod.task])
        more = min(count - own, of_any)
        of_task[pod.task] -= own
        of_any -= more
        if own + more:
            chosen.append((pod, own + more))
    return chosen


def _split_evenly(gang: Gang) -> Iterator[tuple[Pod, int]]:
    """Where an amount does not divide, the first members have one unit more than the rest."""
    parts = {name: divmod(amount, gang.min_member) for name, amount in gang.min_resources.items()}
    start = 0
    for end in sorted({gang.min_member, *(rest for _, rest in parts.values() if rest)}):
        amounts = {name: amount for name, (each, rest) in parts.items() if (amount := each + (start < rest))}
        shape = Shape(Resources(amounts | {PODS: 1}))
        yield Pod(name=gang.key.name, namespace=gang.key.namespace, shape=shape), end - start
        start = end
