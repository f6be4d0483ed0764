"""Describes each node for the page. Amounts are in the engine's units, with cpu in thousandths."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from muster.codec.fields import Json
from muster.model.charges import MODEL_LABEL, is_scoped, unscoped
from muster.model.nodes import Node
from muster.model.resources import CPU, MEMORY, PODS, Tally
from muster.state.ledger import Ledger

_DIGITS = re.compile(r"[0-9]+")
_FOR_DAEMONS = 0.2
"""Other schedulers' pods may take this part of a node's cpu and memory, and the node still counts as wholly free."""

_Users = Mapping[tuple[str, str], Tally]
"""What each gang takes, by its queue and its name. Another scheduler's pod has no queue."""


def node_data(ledger: Ledger, resources: Sequence[str], held_for: Mapping[str, str]) -> Iterator[Json]:
    nodes = ledger.nodes
    scopes = {name: nodes.in_scope(name) for name in resources if is_scoped(name)}
    for slot, node in sorted(nodes, key=lambda each: _in_natural_order(each[1].name)):
        users: defaultdict[tuple[str, str], Tally] = defaultdict(Tally)
        for entry in nodes.entries(slot):
            if entry.takes_room:
                pod, gang = entry.pod, entry.gang
                user = (ledger.gangs[gang].queue, str(gang)) if gang else ("", f"{pod.namespace}/{pod.name}")
                users[user].add(pod.shape.requests)
        own = (name for name in resources if name not in scopes or scopes[name][slot])
        yield {
            "name": node.name,
            "model": node.labels.get(MODEL_LABEL, ""),
            "has": {name: amount for name in own if (amount := node.allocatable[unscoped(name)])},
            "users": [(*user, dict(amounts)) for user, amounts in sorted(users.items())],
            "heldFor": held_for.get(node.name),
            "outOfService": _why_out_of_service(node),
            "taints": [f"{each.key}:{each.effect}" for each in node.taints],
            "maintenance": node.maintenance and (node.maintenance.start, node.maintenance.end),
            "isFree": bool(nodes.in_service[slot]) and node.name not in held_for and _is_empty(node, users),
        }


def _why_out_of_service(node: Node) -> str:
    if node.in_service:
        return ""
    if node.maintenance and node.maintenance.has_begun:
        return "under maintenance"
    return "cordoned" if node.cordoned else "not ready"


def _is_empty(node: Node, users: _Users) -> bool:
    return not any(queue for queue, _ in users) and all(
        name == PODS or (name in (CPU, MEMORY) and amount <= _FOR_DAEMONS * node.allocatable[name])
        for name, amount in Tally.of(users.values()).items()
    )


def _in_natural_order(name: str) -> str:
    return _DIGITS.sub(lambda number: number[0].zfill(12), name)
