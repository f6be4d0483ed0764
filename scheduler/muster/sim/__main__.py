"""`python -m muster.sim`: runs the deterministic simulation over a range of seeds."""

import time
from collections import Counter
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import track

from muster.sim.faults import InvariantError, Simulation, Size


def main(
    seeds: Annotated[int, typer.Option(min=1, help="How many seeds to run.")] = 10_000,
    first: Annotated[int, typer.Option(min=0, help="The first seed.")] = 0,
    size: Annotated[
        Size, typer.Option(help="Small has a few jobs, medium has dozens, and large has hundreds.")
    ] = Size.SMALL,
    trace: Annotated[bool, typer.Option("--trace", help="Print everything that happens.")] = False,
) -> None:
    """Run the engine through simulated faults, and check its invariants. A seed replays a run exactly."""
    counts: Counter[str] = Counter()
    failed, began, console = 0, time.process_time(), Console(stderr=True)
    shown = console.is_terminal and not trace
    for done, seed in enumerate(track(range(first, first + seeds), "Seeds", console=console, disable=not shown), 1):
        try:
            counts += Simulation(seed, size, print if trace else None).run()
        except Exception as error:
            if trace and not isinstance(error, InvariantError):
                raise
            failed += 1
            print(
                f"Seed {seed} failed: {error if isinstance(error, InvariantError) else repr(error)}",
                flush=True,
            )
        if not shown and done % 500 == 0:
            console.print(f"{done} of {seeds} seeds")
    print(f"{seeds - failed} of {seeds} seeds passed, in {time.process_time() - began:.0f} s of CPU.")
    print(", ".join(f"{name}: {count}" for name, count in sorted(counts.items())))
    if failed:
        print(f"Replay one with: python -m muster.sim --size {size} --seeds 1 --first SEED --trace")
        raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
