"""Times muster, kube-scheduler and the ceiling (bindings alone, with nothing decided) on the same work."""

import asyncio
import statistics
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.bars import bar_chart
from benchmarks.trials import CEILING, KUBE_SCHEDULER, MUSTER, SCHEDULERS, Result, at_rest, trial
from benchmarks.workloads import AT_REST, WORKLOADS, Workload

NAMES = [*WORKLOADS, "rest"]


def compare(
    workloads: Annotated[list[str] | None, typer.Argument(help=f"Of {', '.join(NAMES)}. Default: all.")] = None,
    runs: Annotated[int, typer.Option(min=1, help="Each figure is the median of this many runs.")] = 3,
    scale: Annotated[float, typer.Option(min=0.001, help="Multiplies the numbers of nodes and gangs.")] = 1,
    rest_seconds: Annotated[float, typer.Option(min=1, help="How long to watch muster at rest.")] = 60,
    chart: Annotated[Path, typer.Option(help="Where to write the chart.")] = Path("dist/bench.svg"),
) -> None:
    """Print a Markdown table, and draw it as a chart."""
    chosen = workloads or NAMES
    if unknown := set(chosen) - set(NAMES):
        raise typer.BadParameter(f"there is no workload {', '.join(sorted(unknown))}")
    rows: dict[str, dict[str, float]] = {}
    stalls = []
    for name in filter(WORKLOADS.__contains__, chosen):
        results = _measure(name, WORKLOADS[name].scaled(scale), runs)
        rows |= _rows(name, results)
        stalls.append(f"{name} {max(each.stall for each in results[MUSTER]):.0f}")
    if rows:
        print(_table(rows))
        print(f"\nThe longest stall of muster's loop in any run, in ms: {', '.join(stalls)}.")
        chart.parent.mkdir(parents=True, exist_ok=True)
        chart.write_text(bar_chart(rows))
        typer.echo(f"The chart is in {chart}", err=True)
    if "rest" in chosen:
        typer.echo("Measuring muster at rest", err=True)
        print(asyncio.run(at_rest(AT_REST.scaled(scale), rest_seconds)))


def _unit(name: str) -> str:
    return "ms to bind a gang (less is better)" if WORKLOADS[name].in_turn else "pods/s"


def _measure(name: str, workload: Workload, runs: int) -> dict[str, list[Result]]:
    results: dict[str, list[Result]] = {scheduler: [] for scheduler in SCHEDULERS}
    # The schedulers take turns, so that a slow period of the machine affects them all.
    for run in range(1, runs + 1):
        for scheduler, so_far in results.items():
            so_far.append(asyncio.run(trial(workload, scheduler)))
            typer.echo(f"{name}, run {run} of {runs}, {scheduler}: {so_far[-1].figure:,.0f} {_unit(name)}", err=True)
    return results


def _rows(name: str, results: dict[str, list[Result]]) -> dict[str, dict[str, float]]:
    rows = {f"{name}, {_unit(name)}": {who: statistics.median(r.figure for r in results[who]) for who in SCHEDULERS}}
    if name == "wide":
        memory = {who: statistics.median(r.mebibytes for r in results[who]) for who in (MUSTER, KUBE_SCHEDULER)}
        rows[f"{name}, MiB resident (less is better)"] = memory
    return rows


def _table(rows: dict[str, dict[str, float]]) -> str:
    lines = [["Workload", *SCHEDULERS, f"÷ {KUBE_SCHEDULER}", f"÷ {CEILING}"], ["---", *["---:"] * 5]]
    for title, figures in rows.items():
        values = [f"{figures[who]:,.0f}" if who in figures else "" for who in SCHEDULERS]
        ratios = [f"{figures[MUSTER] / figures[who]:.2f}" if who in figures else "" for who in SCHEDULERS[1:]]
        lines.append([title, *values, *ratios])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


if __name__ == "__main__":
    typer.run(compare)
