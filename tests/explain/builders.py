"""Snapshots from a few lines."""

import copy
import itertools

from muster.codec.fields import format_time
from muster.explain.loading import load_engine
from muster.explain.snapshot import Snapshot
from muster.sandbox.objects import manifest, pod
from muster.state.entries import GangKey

NOW = 1_800_000_000.0


def stored(*bodies, age=120):
    """As the API server would hold them, each made after the one before."""
    flat = itertools.chain.from_iterable(each if isinstance(each, list) else [each] for each in bodies)
    made = [copy.deepcopy(body) for body in flat]
    for number, body in enumerate(made):
        created = format_time(NOW - age + min(number, age))
        body["metadata"] = {"uid": f"uid-{number}", "creationTimestamp": created} | body["metadata"]
        if body["kind"] == "Pod" and body["spec"].get("nodeName"):
            body.setdefault("status", {"phase": "Running", "startTime": created})
    return made


def snapshot(*bodies, config="", age=120):
    return Snapshot.of(stored(*bodies, age=age), NOW, config)


def engine(*bodies, **options):
    return load_engine(snapshot(*bodies, **options)).engine


def key(name, namespace="default"):
    return GangKey(namespace, name)


def on_nodes(bodies, *names):
    """Binds the pods among them, to these nodes in turn."""
    pods = (body for body in bodies if body["kind"] == "Pod")
    for body, name in zip(pods, itertools.cycle(names)):
        body["spec"]["nodeName"] = name
    return bodies


def job(name, replicas=1, uid=None, cpu=1, **spec):
    task = {"name": "worker", "replicas": replicas, "template": {"spec": pod(name, cpu=cpu)["spec"]}}
    metadata = {"namespace": "default"} | ({"uid": uid} if uid else {})
    return manifest("batch.volcano.sh/v1alpha1", "Job", name, metadata, spec={"tasks": [task]} | spec)


def owned(body, api_version, kind, name):
    owner = {"apiVersion": api_version, "kind": kind, "name": name, "uid": f"uid-{name}", "controller": True}
    body["metadata"]["ownerReferences"] = [owner]
    return body
