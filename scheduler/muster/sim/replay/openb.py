"""Alibaba's `openb` trace format: a CSV of nodes, and a CSV of pods."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from muster.model.errors import InputError
from muster.model.nodes import Node
from muster.model.objects import Labels, intern
from muster.model.pods import Pod, Shape
from muster.model.resources import CPU, GPU, MEMORY, PODS, Resources
from muster.sim.replay.csv_reader import Row, rows
from muster.sim.replay.workload import PODS_ON_A_NODE, SCHEDULER, START, Job, Workload

_NODE_COLUMNS = ("sn", "cpu_milli", "memory_mib", "gpu")
_POD_COLUMNS = ("name", "cpu_milli", "memory_mib", "num_gpu", "creation_time", "deletion_time")
_TOTALS = ("total", "totals", "grand total", "sum")


def read(nodes: Path, pods: Path) -> Workload:
    return Workload(tuple(read_nodes(nodes)), tuple(read_pods(pods)))


def read_nodes(path: Path) -> list[Node]:
    return [
        Node(
            name=name,
            uid=f"node/{name}",
            version=1,
            allocatable=_amounts(row, "gpu", PODS_ON_A_NODE),
            labels=Labels({"kubernetes.io/hostname": name}),
        )
        for name, row in _named(path, _NODE_COLUMNS)
    ]


def read_pods(path: Path) -> list[Job]:
    """Each pod is a job of its own. One that asks for part of a GPU has `num_gpu` 1, and takes all of it."""
    return [_job(name, row) for name, row in _named(path, _POD_COLUMNS)]


def _job(name: str, row: Row) -> Job:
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
        shape=intern(Shape(_amounts(row, "num_gpu", 1))),
        scheduler=SCHEDULER,
    )
    return Job(pods=(pod,), arrives=arrives, runs=runs)


def _amounts(row: Row, gpu_column: str, pods: int) -> Resources:
    amounts = {
        CPU: row.number("cpu_milli"),
        MEMORY: row.number("memory_mib") * 2**20,
        GPU: row.number(gpu_column),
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
