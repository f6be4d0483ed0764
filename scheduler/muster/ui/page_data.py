"""Builds the JSON that the page shows. Only the page reads it, so its format may change freely."""

from collections.abc import Mapping

from muster.codec.fields import Json
from muster.codec.quantities import parse_quantity
from muster.explain.forecast import GangForecast, forecast
from muster.explain.loading import LoadedEngine
from muster.explain.queue_report import QueueRow, queue_report
from muster.explain.starts import Start
from muster.model.objects import Time
from muster.model.queues import Queue
from muster.model.resources import CPU, GPU
from muster.state.entries import GangKey
from muster.state.gangs import Gang
from muster.state.ledger import Ledger
from muster.ui.node_data import node_data


def page_data(loaded: LoadedEngine, now: Time, starts: Mapping[GangKey, Start] = {}) -> Json:
    ledger = loaded.engine.ledger
    total = ledger.nodes.total
    resource = next((name for name in (GPU, *sorted(total)) if name.endswith("/gpu") and total[name]), CPU)
    queues = queue_report(loaded, now)
    created = {each.name: each.created for each in loaded.engine.catalog.all(Queue)}
    # They are sorted by place in line, so that one long queue does not crowd out the first gangs of the others.
    forecasts = sorted(forecast(loaded.engine, now).values(), key=lambda each: (each.ahead or 0, each.since))
    holding = [each for each in forecasts if each.reserved]
    held_for = {node: str(each.key) for each in holding for node in each.reserved}
    return {
        "time": now,
        "notes": loaded.notes,
        "resources": sorted(queues.cluster, key=lambda name: name != resource),
        "queues": [_queue(row) | {"created": created.get(row.name, 0)} for row in queues.queues],
        "gangs": [_waiting(each) | {"expected": starts.get(each.key)} for each in forecasts],
        "running": [_running(gang) for _, gang in sorted(ledger.gangs.items()) if gang.placed],
        "reservations": [_waiting(each) | _reservation(each, ledger) for each in holding],
        "nodes": list(node_data(ledger, list(queues.cluster), held_for)),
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
        "policy": row.policy,
        "amounts": amounts,
    }


def _waiting(waiting: GangForecast) -> Json:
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


def _running(gang: Gang) -> Json:
    started = min((entry.pod.started for entry in gang.placed.values() if entry.pod.started), default=None)
    return {"name": str(gang.key), "queue": gang.queue, "pods": len(gang.placed), "started": started}


def _reservation(waiting: GangForecast, ledger: Ledger) -> Json:
    gang = ledger.gangs[waiting.key]
    limits = [gang.run_limit(entry.pod) for entry in gang.waiting.values()]
    runs = None if None in limits else max(filter(None, limits), default=None)
    return {"start": waiting.estimated_start, "runs": runs, "nodeCount": len(set(waiting.reserved))}
