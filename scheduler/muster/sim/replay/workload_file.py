"""The workload file: kinds of node, queues and streams of jobs, in YAML."""

import random
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from muster.codec.fields import named
from muster.codec.groups import decode_topology
from muster.codec.pods import decode_pod
from muster.codec.quantities import parse_resources
from muster.codec.queues import decode_queue
from muster.codec.yaml_documents import load
from muster.files import read_text
from muster.framework.plugin import suggestion
from muster.model.durations import parse_duration
from muster.model.errors import InputError
from muster.model.groups import PodGroup
from muster.model.limits import CONFIGURATION_BYTES, GANG_MEMBERS, LONGEST_DURATION
from muster.model.nodes import Node, Taint
from muster.model.objects import Labels
from muster.model.pods import Pod
from muster.model.queues import OPEN, ROOT, Queue
from muster.model.resources import PODS, Resources
from muster.profile.strict_yaml import StrictLoader
from muster.sim.replay.workload import PODS_ON_A_NODE, SCHEDULER, START, Job, Workload

MOST_NODES = 20_000
MOST_PODS = 500_000

_Name = Annotated[str, Meta(min_length=1, max_length=200)]
_Count = Annotated[int, Meta(ge=0)]
_Members = Annotated[int, Meta(ge=1, le=GANG_MEMBERS)]
_Amounts = dict[str, str | int | float]
_Duration = str | int | float
_YEAR = 365.25 * 86400
_FACTOR = re.compile(r"([0-9]{1,4}(?:\.[0-9]{1,6})?)x")


class _Entry(Struct, kw_only=True, forbid_unknown_fields=True, rename="camel"):
    name: _Name


class _Part(Struct, forbid_unknown_fields=True, rename="camel", omit_defaults=True):
    pass


class _Taint(_Part):
    key: _Name
    value: str = ""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] = "NoSchedule"


class _Toleration(_Part):
    key: str = ""
    operator: Literal["Equal", "Exists"] = "Equal"
    value: str = ""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] = ""


class _NetworkTopology(_Part):
    mode: Literal["hard", "soft"] = "hard"
    highest_tier_allowed: _Count | None = None
    highest_tier_name: str = ""


class _Nodes(_Entry):
    resources: _Amounts
    count: _Count = 1
    labels: dict[str, str] = {}
    taints: list[_Taint] = []


class _Queue(_Entry):
    weight: Annotated[int, Meta(ge=1)] = 1
    priority: _Count = 0
    parent: _Name = ROOT
    reclaimable: bool = True
    capability: _Amounts = {}
    deserved: _Amounts = {}
    guarantee: _Amounts = {}
    annotations: dict[str, str | int] = {}


class _Jobs(_Entry):
    requests: _Amounts
    count: _Count = 1
    queue: _Name = "default"
    pods: _Members = 1
    minimum: _Members | None = None
    priority: Annotated[int, Meta(ge=-(2**31), lt=2**31)] = 0
    node_selector: dict[str, str] = {}
    tolerations: list[_Toleration] = []
    network_topology: _NetworkTopology | None = None
    preemptable: bool = True
    at: _Duration = 0
    every: _Duration = 0
    runs: _Duration | None = None
    estimate: _Duration | None = None


class _WorkloadFile(Struct, forbid_unknown_fields=True):
    nodes: Annotated[list[_Nodes], Meta(min_length=1)]
    jobs: Annotated[list[_Jobs], Meta(min_length=1)]
    queues: list[_Queue] = []
    seed: int = 0


def read(path: Path) -> Workload:
    return named(str(path), lambda text: build(load(text, StrictLoader)), read_text(path, CONFIGURATION_BYTES))


def build(document: object) -> Workload:
    spec = _checked(document)
    nodes = [node for each in spec.nodes for node in named(f"nodes: {each.name}", _nodes, each)]
    queues = [named(f"queues: {each.name}", _queue, each) for each in spec.queues]
    jobs: list[Job] = []
    for each in spec.jobs:
        # A generator for each stream, so that editing one leaves the others as they were.
        rng = random.Random(f"{spec.seed}/{each.name}")
        jobs += named(f"jobs: {each.name}", list, _jobs(each, rng))
    return Workload((*nodes, *queues), tuple(jobs))


def _checked(document: object) -> _WorkloadFile:
    try:
        spec = msgspec.convert(document or {}, _WorkloadFile, strict=False)
    except msgspec.ValidationError as error:
        cause, _, where = str(error).partition(" - at ")
        kinds = _WorkloadFile, _Nodes, _Queue, _Jobs, _Taint, _Toleration, _NetworkTopology
        known = {name for kind in kinds for name in kind.__struct_encode_fields__}
        unknown = re.search(r"unknown field `(.*)`", cause)
        hint = suggestion(unknown[1], known - {unknown[1]}) if unknown else ""
        raise InputError(f"{where.strip('`$.') or 'the workload'}: {cause:.200}.{hint}") from None
    for what, entries in ("nodes", spec.nodes), ("queues", spec.queues), ("jobs", spec.jobs):
        for name, times in Counter(each.name for each in entries).items():
            if times > 1:
                raise InputError(f"{what}: the name {name} is used {times} times")
    if sum(each.count for each in spec.nodes) > MOST_NODES:
        raise InputError(f"nodes: it is past the limit of {MOST_NODES:,} nodes")
    if sum(each.count * each.pods for each in spec.jobs) > MOST_PODS:
        raise InputError(f"jobs: it is past the limit of {MOST_PODS:,} pods")
    queues = {"default", *(each.name for each in spec.queues)}
    wanted = [(f"jobs: {each.name}", each.queue) for each in spec.jobs]
    wanted += [(f"queues: {each.name}", each.parent) for each in spec.queues if each.parent != ROOT]
    for where, name in wanted:
        if name not in queues:
            raise InputError(f"{where}: there is no queue {name}.{suggestion(name, queues)}")
    return spec


def _nodes(entry: _Nodes) -> list[Node]:
    has = Resources({PODS: PODS_ON_A_NODE} | parse_resources("resources", entry.resources))
    names = (f"{entry.name}-{number}" for number in range(entry.count))
    return [
        Node(
            name=name,
            uid=f"node/{name}",
            allocatable=has,
            labels=Labels(entry.labels | {"kubernetes.io/hostname": name}),
            taints=tuple(Taint(each.key, each.value, each.effect) for each in entry.taints),
        )
        for name in names
    ]


def _queue(entry: _Queue) -> Queue:
    spec = msgspec.structs.asdict(entry) | {"guarantee": {"resource": entry.guarantee}}
    annotations = {key: str(value) for key, value in entry.annotations.items()}
    metadata = {"name": entry.name, "uid": f"queue/{entry.name}", "annotations": annotations}
    queue = decode_queue({"metadata": metadata, "spec": spec, "status": {"state": OPEN}})
    for error in filter(None, (queue.validation_error, *queue.policy_errors)):
        raise InputError(error.removeprefix("spec."))
    return queue


def _jobs(entry: _Jobs, rng: random.Random) -> Iterator[Job]:
    template, minimum = _pod(entry), entry.minimum or entry.pods
    if minimum > entry.pods:
        raise InputError(f"minimum: {minimum} is more than its {entry.pods} pods")
    arrives, every = rng.uniform(*named("at", _range, entry.at)), named("every", _range, entry.every)
    _within_limit("every: the last job may arrive after", arrives + (entry.count - 1) * every[1])
    lasts = None if entry.runs is None else named("runs", _range, entry.runs)
    topology = decode_topology("networkTopology", msgspec.to_builtins(entry.network_topology))
    for number in range(entry.count):
        name, runs = f"{entry.name}-{number}", rng.uniform(*lasts) if lasts else None
        common: dict[str, Any] = {"namespace": "default", "created": START + arrives}
        group = PodGroup(
            name=name,
            uid=f"group/{name}",
            min_member=minimum,
            queue=entry.queue,
            topology=topology,
            preemptable=entry.preemptable,
            run_estimate=_estimate(entry.estimate, runs),
            **common,
        )
        pods = tuple(
            replace(template, name=f"{name}-{rank}", uid=f"pod/{name}/{rank}", group=name, **common)
            for rank in range(entry.pods)
        )
        yield Job(pods=pods, group=group, queue=entry.queue, minimum=minimum, arrives=arrives, runs=runs)
        arrives += rng.uniform(*every)


def _pod(entry: _Jobs) -> Pod:
    parse_resources("requests", entry.requests)
    spec = {
        "schedulerName": SCHEDULER,
        "priority": entry.priority,
        "nodeSelector": entry.node_selector,
        "tolerations": msgspec.to_builtins(entry.tolerations),
        "restartPolicy": "Always" if entry.runs is None else "Never",
        "containers": [{"name": "main", "resources": {"requests": entry.requests}}],
    }
    pod = decode_pod({"metadata": {"name": entry.name}, "spec": spec})
    if pod.validation_error or pod.unsupported:
        raise InputError(pod.validation_error or pod.unsupported)
    return pod


def _range(text: _Duration) -> tuple[float, float]:
    low, dots, high = str(text).partition("..")
    least, most = parse_duration(low), parse_duration(high if dots else low)
    if least > most:
        raise InputError(f"{text} must have the shorter time first")
    return least, most


def _estimate(text: _Duration | None, runs: float | None) -> float | None:
    if text is None:
        return None
    if not (factor := _FACTOR.fullmatch(str(text))):
        return named("estimate", parse_duration, str(text))
    if runs is None:
        raise InputError(f"estimate: {text} is a multiple of runs, which is missing")
    return _within_limit(f"estimate: {text} of runs is", float(factor[1]) * runs)


def _within_limit(what: str, seconds: float) -> float:
    if seconds > LONGEST_DURATION:
        raise InputError(f"{what} {seconds / _YEAR:,.0f} years, and the limit is {LONGEST_DURATION / _YEAR:.0f}")
    return seconds
