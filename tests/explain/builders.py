"""Snapshots from a few lines, and the commands run on them."""

import copy
import itertools
import sys

from muster.cli.main import main
from muster.codec.fields import spell_time
from muster.explain.loading import load_engine
from muster.explain.snapshot import Snapshot
from muster.state.entries import GangKey

NOW = 1_800_000_000.0


def stored(*bodies, age=120):
    """As the API server would hold them, each made after the one before."""
    flat = itertools.chain.from_iterable(each if isinstance(each, list) else [each] for each in bodies)
    made = [copy.deepcopy(body) for body in flat]
    for number, body in enumerate(made):
        created = spell_time(NOW - age + min(number, age))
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
    for pod, name in zip(pods, itertools.cycle(names)):
        pod["spec"]["nodeName"] = name
    return bodies


def command(monkeypatch, capsys, *words):
    """The exit status, and what was printed on stdout and stderr."""
    monkeypatch.setattr(sys, "argv", ["muster", *map(str, words)])
    monkeypatch.setenv("COLUMNS", "400")
    monkeypatch.setenv("KUBECONFIG", "/dev/null")
    try:
        main()
    except SystemExit as end:
        return end.code or 0, *capsys.readouterr()
    raise AssertionError("typer always exits")
