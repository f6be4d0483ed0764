"""The Standard Workload Format, in which the Parallel Workloads Archive keeps the logs of supercomputers."""

import gzip
import io
import math
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from muster.codec.text import decode
from muster.files import chunks
from muster.model.errors import InputError
from muster.model.limits import LONGEST_DURATION
from muster.model.nodes import Node
from muster.model.objects import intern
from muster.model.pods import Pod, Shape
from muster.model.resources import CPU, PODS, Resources
from muster.sim.replay.workload import SCHEDULER, START, Job, Workload

MAX_BYTES = 2**28
_FIELDS = 18
_SIZE = re.compile(r"^\s*;\s*(MaxProcs|MaxNodes)\s*:\s*([1-9][0-9]{0,8})\b", re.MULTILINE)
_GZIP = b"\x1f\x8b"


class _Line(NamedTuple):
    number: int
    submitted: float
    runs: float
    processors: int
    time_asked: float
    user: int

    @property
    def is_usable(self) -> bool:
        """A log has -1 for what is unknown, as for the run time of a job that was cancelled while it waited."""
        return self.submitted >= 0 and self.runs >= 0 and self.processors > 0


def read(path: Path) -> tuple[Workload, list[str]]:
    """Returns the workload and some warnings. The machine is one node, and a job is one pod with a cpu a processor."""
    try:
        text = _text(path)
        lines = list(_lines(text))
        if not (usable := [line for line in lines if line.is_usable]):
            raise InputError("it has no job with a submit time, a run time and a number of processors")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    sizes = dict(_SIZE.findall(text))
    size = int(sizes.get("MaxProcs") or sizes.get("MaxNodes") or max(line.processors for line in usable))
    node = Node(name="machine", uid="node/machine", version=1, allocatable=Resources({CPU: 1000 * size, PODS: size}))
    first, skipped = min(line.submitted for line in usable), len(lines) - len(usable)
    warnings = (
        [f"{skipped:,} of its jobs lack a submit time, a run time or processors, and are left out"] if skipped else []
    )
    return Workload((node,), tuple(_job(line, first) for line in usable)), warnings


def _text(path: Path) -> str:
    data = b"".join(chunks(path, MAX_BYTES))
    if data.startswith(_GZIP):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"it cannot be unpacked: {error}") from None
        if len(data) > MAX_BYTES:
            raise InputError(f"unpacked, it is past the limit of {MAX_BYTES:,} bytes")
    return "\n".join(decode(data).splitlines())


def _lines(text: str) -> Iterator[_Line]:
    for number, line in enumerate(text.split("\n"), 1):
        if not (words := line.partition(";")[0].split()):
            continue
        if len(words) < _FIELDS:
            raise InputError(f"line {number}: a job has {_FIELDS} fields, and this has {len(words)}")
        submitted, runs, given, asked, time_asked, user = (_field(words, each, number) for each in (2, 4, 5, 8, 9, 12))
        yield _Line(number, submitted, runs, math.ceil(asked if asked > 0 else given), time_asked, int(user))


def _field(words: list[str], position: int, line: int) -> float:
    try:
        if abs(value := float(words[position - 1])) <= LONGEST_DURATION:
            return value
    except ValueError:
        pass
    raise InputError(f"line {line}: field {position}, {words[position - 1]!r:.40}, is not a number of a usable size")


def _job(line: _Line, first_submitted: float) -> Job:
    arrives, name = line.submitted - first_submitted, f"line-{line.number:09}"
    pod = Pod(
        name=name,
        namespace=f"user-{line.user}" if line.user >= 0 else "default",
        uid=name,
        version=1,
        created=START + arrives,
        shape=intern(Shape(Resources({CPU: 1000 * line.processors, PODS: 1}))),
        scheduler=SCHEDULER,
        run_limit=line.time_asked if line.time_asked > 0 else None,
        grace=0.0,
    )
    return Job(pods=(pod,), arrives=arrives, runs=line.runs)
