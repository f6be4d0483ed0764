"""Recognises an installation of Volcano, and finds its configuration."""

import re
from collections.abc import Mapping

from muster.codec.fields import EMPTY, Json

SCHEDULER, CONTROLLER, ADMISSION = "volcano-scheduler", "volcano-controller", "volcano-admission"
"""The values of the label `app` on Volcano's Deployments."""
CONFIGURATION_KEYS = ("volcano-scheduler.conf", "kube-batch.conf")


def is_running(deployment: Json) -> bool:
    return bool(deployment["spec"].get("replicas") or deployment.get("status", EMPTY).get("replicas"))


def pod_spec_of(deployment: Json) -> Json:
    spec: Json = deployment["spec"]["template"]["spec"]
    return spec


def flags_of(deployment: Json) -> list[tuple[str, str]]:
    """Returns a Deployment's flags as names and values. They may all be in one string, for a shell to split."""
    containers = pod_spec_of(deployment)["containers"]
    line = " ".join(word for each in containers for word in (*each.get("command", ()), *each.get("args", ())))
    return re.findall(r"(?<!\S)--?([a-z][\w-]*)(?:[= ]([^-\s]\S*))?", line)


def configuration_in(data: Mapping[str, str]) -> str | None:
    """Returns the scheduler's configuration from a ConfigMap's `data`, or None if it holds none.

    An only key may have any name, because Volcano's chart names it after the file that the operator chose.
    """
    keys = data if len(data) == 1 else CONFIGURATION_KEYS
    return next((data[key] for key in keys if key in data), None)
