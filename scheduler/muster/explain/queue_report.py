"""Reports each queue's limits and usage. The structs here are the JSON that `muster queues` prints."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from muster.codec.fields import format_time
from muster.codec.policy import encode_policy
from muster.engine import overview
from muster.engine.engine import Engine
from muster.engine.lifecycle import is_complete
from muster.explain.loading import LoadedEngine
from muster.model.charges import is_model
from muster.model.objects import Time
from muster.model.queues import OPEN, ROOT
from muster.model.resources import CPU, MEMORY, PODS, Resources, Tally, format_average, format_quantity


class QueueAmounts(Struct, omit_defaults=True):
    guarantee: str
    share: str
    capability: str | None
    used: str
    waiting: str
    recent: str | None = None
    """The decayed use, if the configuration has a `usage-half-life`."""


class QueueRow(Struct, rename="camel"):
    name: str
    parent: str | None
    state: str
    weight: int
    running_gangs: int
    waiting_gangs: int
    resources: dict[str, QueueAmounts]
    problems: list[str]
    policy: dict[str, str]
    """What applies to its work, with what it inherits, by annotation."""


class QueueReport(Struct):
    time: str
    cluster: dict[str, str]
    queues: list[QueueRow]
    """Each queue comes before its children."""
    notes: list[str]


def queue_report(loaded: LoadedEngine, now: Time) -> QueueReport:
    engine = loaded.engine
    children: defaultdict[str, list[overview.QueueOverview]] = defaultdict(list)
    for each in sorted(overview.queues(engine, engine.view(now)), key=lambda each: each.queue.name):
        children[each.parent].append(each)

    def below(name: str) -> Iterator[overview.QueueOverview]:
        for child in children[name]:
            yield child
            yield from below(child.queue.name)

    ordered = list(below(""))
    total = engine.view(now).queues.total
    names = {CPU, MEMORY, *(name for name in total if "/" in name and total[name])}
    for each in ordered:
        names.update(
            each.queue.capability, each.queue.guarantee, each.queue.deserved, {*each.used, *each.waiting} - {PODS}
        )
    # With one model, and no Queue that names it, its row would only repeat that of all GPUs.
    stated = {name for each in ordered for name in (*each.queue.capability, *each.queue.guarantee, *each.share)}
    if sum(map(is_model, total)) == 1:
        names -= set(filter(is_model, names)) - stated
    shown = sorted(names, key=lambda name: (name not in (CPU, MEMORY), name))
    cluster = {name: format_quantity(name, total[name]) for name in shown}
    return QueueReport(format_time(now), cluster, [_row(each, shown, total, engine) for each in ordered], loaded.notes)


def _row(each: overview.QueueOverview, names: list[str], total: Resources, engine: Engine) -> QueueRow:
    queue = each.queue
    gangs = engine.ledger.accounts[queue.name].gangs.values()
    # A group that is not admitted has no pods yet, and is waiting work all the same.
    podless = [gang for gang in gangs if not gang.size and not is_complete(gang)]
    waiting = each.waiting.plus(Tally.of(gang.min_resources for gang in podless))
    share = total if queue.name == ROOT else each.share
    return QueueRow(
        name=queue.name,
        parent=each.parent or None,
        state=queue.state or OPEN,
        weight=queue.weight,
        running_gangs=sum(bool(gang.placed) for gang in gangs),
        waiting_gangs=sum(bool(gang.waiting) for gang in gangs) + len(podless),
        resources={name: _amounts(name, each, Resources(share), waiting) for name in names},
        problems=list(each.problems),
        policy=encode_policy(each.policy),
    )


def _amounts(name: str, each: overview.QueueOverview, share: Resources, waiting: Resources) -> QueueAmounts:
    limit = each.queue.capability.get(name)
    return QueueAmounts(
        guarantee=format_quantity(name, each.guarantee[name]),
        share=format_quantity(name, share[name]),
        capability=None if limit is None else format_quantity(name, limit),
        used=format_quantity(name, each.used[name]),
        waiting=format_quantity(name, waiting[name]),
        recent=None if each.recent is None else format_average(name, each.recent.get(name, 0)),
    )
