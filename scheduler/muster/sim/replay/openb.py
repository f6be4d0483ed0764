"""Alibaba's `openb` trace format: a CSV of nodes, and a CSV of pods."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from muster.model.errors import InputError
from muster.model.limits import CARDS_ON_A_NODE
from muster.model.nodes import Node
from muster.model.objects import Labels, intern
from muster.model.pods import Pod, Shape
from muster.model.resources import CPU, GPU, MEMORY, PODS, Resources
from muster.model.vgpu import VGPU_MEMORY, VGPU_NUMBER, Card, CardFilter, CardRequest, VgpuRequest
from muster.sim.replay.csv_reader import Row, rows
from muster.sim.replay.workload import PODS_ON_A_NODE, SCHEDULER, START, Job, Workload

_NODE_COLUMNS = ("sn", "cpu_milli", "memory_mib", "gpu")
_POD_COLUMNS = ("name", "cpu_milli", "memory_mib", "num_gpu", "creation_time", "deletion_time")
_WHOLE = 1000
_TOTALS = ("total", "totals", "grand total", "sum")


def read(nodes: Path, pods: Path, fractions: bool = False) -> Workload:
    """With `fractions`, every GPU is a card of vGPUs, and its memory is counted in thousandths."""
    return Workload(tuple(read_nodes(nodes, fractions)), tuple(read_pods(pods, fractions)))


def read_nodes(path: Path, fractions: bool = False) -> list[Node]:
    return [_node(name, row, fractions) for name, row in _named(path, _NODE_COLUMNS)]


def read_pods(path: Path, fractions: bool = False) -> list[Job]:
    """Each pod is a job of its own. Without `fractions`, one that asks for part of a GPU takes all of it."""
    columns = (*_POD_COLUMNS, "gpu_milli") if fractions else _POD_COLUMNS
    return [_job(name, row, fractions) for name, row in _named(path, columns)]


def _node(name: str, row: Row, fractions: bool) -> Node:
    count = _card_count(row, "gpu") if fractions else 0
    model = _delimited(row.cells.get("model", ""))
    gpus = {VGPU_NUMBER: count * PODS_ON_A_NODE, VGPU_MEMORY: count * _WHOLE} if fractions else {GPU: row.number("gpu")}
    return Node(
        name=name,
        uid=f"node/{name}",
        version=1,
        allocatable=_amounts(row, gpus, PODS_ON_A_NODE),
        labels=Labels({"kubernetes.io/hostname": name}),
        cards=tuple(Card(f"GPU-{index}", PODS_ON_A_NODE, _WHOLE, model) for index in range(count)),
    )


def _shape(row: Row, fractions: bool) -> Shape:
    if not fractions or not (count := _card_count(row, "num_gpu")):
        return Shape(_amounts(row, {GPU: row.number("num_gpu")}, 1))
    if not 0 < (part := row.number("gpu_milli")) <= _WHOLE:
        raise row.error(f"gpu_milli: {part} is not from 1 to {_WHOLE}")
    models = {_delimited(model) for model in row.cells.get("gpu_spec", "").split("|") if model.strip()}
    vgpu = VgpuRequest((CardRequest(count, part),), CardFilter(tuple(sorted(models))))
    return Shape(_amounts(row, {VGPU_NUMBER: count, VGPU_MEMORY: count * part}, 1), vgpu=intern(vgpu))


def _card_count(row: Row, column: str) -> int:
    if (count := row.number(column)) > CARDS_ON_A_NODE:
        raise row.error(f"{column}: {count} is past the limit of {CARDS_ON_A_NODE} cards on a node")
    return count


def _delimited(model: str) -> str:
    """A vGPU names a model by any part of its name. The brackets keep `A10` from naming an `A100`."""
    return f"[{model.strip().upper()}]"


def _job(name: str, row: Row, fractions: bool) -> Job:
    arrives = row.number("creation_time")
    runs = row.number("deletion_time") - arrives if row.cells.get("deletion_time") else None
    if runs is not None and runs < 0:
        raise row.error("deletion_time is before creation_time")
    pod = Pod(
        name=name,
        namespace="default",
        uid=name,
        version=1,
        created=START + arrives,
        shape=intern(_shape(row, fractions)),
        scheduler=SCHEDULER,
    )
    return Job(pods=(pod,), arrives=arrives, runs=runs)


def _amounts(row: Row, gpus: dict[str, int], pods: int) -> Resources:
    amounts = {
        CPU: row.number("cpu_milli"),
        MEMORY: row.number("memory_mib") * 2**20,
        **gpus,
        PODS: pods,
    }
    return Resources({name: amount for name, amount in amounts.items() if amount})


def _named(path: Path, columns: Sequence[str]) -> Iterator[tuple[str, Row]]:
    """Each row with its name, which is in the first of `columns`. A spreadsheet's row of totals is skipped."""
    names = set()
    for row in rows(path, columns):
        if (name := row.text(columns[0])) in names:
            raise row.error(f"{columns[0]}: {name!r:.60} is there twice")
        if name.lower().rstrip(":") not in _TOTALS:
            names.add(name)
            yield name, row
    if not names:
        raise InputError(f"{path}: it has no rows below its header")
