"""Computes what pods count for in a ResourceQuota, which is the form that `minResources` takes."""

from collections.abc import Iterable

from muster.codec.fields import EMPTY, Json
from muster.codec.requests import effective_requests
from muster.model.resources import CPU, MEMORY, PODS, Resources, Tally, format_quantity

_LIMITED = (CPU, MEMORY, "ephemeral-storage")


def quota_usage(pod_spec: Json) -> Resources:
    requests, limits = effective_requests(pod_spec), effective_requests(_limits_only(pod_spec))
    usage = {f"requests.{name}": amount for name, amount in requests.items() if name != PODS}
    usage |= {f"limits.{name}": limits[name] for name in _LIMITED if name in limits}
    return Resources({**requests, **usage, "count/pods": 1})


def min_resources(counted: Iterable[tuple[Json, int]]) -> dict[str, str]:
    """Returns the `minResources` for the given number of pods of each spec."""
    total = Tally()
    for pod_spec, count in counted:
        total.add(quota_usage(pod_spec), count)
    return {key: format_quantity(key.removeprefix("requests.").removeprefix("limits."), n) for key, n in total.items()}


def _limits_only(holder: Json) -> Json:
    """Returns a copy of a pod's spec, or of a container, whose requests are the limits of the original."""
    limits = (holder.get("resources") or EMPTY).get("limits")
    parts = {key: [_limits_only(each) for each in holder.get(key) or ()] for key in ("containers", "initContainers")}
    return parts | {"restartPolicy": holder.get("restartPolicy"), "resources": {"requests": limits}}
