"""The Queues as a tree, with the guarantees that can be honoured and what is wrong with the rest."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, TypeVar, cast

from muster.model.charges import is_model, is_scoped
from muster.model.limits import QUEUE_DEPTH
from muster.model.policy import QueuePolicy
from muster.model.queues import ROOT, Queue
from muster.model.resources import GPU, NOTHING, SATURATED, Resources, Tally, format_quantity

_T = TypeVar("_T")
_MODELS_NAMED = 8


@dataclass(eq=False, slots=True)
class Branch:
    queue: Queue
    parent: "Branch | None" = None
    children: list["Branch"] = field(default_factory=list)
    guarantee: Tally = field(default_factory=Tally)
    """The part of its own guarantee that is honoured."""
    guaranteed_below: Tally = field(default_factory=Tally)
    problem: str = ""
    """Why no work can start in it."""
    warnings: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.queue.name

    def lineage(self) -> Iterator["Branch"]:
        """Itself, then each ancestor."""
        branch: Branch | None = self
        while branch:
            yield branch
            branch = branch.parent

    def guaranteed(self, resource: str) -> int:
        return max(self.guarantee[resource], self.guaranteed_below[resource])


class QueueTree:
    """Unless it is `nested`, every queue is a child of the root, which then limits nothing."""

    def __init__(
        self,
        queues: Iterable[Queue] = (),
        total: Resources = NOTHING,
        in_service: Resources = NOTHING,
        nested: bool = False,
    ) -> None:
        """A guarantee beyond the cluster's `total` is a mistake. One beyond what is `in_service` is only cut."""
        self.nested = nested
        self.total, self.in_service = total, in_service
        """What there is for queues, under every name by which they are charged."""
        self._cache: dict[Hashable, Any] = {}
        self._branches = {queue.name: Branch(queue) for queue in sorted(queues, key=lambda q: (q.created, q.name))}
        self.root = self._branches.setdefault(ROOT, Branch(Queue(name=ROOT, parent="")))
        for branch in self:
            self._attach(branch)
        for branch in self:
            if not branch.problem:
                self._honour(branch)
        self.guaranteed_resources = frozenset(resource for branch in self for resource in branch.guarantee)
        """The resources of which some queue has a guarantee."""

    def __iter__(self) -> Iterator[Branch]:
        return iter(self._branches.values())

    def __getitem__(self, name: str) -> Branch:
        return self._branches[name]

    def get(self, name: str) -> Branch | None:
        return self._branches.get(name)

    def cached(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        """A value that depends only on this tree, which is replaced when a Queue or a node changes. Don't modify it."""
        if key not in self._cache:
            self._cache[key] = compute()
        return cast(_T, self._cache[key])

    def lineage(self, name: str) -> list[str]:
        branch = self._branches.get(name)
        return [each.name for each in branch.lineage()] if branch else [name, ROOT]

    def policy(self, name: str) -> QueuePolicy:
        """The strictest of the policies of the queue and its ancestors. A missing queue has the root's."""
        branch = self._branches.get(name, self.root)
        policies = (each.queue.policy for each in branch.lineage())
        return self.cached(branch, lambda: reduce(QueuePolicy.strictest, policies))

    def limited(self, name: str) -> list[Branch]:
        """The queue and those of its ancestors that state a capability."""
        lineage = self._branches[name].lineage()
        limited = (each for each in lineage if each.queue.capability and (self.nested or each.name == name))
        return self.cached(("limited", name), lambda: list(limited))

    def _attach(self, branch: Branch) -> None:
        queue = branch.queue
        branch.warnings += (f"{name} is not implemented, and has no effect." for name in queue.ignored)
        branch.warnings += self._unknown_models(queue)
        branch.warnings += (f"{error}. The annotation has no effect." for error in queue.policy_errors)
        branch.problem = self._problem(queue)
        if branch is self.root:
            return
        branch.parent = self._branches[queue.parent] if self.nested and not branch.problem else self.root
        branch.parent.children.append(branch)
        if not self.nested and queue.parent != ROOT:
            branch.warnings.append(
                f"Its parent {queue.parent} has no effect: that needs the capacity plugin, with enableHierarchy."
            )

    def _unknown_models(self, queue: Queue) -> Iterator[str]:
        models = sorted(filter(is_model, self.total))
        known = f"The nodes have {', '.join(models[:_MODELS_NAMED])}." if models else "No node has a model's label."
        for name in dict.fromkeys(filter(is_scoped, (*queue.capability, *queue.deserved))):
            if not is_model(name):
                yield f"{name} has no effect: only {GPU} has models."
            elif self.total and name not in models:
                yield f"No node has {name}. {known}"

    def _problem(self, queue: Queue) -> str:
        path = [queue.name]
        while not queue.validation_error:
            if not self.nested or queue.name == ROOT:
                return ""
            if queue.parent in path:
                return f"The parents of queue {path[0]} form a cycle: {' -> '.join([*path, queue.parent])}."
            if queue.parent not in self._branches:
                return f"Queue {queue.name} has the parent {queue.parent}, which does not exist."
            if len(path) > QUEUE_DEPTH:
                return f"Queue {path[0]} is past the limit of {QUEUE_DEPTH} levels of queues."
            queue = self._branches[queue.parent].queue
            path.append(queue.name)
        return f"Queue {queue.name} is invalid: {queue.validation_error}."

    def _honour(self, branch: Branch) -> None:
        for resource, asked in branch.queue.guarantee.items():
            whole, owner = self._whole(branch, resource)
            stated = f"The guarantee of {format_quantity(resource, asked)} {resource}"
            if asked > whole:
                branch.warnings.append(f"{stated} is ignored: {owner} has {format_quantity(resource, whole)} in all.")
                continue
            honoured = min(asked, self._headroom(branch, resource))
            if honoured < asked:
                why = "what the guarantees of older queues leave"
                if honoured == branch.queue.capability.get(resource):
                    why = "its own capability"
                elif honoured == self.in_service[resource]:
                    why = "all that the nodes have that are ready and not cordoned"
                branch.warnings.append(f"{stated} is cut to {format_quantity(resource, honoured)}, which is {why}.")
            self._grant_guarantee(branch, resource, honoured)

    def _whole(self, branch: Branch, resource: str) -> tuple[int, str]:
        """The tightest limit above a queue, and whose it is."""
        above = [(self._limit(each, resource), f"queue {each.name}") for each in branch.lineage() if each is not branch]
        return min([(self.total[resource], "the cluster"), *above], key=lambda limit: limit[0])

    def _limit(self, branch: Branch, resource: str) -> int:
        unlimited = branch is self.root and not self.nested
        return SATURATED if unlimited else branch.queue.capability.get(resource, SATURATED)

    def _headroom(self, branch: Branch, resource: str) -> int:
        """The most that can be promised to a branch, beside what is promised to others."""
        if branch.parent is None:
            return min(self.in_service[resource], self._limit(branch, resource))
        to_siblings = branch.parent.guaranteed_below[resource] - branch.guaranteed(resource)
        return min(self._limit(branch, resource), self._headroom(branch.parent, resource) - to_siblings)

    def _grant_guarantee(self, branch: Branch, resource: str, amount: int) -> None:
        grown = max(amount - branch.guaranteed(resource), 0)
        branch.guarantee.add({resource: amount})
        for ancestor in list(branch.lineage())[1:]:
            before = ancestor.guaranteed(resource)
            ancestor.guaranteed_below.add({resource: grown})
            grown = ancestor.guaranteed(resource) - before
