"""Reports the engine's queues and gangs as metrics, under Volcano's names where it has them."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import Metric

from muster.codec.policy import policy_values
from muster.daemon.series import counter, gauge
from muster.engine import overview
from muster.engine.engine import Engine
from muster.engine.overview import QueueOverview
from muster.framework.scheduler_view import SchedulerView
from muster.model.groups import GroupPhase
from muster.model.resources import CPU, MEMORY, Resources

GROUPS_NAMED = 2000
"""At most this many waiting PodGroups, and as many running ones, have series of their own."""
_GANGS_PER_YIELD = 5000

_TOTALS = {
    "sessions": "Sessions.",
    "placements": "Pods that were given a node.",
    "bind_refusals": "Binds that the API server refused.",
    "evictions": "Pods evicted.",
    "releases": "Gangs that could not start, and gave their room back.",
    "time_limits": "Gangs that were stopped at their queue's time limit.",
}


async def engine_metrics(engine: Engine, view: SchedulerView) -> list[Metric]:
    """Returns the engine's metrics. The caller must hold the engine's lock, so that no step is under way."""
    families = [*_totals(engine), *_queues(list(overview.queues(engine, view)))]
    return families + await _waiting(engine, view)


def _totals(engine: Engine) -> Iterator[Metric]:
    stats = engine.stats
    for name, help_text in _TOTALS.items():
        yield counter(f"muster_{name}", help_text, stats.counts[name])
    # A counter's name must end in _total, and Volcano's does not.
    yield gauge("volcano_total_preemption_attempts", "Plans to evict.", stats.counts["eviction_plans"])
    yield gauge("volcano_pod_preemption_victims", "Victims of the latest plan.", stats.last_victims)
    held = {name: amount / 1000 if name == CPU else amount for name, amount in overview.broken(engine).items()}
    yield gauge("muster_broken_gang_resources", "Held by gangs short of their minimum.", held, "resource")


def _queues(queues: list[QueueOverview]) -> Iterator[Metric]:
    named = {each.queue.name: each for each in queues}
    yield from _amounts("request", {name: each.used.plus(each.waiting) for name, each in named.items()})
    yield from _amounts("allocated", {name: each.used for name, each in named.items()})
    yield from _amounts("deserved", {name: each.share for name, each in named.items()})
    yield from _amounts("capacity", {name: each.queue.capability for name, each in named.items()})
    yield from _amounts("real_capacity", {name: each.reach for name, each in named.items()})
    figures: dict[str, dict[str, float]] = {
        "share": {name: each.fullness for name, each in named.items()},
        "weight": {name: each.queue.weight for name, each in named.items()},
        "overused": {name: each.fullness > 1 for name, each in named.items()},
    }
    for phase in GroupPhase:
        figures[f"pod_group_{phase.lower()}_count"] = {name: each.groups[phase] for name, each in named.items()}
    for what, values in figures.items():
        yield gauge(f"volcano_queue_{what}", f"A queue's {what.replace('_', ' ')}.", values, "queue_name")
    policies = {(name, key): value for name, each in named.items() for key, value in policy_values(each.policy).items()}
    yield gauge("muster_queue_policy", "A limit that applies to a queue's work.", policies, "queue_name", "annotation")


def _amounts(what: str, queues: dict[str, Resources]) -> Iterator[Metric]:
    name, help_text = f"volcano_queue_{what}", f"A queue's {what.replace('_', ' ')}"
    for resource, unit in (CPU, "milli_cpu"), (MEMORY, "memory_bytes"):
        values = {queue: amounts[resource] for queue, amounts in queues.items()}
        yield gauge(f"{name}_{unit}", f"{help_text}.", values, "queue_name")
    scalars = {
        (queue, resource): amount * 1000
        for queue, amounts in queues.items()
        for resource, amount in amounts.items()
        if resource not in (CPU, MEMORY)
    }
    yield gauge(f"{name}_scalar_resources", f"{help_text}, in thousandths.", scalars, "queue_name", "resource")


async def _waiting(engine: Engine, view: SchedulerView) -> list[Metric]:
    reasons: Counter[str] = Counter()
    pods: Counter[str] = Counter()
    retries: Counter[str] = Counter()
    shares: dict[tuple[str, str], float] = {}
    ages: dict[tuple[str, str, str], float] = {}
    for count, gang in enumerate(list(engine.ledger.gangs.values()), 1):
        if count % _GANGS_PER_YIELD == 0:
            await asyncio.sleep(0)
        if gang.group and gang.placed and len(shares) < GROUPS_NAMED:
            shares[gang.key.namespace, gang.key.name] = view.size(gang.used)
        if refusal := (gang.waiting or gang.run.admitted is None) and engine.status.shown(gang):
            reasons[refusal.reason] += 1
            if (group := gang.group) and len(ages) < GROUPS_NAMED:
                pods[group.name] += len(gang.waiting)
                retries[group.name] += gang.refusals
                ages[group.name, gang.queue, group.namespace] = (time.time() - group.created) * 1000
    labels = "job_name", "queue", "job_namespace"
    return [
        gauge("muster_waiting_gangs", "Gangs that wait, a lone pod being one.", reasons, "reason"),
        gauge("volcano_unschedule_job_count", "Gangs that wait.", reasons.total()),
        gauge("volcano_unschedule_task_count", "Waiting pods of a PodGroup.", pods, "job_id"),
        gauge("volcano_job_retry_counts", "Sessions that have tried a waiting PodGroup.", retries, "job_id"),
        gauge("volcano_job_share", "A running PodGroup's dominant share.", shares, "job_ns", "job_id"),
        gauge("volcano_e2e_job_scheduling_duration", "A waiting PodGroup's age in milliseconds.", ages, *labels),
    ]
