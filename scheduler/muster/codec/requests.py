"""Computes the resources that a pod takes from its node, as the kubelet counts them."""

import functools

import msgspec

from muster.codec.fields import EMPTY, Json
from muster.codec.quantities import Nanos, parse_exact, rounded
from muster.model.resources import CPU, MEMORY, PODS, Resources

_OTHER_REQUEST_FIELDS = frozenset({"initContainers", "resources", "overhead"})


def effective_requests(spec: Json, status: Json = EMPTY) -> Resources:
    """Returns the requests of a pod's spec or of a template's, in which a limit stands for a missing request."""
    # Most pods have only plain containers, and many have the same ones, so that case is cached.
    if _OTHER_REQUEST_FIELDS.isdisjoint(spec) and not _actual_requests(status):
        return _of_containers(msgspec.json.encode([each.get("resources") for each in spec.get("containers") or ()]))
    return _count(spec, status)


@functools.lru_cache(maxsize=1024)
def _of_containers(resources: bytes) -> Resources:
    return _count({"containers": [{"resources": each} for each in msgspec.json.decode(resources)]}, EMPTY)


def _count(spec: Json, status: Json) -> Resources:
    actual = _actual_requests(status)
    total: Nanos = {}
    for container in spec.get("containers") or ():
        _add(total, _container(container, actual, status))
    sidecars: Nanos = {}
    peak: Nanos = {}
    for container in spec.get("initContainers") or ():
        if container.get("restartPolicy") == "Always":
            asked = _container(container, actual, status)
            _add(sidecars, asked)
            _add(total, asked)
        else:
            _raise_to(peak, _add(_requests(container), sidecars))
    _raise_to(total, peak)
    if "resources" in spec:
        pod_level = parse_exact("resources.requests", (spec["resources"] or EMPTY).get("requests"))
        if pod_level and status.get("resources"):
            resized = _while_resizing(pod_level, status, status)
            pod_level = {name: resized[name] for name in pod_level}
        total |= {name: n for name, n in pod_level.items() if name in (CPU, MEMORY) or name.startswith("hugepages-")}
    if "overhead" in spec:
        _add(total, parse_exact("overhead", spec["overhead"]))
    return Resources({name: rounded(name, nanos) for name, nanos in total.items() if nanos} | {PODS: 1})


def _requests(container: Json) -> Nanos:
    resources = container.get("resources") or EMPTY
    asked = parse_exact("resources.requests", resources.get("requests"))
    limits = resources.get("limits")
    return parse_exact("resources.limits", limits) | asked if limits else asked


def _actual_requests(status: Json) -> dict[str, Json]:
    """Returns the statuses of the containers that report their resources, which differ from the spec in a resize."""
    statuses = (*(status.get("containerStatuses") or ()), *(status.get("initContainerStatuses") or ()))
    return {each["name"]: each for each in statuses if each.get("resources")}


def _container(container: Json, actual: dict[str, Json], status: Json) -> Nanos:
    reported = actual.get(container.get("name", ""))
    return _requests(container) if reported is None else _while_resizing(_requests(container), reported, status)


def _while_resizing(asked: Nanos, reported: Json, status: Json) -> Nanos:
    """Returns the larger of what is asked for and what is reported, unless the kubelet has refused the resize."""
    has = parse_exact("status.resources", reported["resources"].get("requests"))
    _raise_to(has, parse_exact("status.allocatedResources", reported.get("allocatedResources")))
    if any(
        c.get("type") == "PodResizePending" and c.get("reason") == "Infeasible" for c in status.get("conditions") or ()
    ):
        return asked | has
    return _raise_to(has, asked)


def _add(total: Nanos, more: Nanos) -> Nanos:
    for name, nanos in more.items():
        total[name] = total.get(name, 0) + nanos
    return total


def _raise_to(total: Nanos, floor: Nanos) -> Nanos:
    for name, nanos in floor.items():
        total[name] = max(total.get(name, 0), nanos)
    return total
