"""Terse Jobs and Commands."""

from muster.controllers.api import COMMAND, JOB, QUEUE
from muster.sandbox.objects import manifest


def task(name="worker", replicas=1, cpu=1, pod=None, **rest):
    container = {"name": "main", "image": "busybox", "resources": {"requests": {"cpu": cpu}}}
    template = {"spec": {"restartPolicy": "Never", "containers": [container], **(pod or {})}}
    return {"name": name, "replicas": replicas, "template": template, **rest}


def job(*tasks, name="train", namespace="default", **spec):
    return manifest(*JOB, name, {"namespace": namespace}, spec={"tasks": list(tasks or [task()]), **spec})


def command(action, name="train", namespace="default"):
    api_version, kind = QUEUE if "Queue" in action else JOB
    target = {"apiVersion": api_version, "kind": kind, "name": name, "uid": ""}
    return manifest(
        *COMMAND, f"{action}-{name}".lower().replace("../", ""), {"namespace": namespace}, action=action, target=target
    )
