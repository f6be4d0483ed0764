"""The state of the queues and gangs, for metrics and commands. Don't call these in the middle of a step."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from muster.engine.engine import Engine
from muster.engine.status.podgroup_status import phase_of
from muster.framework.scheduler_view import SchedulerView
from muster.model.charges import without_node_groups
from muster.model.cluster import Namespace
from muster.model.groups import GroupPhase
from muster.model.objects import Time
from muster.model.policy import QueuePolicy
from muster.model.queues import Queue
from muster.model.refusals import Refusal
from muster.model.resources import NOTHING, Resources, Tally
from muster.model.usage import UsageTable
from muster.quota.headroom import most_usable
from muster.state.gangs import Gang


@dataclass(frozen=True)
class QueueOverview:
    queue: Queue
    parent: str
    used: Resources
    waiting: Resources
    share: Resources
    guarantee: Resources
    """The part that is honoured."""
    reach: Resources
    """The most that it could use: the cluster, within every capability above it, less others' guarantees."""
    fullness: float
    policy: QueuePolicy
    recent: Mapping[str, float] | None
    """Its decayed use, if the configuration has a `usage-half-life`."""
    groups: Counter[GroupPhase]
    problems: tuple[str, ...]


@dataclass(frozen=True)
class GangOverview:
    gang: Gang
    phase: GroupPhase
    refusal: Refusal | None


def queues(engine: Engine, view: SchedulerView) -> Iterator[QueueOverview]:
    for branch in view.queues:
        account = view.account(branch.name)
        yield QueueOverview(
            queue=branch.queue,
            parent=branch.parent.name if branch.parent else "",
            used=without_node_groups(account.used.plus(account.leaving)),
            waiting=without_node_groups(account.waiting.plus(account.held)),
            share=view.shares.get(branch.name, NOTHING),
            guarantee=Resources(branch.guarantee),
            reach=Resources({name: most_usable(branch, name, view) for name in without_node_groups(view.queues.total)}),
            fullness=view.fullness(branch.name, reserved=NOTHING) if account.used else 0.0,
            policy=view.queues.policy(branch.name),
            recent=view.recent_use(branch.name) if view.profile.tiers.fair_over_time else None,
            groups=engine.queue_status.counts(branch.name),
            problems=tuple(filter(None, (branch.problem, *branch.warnings))),
        )


def gangs(engine: Engine) -> Iterator[GangOverview]:
    for gang in engine.ledger.gangs.values():
        yield GangOverview(gang, phase_of(gang), engine.status.shown(gang))


def broken(engine: Engine) -> Resources:
    """What is taken by gangs that have members on nodes, but fewer than their minimum."""
    gangs = engine.ledger.gangs.values()
    return without_node_groups(Tally.of(gang.used for gang in gangs if gang.placed and gang.short()))


def usage(engine: Engine, now: Time) -> UsageTable:
    """The use that this process has measured, but for queues and namespaces that are gone and run nothing."""
    get = engine.catalog.get
    return {
        consumer: row
        for consumer, row in engine.usage.since_restored(now).items()
        if engine.usage.is_active(consumer) or (get(Queue, consumer.queue) and get(Namespace, consumer.namespace))
    }
