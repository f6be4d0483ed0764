"""Whether some arrangement puts a job's pods into given room. It shares no code with the engine's placement."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from muster.sim.faults.objects import Amounts, Job, Node, Pod, total
from muster.sim.faults.store import Store

Room = Mapping[str, Amounts]
"""What is to be had on each node, by its name."""


def room_of(pods: Iterable[Pod]) -> Room:
    """Returns the room that these pods take."""
    room: defaultdict[str, Amounts] = defaultdict(Amounts)
    for pod in pods:
        room[pod.node] = total([room[pod.node], pod.task.requests])
    return room


def next_steps(job: Job, members: Sequence[Pod]) -> Iterator[list[Pod]]:
    """Yields the smallest sets of waiting members that could be bound. Members of one task stand for each other."""
    placed = [pod for pod in members if pod.counts]
    by_task = [[pod for pod in members if pod.task is task and not pod.node] for task in job.tasks]
    size = 0
    for counts in sorted(itertools.product(*(range(len(pods) + 1) for pods in by_task)), key=sum)[1:]:
        chosen = [pod for pods, count in zip(by_task, counts, strict=True) for pod in pods[:count]]
        if size in (0, len(chosen)) and job.is_met_by([*placed, *chosen]):
            size = len(chosen)
            yield chosen


def fits(store: Store, pods: Sequence[Pod], room: Room) -> bool:
    """Returns whether these members of one job fit the room, under all of the job's placement rules."""
    job = pods[0].job
    domains: defaultdict[str, list[Amounts]] = defaultdict(list)
    for name, amounts in room.items():
        node = store.named(Node, name)
        if node and node.admits(job) and not (job.exclusive and any(pod.job.exclusive for pod in store.on_node(name))):
            domains[node.domain(job)].append(amounts)
    used = domains_used(store, [pod for pod in store.members(job) if pod.node])
    requests = [pod.task.requests for pod in pods]
    return any(used <= {name} and _arrange(requests, rooms, job.exclusive) for name, rooms in domains.items())


def domains_used(store: Store, members: Iterable[Pod]) -> set[str]:
    """Returns the network domains that these bound members are in. A node that has gone is a domain of its own."""
    limited = (pod for pod in members if pod.job.within)
    return {node.domain(pod.job) if (node := store.named(Node, pod.node)) else pod.node for pod in limited}


def _arrange(requests: Sequence[Amounts], rooms: list[Amounts], exclusive: bool) -> bool:
    """Tries every node for each pod, until the pods that are left are alike and their places can be counted."""
    first, *rest = requests
    if all(each == first for each in rest):
        places = (room.copies_of(first) for room in rooms)
        return sum(min(count, 1) if exclusive else count for count in places) >= len(requests)
    return any(
        _arrange(rest, [*rooms[:index], Amounts() if exclusive else room.less(first), *rooms[index + 1 :]], exclusive)
        for index, room in enumerate(rooms)
        if first.within(room) and room not in rooms[:index]
    )
