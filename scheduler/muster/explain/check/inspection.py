"""Finds the problems of queues and gangs that waiting cannot solve, because they remain on an empty cluster."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from muster.engine.engine import Engine
from muster.explain.check.proposal import CONFIGURATION
from muster.explain.check.report import Diagnostic, Target, error_on, warning_on
from muster.explain.explanation import name_hint
from muster.framework.plugin import suggestion
from muster.framework.survey import Survey
from muster.model.charges import unscoped
from muster.model.cluster import PriorityClass
from muster.model.objects import Ref, Time
from muster.model.pods import Pod
from muster.model.refusals import Reason, Refusal, RefusalKind
from muster.model.resources import CPU, GPU, MEMORY, PODS, Resources, format_quantity
from muster.placement.attempt import attempt_for
from muster.placement.member_selection import MemberSelector
from muster.quota.eligibility import gang_refusal, member_refusal
from muster.state.gangs import Gang
from muster.state.nodes import LARGEST
from muster.state.tree import Branch

_USUAL = (CPU, MEMORY, PODS, GPU, "ephemeral-storage")
_NAMED = 3


def target_of(ref: Ref) -> Target:
    return Target(ref.kind, ref.namespace, ref.name)


class Inspector:
    """Inspects the queues and gangs that an engine knows.

    Offline it reports less: an object that is not in the files may exist in the cluster, and the nodes are unknown.
    """

    def __init__(self, engine: Engine, now: Time, offline: bool = False) -> None:
        self._engine, self._offline = engine, offline
        self._view = engine.view(now)
        self._resources = _USUAL if offline else {*_USUAL, *self._view.nodes.total}

    def check_queues(self) -> Iterator[Diagnostic]:
        """Checks every queue, and every other object that a plugin inspects."""
        for branch in self._view.queues:
            yield from self._queue(branch)
        yield from self._unlimited_protection()
        for each in self._engine.findings() if not self._offline else ():
            if each.problem and each.target.kind != "Queue":
                yield error_on(target_of(each.target), each.problem)

    def _unlimited_protection(self) -> Iterator[Diagnostic]:
        leaves = (each for each in self._view.queues if each.parent and not each.children and each.queue.reclaimable)
        exposed = sorted(each.name for each in leaves if not any(up.queue.states_protection for up in each.lineage()))
        if exposed and self._view.has_action("reclaim"):
            named = ", ".join(exposed[:_NAMED]) + (" and others" if exposed[_NAMED:] else "")
            yield warning_on(
                CONFIGURATION,
                f"reclaim is on, and no muster/protect applies to queue {named}. Work there can keep all that it has "
                "borrowed, by saying that it is not preemptable or with a disruption budget. "
                "To limit that, annotate the queue root with muster/protect=within-share.",
            )

    def _queue(self, branch: Branch) -> Iterator[Diagnostic]:
        queue, target, queues = branch.queue, target_of(branch.queue.ref), self._view.queues
        orphan = queue.parent and not queues.get(queue.parent)
        hint = suggestion(queue.parent, (each.name for each in queues if each is not branch)) if orphan else ""
        if branch.problem:
            yield error_on(target, branch.problem + hint)
        for text in branch.warnings:
            yield (error_on if text.startswith(("The guarantee", *queue.policy_errors)) else warning_on)(target, text)
        for name, deserved in queue.deserved.items():
            if deserved > (limit := queue.capability.get(name, deserved)):
                yield warning_on(
                    target,
                    f"It deserves {format_quantity(name, deserved)} {name}, "
                    f"above its capability of {format_quantity(name, limit)}",
                )
        yield from self._resource_names(target, {*queue.capability, *queue.deserved, *queue.guarantee})

    def _resource_names(self, target: Target, names: Iterable[str]) -> Iterator[Diagnostic]:
        for name in sorted(set(map(unscoped, names)).difference(self._resources)):
            hint = suggestion(name, self._resources) or (f" Did you mean {GPU}?" if name.lower() == "gpu" else "")
            if not self._offline:
                yield warning_on(target, f"No node has the resource {name}.{hint}")
            elif hint and name.partition("/")[0] in (name, GPU.partition("/")[0]):
                yield warning_on(target, f"The resource {name} is not a usual one.{hint}")

    def check_gang(self, gang: Gang, target: Target, is_new: bool) -> Iterator[Diagnostic]:
        """Checks whether a gang could ever start.

        Being too large for the nodes is an error only for new work. For existing work, an autoscaler may be adding
        nodes.
        """
        view = self._view
        pods = [entry.pod for entry in gang.waiting.values()]
        yield from self._priority_classes(gang, target, pods)
        yield from self._resource_names(target, {*gang.min_resources, *(n for p in pods for n in p.shape.requests)})
        refusal = gang_refusal(gang, view) or next(
            (each for each in map(member_refusal, pods) if each and each.reason is not Reason.GANG), None
        )
        if refusal:
            yield from self._check_refusal(gang, target, refusal)
            return
        members = MemberSelector(gang, view).next() if pods and gang.short() else []
        if isinstance(members, Refusal):
            yield from [warning_on(target, members.text)] if is_new else ()
            members = []
        asked = self._view.demand_of(members) if members else Resources()
        beyond = self._beyond_capability(gang, asked) or self._beyond_capability(gang, gang.min_resources)
        if text := beyond or (asked[GPU] and not self._offline and self._beyond_models(gang, members)):
            yield error_on(target, text)
        elif not self._offline and (text := self._beyond_nodes(gang, members)):
            yield (error_on if is_new else warning_on)(target, text)

    def _check_refusal(self, gang: Gang, target: Target, refusal: Refusal) -> Iterator[Diagnostic]:
        hint = name_hint(refusal, gang, self._engine)
        if not self._offline or refusal.kind not in (RefusalKind.NO_QUEUE, RefusalKind.NO_GROUP):
            yield error_on(target, refusal.text + hint)
        elif hint:
            yield warning_on(target, refusal.text.replace("does not exist", "is not in these files") + hint)

    def _priority_classes(self, gang: Gang, target: Target, pods: list[Pod]) -> Iterator[Diagnostic]:
        known = {each.name for each in self._view.catalog.all(PriorityClass)}
        of_pods = {pod.priority_class for pod in pods if not pod.version}
        for name in sorted({*of_pods, gang.group.priority_class if gang.group else ""} - {"", *known}):
            if not self._offline:  # The API server refuses such a pod. A group only loses its priority.
                level = error_on if name in of_pods else warning_on
                yield level(target, f"PriorityClass {name} does not exist.{suggestion(name, known)}")

    def _beyond_capability(self, gang: Gang, asked: Resources) -> str:
        for branch in self._view.queues.limited(gang.queue) if self._view.profile.tiers.enforces_capabilities else ():
            for name, limit in branch.queue.capability.items():
                if asked[name] > limit:
                    return (
                        f"It can never start: it asks for {format_quantity(name, asked[name])} {name}, "
                        f"and queue {branch.name} has a capability of {format_quantity(name, limit)}."
                    )
        return ""

    def _beyond_models(self, gang: Gang, members: list[Pod]) -> str:
        """Members that name no model, or several, can never start if the caps of all that they may use are too low."""
        view = self._view
        limited = view.queues.limited(gang.queue) if view.profile.tiers.enforces_capabilities else ()
        takers = {pod.shape: pod for pod in members if pod.shape.requests[GPU]}
        usable = np.logical_or.reduce([Survey(pod, gang, view.nodes.usable, view).eligible for pod in takers.values()])
        caps = {
            model: min((each.queue.capability.get(model, LARGEST) for each in limited), default=LARGEST)
            for model, nodes in view.ledger.charges.models().items()
            if (nodes & usable).any()
        }
        sizes = [pod.shape.requests[GPU] for pod in members if pod.shape in takers]
        step = math.gcd(*sizes)
        if not caps or (
            max(caps.values()) >= max(sizes) and sum(cap - cap % step for cap in caps.values()) >= sum(sizes)
        ):
            return ""
        listed = " and ".join(f"{cap} {model}" for model, cap in caps.items())
        return (
            f"It can never start: it asks for {sum(sizes)} {GPU} in pods of up to {max(sizes)}, "
            f"and of the models that it may use, queue {gang.queue} may have only {listed}."
        )

    def check_running(self, gang: Gang, target: Target) -> Iterator[Diagnostic]:
        if not self._view.queues.get(gang.queue):
            consequence = "It has no share, so it can be reclaimed, and no member that it loses will be replaced."
            yield warning_on(target, f"It runs in queue {gang.queue}, which does not exist. {consequence}")

    def _beyond_nodes(self, gang: Gang, members: list[Pod]) -> str:
        view, total = self._view, self._view.nodes.total
        if members:
            with attempt_for(gang, view) as attempt:
                refusal = attempt.arrange(members, attempt.fitter, view.nodes.usable)
            if refusal and refusal.kind.needs_other_nodes:
                return f"It cannot start on these nodes. {refusal.text}"
        return next(
            (
                f"Its minResources ask for {format_quantity(name, asked)} {name}, "
                f"and the cluster has {format_quantity(name, total[name])}."
                for name, asked in gang.min_resources.items()
                if asked > total[name]
            ),
            "",
        )
