"""Does the work of `muster simulate`. It is a separate module so that `muster --help` need not import it."""

import gc
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace
from rich import box
from rich.console import Console
from rich.progress import Progress, TextColumn
from rich.table import Column, Table
from rich.text import Text

from muster.codec.fields import named
from muster.codec.volcano import configuration_in
from muster.codec.yaml_documents import load
from muster.explain.configuration import runnable_profile
from muster.explain.snapshot import Snapshot
from muster.files import read_text
from muster.framework.profile import Profile
from muster.model.errors import InputError, MusterError, printable
from muster.model.limits import CONFIGURATION_BYTES
from muster.model.objects import Ref
from muster.profile import parse, parse_with_vgpu
from muster.sim.replay import openb, report, swf, workload_file
from muster.sim.replay.capture import capture
from muster.sim.replay.meter import Meter
from muster.sim.replay.results import Results, measure
from muster.sim.replay.simulated_cluster import SimulatedCluster
from muster.sim.replay.tables import tables
from muster.sim.replay.workload import Workload

DEFAULT = "default"
_OWN = "current"


def read_work(
    source: Path, nodes: Path | None, is_snapshot: bool, fractions: bool
) -> tuple[Workload, dict[str, Profile]]:
    """Returns the workload, and the configuration that it brings if it is a snapshot."""
    if not is_snapshot:
        return openb.read(nodes, source, fractions) if nodes else workload_file.read(source), {}
    snapshot = Snapshot.load(source)
    unreadable: list[tuple[Ref, str]] = []
    workload = replace(capture(list(snapshot.objects(unreadable)), snapshot.time), usage=snapshot.usage)
    profile, notes = runnable_profile(snapshot.configuration, snapshot.last_good_configuration)
    _warn(source, [*snapshot.notes, *notes, *(f"{ref} is left out: it {why}" for ref, why in unreadable)])
    return workload, {_OWN: profile}


def read_log(path: Path) -> Workload:
    workload, warnings = swf.read(path)
    _warn(path, warnings)
    return workload


def read_profiles(files: Sequence[str], taken: Collection[str], fractions: bool) -> dict[str, Profile]:
    """Reads the configurations. Each is named by its file's stem, or by its whole path if the stem is not unique."""
    stems = [*taken, *(Path(file).stem for file in set(files))]
    profiles = {}
    for file in dict.fromkeys(files):
        text = "" if file == DEFAULT else read_text(Path(file), CONFIGURATION_BYTES)
        profile = named(file, partial(_profile, fractions=fractions), text)
        _warn(file, profile.warnings)
        name = Path(file).stem if stems.count(Path(file).stem) == 1 else file
        profiles[f"./{name}" if name in taken else name] = profile
    return profiles


def _profile(text: str, fractions: bool) -> Profile:
    """Parses a configuration, or the manifest of a ConfigMap that holds one."""
    match load(text):
        case {"kind": "ConfigMap", "data": dict(data)} if isinstance(inner := configuration_in(data), str):
            text = inner
    return parse_with_vgpu(text) if fractions else parse(text)


def _warn(source: Path | str, warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(printable(f"Warning: {source}: {warning}"), file=sys.stderr)


def replay(workload: Workload, profiles: Mapping[str, Profile]) -> list[tuple[Results, Meter]]:
    console, runs = Console(stderr=True), []
    columns = TextColumn("{task.description}", markup=False), *Progress.get_default_columns()[1:]
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        for name, profile in profiles.items():
            cluster, task = SimulatedCluster(workload, profile), progress.add_task(printable(name), total=1)
            gc.freeze()  # The workload stays to the end, so no collection need look at it.
            shown, logged = 0.0, progress.get_time()
            for done in cluster.run():
                if done > shown + 0.002:
                    progress.update(task, completed=(shown := done))
                if progress.disable and progress.get_time() > logged + 5:
                    logged = progress.get_time()
                    print(printable(f"{name}: {done:.0%}"), file=sys.stderr)
            progress.update(task, completed=1)
            runs.append((measure(name, cluster), cluster.meter))
    return runs


def show(runs: Sequence[Results], as_json: bool) -> None:
    if as_json:
        print(msgspec.json.format(msgspec.json.encode({"runs": runs})).decode())
        return
    console = Console(width=None if sys.stdout.isatty() else 1000)
    for title, (header, *rows), labels in tables(runs):
        columns = (
            Column(Text(name), justify="left" if index < labels else "right", overflow="fold")
            for index, name in enumerate(header)
        )
        table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for row in rows:
            table.add_row(*map(Text, row))
        console.print(Text(title, style="bold"), table, "", sep="\n")


def check_destination(path: Path, inputs: Iterable[Path]) -> None:
    """Checks that the report can be written there. It is called before the replay, which may take long."""
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"--report: {path} is not a file in a folder that exists")
    if path.resolve() in map(Path.resolve, inputs):
        raise InputError(f"--report: {path} is one of the inputs")


def write_report(path: Path, source: str, runs: Sequence[tuple[Results, Meter]]) -> None:
    try:
        path.write_text(report.page(source, runs), encoding="utf-8", errors="replace")
    except OSError as error:
        raise MusterError(f"cannot write {path}: {error.strerror}") from None
