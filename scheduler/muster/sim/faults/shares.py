"""Each queue's share, worked out from the objects. It shares no code with the plugins.

Some things may or may not count towards a share, such as a node that few pods tolerate, or a gang that cannot start
yet. So a share is known only between two bounds, and a check complains only if it is right for both.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from math import inf

from muster.sim.faults.configuration import PROPORTION, Configuration
from muster.sim.faults.objects import Amounts, Group, Node, Pod, Queue, total
from muster.sim.faults.store import Store, requested_by

_Share = dict[str, float]


class Shares:
    """It speaks only of queues that run work, and compares only those that have the same parent."""

    def __init__(self, store: Store, configuration: Configuration, victims: Collection[str] = ()) -> None:
        self._store, self._by_weight = store, configuration.shares == PROPORTION
        self._queues = {queue.name: queue for queue in store.all(Queue)}
        self._pods: defaultdict[str, list[Pod]] = defaultdict(list)
        for pod in store.all(Pod):
            if pod.takes_room or not pod.node:
                self._pods["" if pod.job.other_scheduler else pod.job.queue].append(pod)
        self._live = {
            name: requested_by(pod for pod in self._pods[name] if pod.is_live and pod.uid not in victims)
            for name in self._queues
        }

    def are_comparable(self, one: str, other: str) -> bool:
        """Guarantees change both the shares and who may use free room, so clusters that have any are not judged."""
        if one == other or not {one, other} <= self._queues.keys():
            return False
        siblings = self._queues[one], self._queues[other]
        stated = self._by_weight or all(queue.deserved for queue in siblings)
        guaranteed = any(queue.guarantee for queue in self._queues.values())
        return stated and not guaranteed and siblings[0].parent == siblings[1].parent

    def has_its_share(self, queue: str, without: Amounts) -> bool:
        """Returns whether the queue surely uses all of its share of cpu, even without that much of its work."""
        used = self._live[queue].less(without).cpu
        return used > 0 and used >= self._most(queue)["cpu"]

    def stays_within(self, queue: str, more: Amounts) -> bool:
        """Returns whether the queue surely is below its share of everything, and would be within it with `more`."""
        used = requested_by(pod for pod in self._pods[queue] if pod.node)._asdict()
        asked = more._asdict()
        return all(
            used[name] + asked[name] <= least and (used[name] < least or not used[name])
            for name, least in self._least(queue).items()
        )

    def may_be_above(self, queue: str, held: Amounts) -> bool:
        used = total([held, requested_by(pod for pod in self._pods[queue] if pod.node)])
        return not self.could_hold(queue, used)

    def could_hold(self, queue: str, amounts: Amounts) -> bool:
        """Returns whether the queue's share surely is that large."""
        return all(getattr(amounts, name) <= least for name, least in self._least(queue).items())

    def _least(self, queue: str) -> _Share:
        """The least that the queue's share can be: only ordinary nodes count, and all work that exists asks."""
        ordinary = total(node.room for node in self._store.all(Node) if not (node.cordoned or node.tainted))
        demand = {name: requested_by(self._pods[name]) for name in self._queues}
        demand[queue] = self._sure_demand(queue)
        for group in self._store.all(Group):
            if (name := group.job.queue) != queue and name in demand:
                demand[name] = total([demand[name], group.job.min_resources])
        return self._share(queue, ordinary.less(requested_by(self._pods[""])), demand)

    def _most(self, queue: str) -> _Share:
        """The most that the queue's share can be: every node counts, and of the others' work only what surely asks."""
        everything = total(node.room for node in self._store.all(Node))
        return self._share(
            queue, everything, {name: self._sure_demand(name) for name in self._queues} | {queue: everything}
        )

    def _sure_demand(self, queue: str) -> Amounts:
        nodes = self._store.all(Node)
        waiting = (
            pod
            for pod in self._pods[queue]
            if not pod.node
            and self._store.is_ordinary(pod.job)
            and any(node.admits(pod.job) and pod.task.requests.within(node.room) for node in nodes)
        )
        return total([self._live[queue], requested_by(waiting)])

    def _share(self, queue: str, room: Amounts, demand: Mapping[str, Amounts]) -> _Share:
        if not self._by_weight:
            return {"cpu": min(self._queues[queue].deserved, self._queues[queue].capability or inf)}
        share = {}
        for resource, amount in room._asdict().items():
            wanted = {name: getattr(asked, resource) for name, asked in demand.items()}
            if resource == "cpu":
                wanted = {name: min(asked, self._queues[name].capability or inf) for name, asked in wanted.items()}
            share[resource] = self._split(amount, wanted)[queue]
        return share

    def _split(self, amount: float, wanted: Mapping[str, float]) -> dict[str, float]:
        """Serves the queue that wants least for its weight first, and splits what it leaves among the others."""
        weights = {name: self._queues[name].weight for name in wanted}
        parts = {}
        for name in sorted(wanted, key=lambda name: wanted[name] / weights[name]):
            parts[name] = min(wanted[name], amount * weights[name] / sum(weights.values()))
            amount -= parts[name]
            del weights[name]
        return parts
