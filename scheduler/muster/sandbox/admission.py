"""A kubelet's check that a pod fits its node. It shares no code with the scheduler, so each checks the other."""

import math
from collections import Counter
from collections.abc import Callable
from decimal import Decimal

from kubernetes.utils.quantity import parse_quantity

from muster.sandbox.api import Json

Thousandths = Counter[str]
_parse: Callable[[object], Decimal] = parse_quantity


def thousandths(quantities: Json | None) -> Thousandths:
    return Counter({name: math.ceil(_parse(text) * 1000) for name, text in (quantities or {}).items()})


def pod_requests(spec: Json) -> Thousandths:
    """What a pod takes from its node: the most that it asks for at any stage of its life."""
    steady: Thousandths = Counter()
    starting: Thousandths = Counter()
    for container in spec.get("initContainers", []):
        if container.get("restartPolicy") == "Always":
            steady += _requests(container)
        else:
            starting |= steady + _requests(container)
    for container in spec["containers"]:
        steady += _requests(container)
    whole = Counter({**(steady | starting), **_requests(spec)})
    return whole + thousandths(spec.get("overhead")) + thousandths({"pods": 1})


def first_insufficient(asked: Thousandths, used: Thousandths, node: Json) -> str | None:
    """The first resource of which the node has too little left."""
    allocatable = thousandths(node["status"].get("allocatable"))
    return next((name for name in asked if used[name] + asked[name] > allocatable[name]), None)


def _requests(owner: Json) -> Thousandths:
    return thousandths(owner.get("resources", {}).get("requests"))
