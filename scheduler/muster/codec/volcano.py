"""How an installation of Volcano is recognised, and where it keeps its configuration."""

import re
from collections.abc import Mapping

from muster.codec.fields import EMPTY, Json

SCHEDULER, CONTROLLER, ADMISSION = "volcano-scheduler", "volcano-controller", "volcano-admission"
"""The label `app` of its Deployments."""
CONFIGURATION_KEYS = ("volcano-scheduler.conf", "kube-batch.conf")


def is_running(deployment: Json) -> bool:
    return bool(deployment["spec"].get("replicas") or deployment.get("status", EMPTY).get("replicas"))


def pod_spec_of(deployment: Json) -> Json:
    spec: Json = deployment["spec"]["template"]["spec"]
    return spec


def flags_of(deployment: Json) -> list[tuple[str, str]]:
    """As names and values. Its chart may have a shell split them."""
    containers = pod_spec_of(deployment)["containers"]
    line = " ".join(word for each in containers for word in (*each.get("command", ()), *each.get("args", ())))
    return re.findall(r"(?<!\S)--?([a-z][\w-]*)(?:[= ]([^-\s]\S*))?", line)


def configuration_in(data: Mapping[str, str]) -> str | None:
    """`data` is a ConfigMap's."""
    return next((data[key] for key in CONFIGURATION_KEYS if key in data), None)
