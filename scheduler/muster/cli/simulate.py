"""`muster simulate` replays a workload on a simulated clock."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from muster.cli.readonly_common import Format, Output
from muster.model.errors import InputError


def simulate(
    workload: Annotated[Path | None, Argument(help="A workload file: nodes, queues and jobs, in YAML.")] = None,
    nodes: Annotated[Path | None, Option(help="The nodes of a trace in the openb format (CSV).")] = None,
    pods: Annotated[Path | None, Option(help="The pods of that trace (CSV).")] = None,
    swf: Annotated[Path | None, Option(help="A log in the Standard Workload Format. It may be gzipped.")] = None,
    snapshot: Annotated[Path | None, Option(help="A file from muster snapshot.")] = None,
    scheduler_conf: Annotated[
        list[str] | None,
        Option(
            "--scheduler-conf",
            "-c",
            metavar="FILE",
            help="A configuration to try, or 'default'. Repeat it to compare.",
        ),
    ] = None,
    no_departures: Annotated[bool, Option("--no-departures", help="No job ends, so the cluster fills.")] = False,
    no_estimates: Annotated[bool, Option("--no-estimates", help="No job states how long it will run.")] = False,
    gpu_fractions: Annotated[
        bool, Option("--gpu-fractions", help="Read gpu_milli and gpu_spec from the trace, and share GPUs.")
    ] = False,
    output: Output = Format.TEXT,
    report: Annotated[Path | None, Option(help="Also write an HTML page with charts to this file.")] = None,
) -> None:
    """Replay a workload on a simulated clock, and compare configurations. It needs no cluster."""
    sources = [each for each in (workload, pods, swf, snapshot) if each]
    if len(sources) != 1 or bool(nodes) != bool(pods):
        raise InputError("give one of: a workload file, --nodes with --pods, --swf, or --snapshot")
    if gpu_fractions and not pods:
        raise InputError("--gpu-fractions is for a trace: give --nodes with --pods")
    from muster.cli import replay

    inputs = [*sources, *filter(None, [nodes]), *map(Path, scheduler_conf or ())]
    if report:
        replay.check_destination(report, inputs)
    work, own = (
        (replay.read_log(swf), {}) if swf else replay.read_work(sources[0], nodes, bool(snapshot), gpu_fractions)
    )
    work = work.without_estimates() if no_estimates else work
    profiles = own | replay.read_profiles(scheduler_conf or ([] if own else [replay.DEFAULT]), own, gpu_fractions)
    runs = replay.replay(work.endless() if no_departures else work, profiles)
    replay.show([figures for figures, _ in runs], as_json=output is Format.JSON)
    if report:
        replay.write_report(report, sources[0].name, runs)
