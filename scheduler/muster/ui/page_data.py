"""Builds the JSON that the page shows. Only the page reads it, so its format may change freely."""

import heapq
import re
from collections import Counter
from collections.abc import Iterator, Mapping

from muster.codec.fields import Json
from muster.codec.quantities import parse_quantity
from muster.explain.forecast import GangForecast, forecast
from muster.explain.loading import LoadedEngine
from muster.explain.queue_report import QueueRow, queue_report
from muster.explain.starts import Start
from muster.model.objects import Time
from muster.model.resources import CPU, GPU, format_quantity
from muster.state.entries import GangKey
from muster.state.ledger import Ledger

GANGS_SENT = 2000

_DIGITS = re.compile(r"[0-9]+")


def page_data(loaded: LoadedEngine, now: Time, starts: Mapping[GangKey, Start] = {}) -> Json:
    ledger = loaded.engine.ledger
    total = ledger.nodes.total
    resource = next((name for name in (GPU, *sorted(total)) if name.endswith("/gpu") and total[name]), CPU)
    queues = queue_report(loaded, now)
    forecasts = list(forecast(loaded.engine, now).values())
    holding = [each for each in forecasts if each.reserved]
    # Sort by place in line, so that one long queue does not crowd out the first gangs of the others.
    first = heapq.nsmallest(GANGS_SENT, forecasts, key=lambda each: (each.ahead or 0, each.since))
    return {
        "time": now,
        "notes": loaded.notes,
        "resource": resource,
        "resources": sorted(queues.cluster, key=lambda name: name != resource),
        "queues": [_queue(row) for row in queues.queues],
        "waiting": len(forecasts),
        "gangs": [_gang(each) | {"expected": starts.get(each.key)} for each in first],
        "reservations": [_gang(each) | _reservation(each, ledger) for each in holding],
        "nodes": list(_nodes(ledger, resource, holding)),
    }


def _queue(row: QueueRow) -> Json:
    def amount(resource: str, text: str | None) -> Json | None:
        return None if text is None else {"text": text, "value": parse_quantity(resource, text)}

    amounts = {
        resource: {field: amount(resource, getattr(each, field)) for field in each.__struct_fields__}
        for resource, each in row.resources.items()
    }
    return {
        "name": row.name,
        "parent": row.parent,
        "state": row.state,
        "problems": row.problems,
        "amounts": amounts,
    }


def _gang(waiting: GangForecast) -> Json:
    reason, message = waiting.reason_and_message()
    return {
        "name": str(waiting.key),
        "queue": waiting.queue,
        "since": waiting.since,
        "bound": waiting.bound,
        "minimum": waiting.minimum,
        "ahead": waiting.ahead,
        "reason": reason,
        "message": message,
    }


def _reservation(waiting: GangForecast, ledger: Ledger) -> Json:
    gang = ledger.gangs[waiting.key]
    limits = [gang.run_limit(entry.pod) for entry in gang.waiting.values()]
    runs = None if None in limits else max(filter(None, limits), default=None)
    return {"start": waiting.estimated_start, "runs": runs, "nodes": len(set(waiting.reserved))}


def _nodes(ledger: Ledger, resource: str, holding: list[GangForecast]) -> Iterator[Json]:
    """Yields each node that has the resource, with the queue, the name and the usage of each gang on it."""
    held_for = {node: str(each.key) for each in holding for node in each.reserved}
    for slot, node in sorted(ledger.nodes, key=lambda each: _in_natural_order(each[1].name)):
        if not (has := node.allocatable[resource]):
            continue
        users: Counter[tuple[str, str]] = Counter()
        for entry in ledger.nodes.entries(slot):
            if entry.takes_room and (amount := entry.pod.shape.requests[resource]):
                pod, gang = entry.pod, entry.gang
                user = (ledger.gangs[gang].queue, str(gang)) if gang else ("", f"{pod.namespace}/{pod.name}")
                users[user] += amount
        yield {
            "name": node.name,
            "has": has,
            "free": format_quantity(resource, max(has - users.total(), 0)),
            "users": [(*user, amount) for user, amount in sorted(users.items())],
            "heldFor": held_for.get(node.name),
            "cordoned": node.cordoned,
        }


def _in_natural_order(name: str) -> str:
    return _DIGITS.sub(lambda number: number[0].zfill(12), name)
