"""How far expected starts are from the real ones, on a log in the Standard Workload Format."""

import argparse
from pathlib import Path
from statistics import fmean, median
from unittest import mock

from muster.profile import parse
from muster.sim.replay import swf
from muster.sim.replay.projection import expected_starts
from muster.sim.replay.results import measure
from muster.sim.replay.simulated_cluster import SimulatedCluster
from muster.state.length_predictor import LengthPredictor


def compare(log: Path, every: int) -> None:
    """Asks about one in `every` of the jobs that cannot start at once, at the moment of its arrival."""
    cluster = SimulatedCluster(swf.read(log)[0], parse(""))
    engine, arrivals = cluster.engine, sorted(cluster.job_runs, key=lambda run: -run.job.arrives)
    said, waiting = [], 0
    for _ in cluster.run():
        while arrivals and cluster.start + arrivals[-1].job.arrives <= cluster.now:
            if (run := arrivals.pop()).started or (waiting := waiting + 1) % every:
                continue
            key = engine.ledger.entries[next(iter(run.pods))].gang
            predicted = expected_starts(engine, cluster.now, {key})[key].time
            with mock.patch.object(engine.usage, "lengths", LengthPredictor()):
                said.append((run, predicted, expected_starts(engine, cluster.now, {key})[key].time))
    waits = measure("", cluster).waits
    print(f"{len(said)} of {waiting} jobs that waited. Slowdown {waits.slowdown:.1f}, worst {waits.worst / 3600:.1f} h")
    for column, name in enumerate(("Predicted lengths", "Stated lengths alone"), 1):
        errors = [abs(each[column] - cluster.start - each[0].job.arrives - each[0].first_wait) / 3600 for each in said]
        print(f"{name}: median error {median(errors):.2f} h, mean {fmean(errors):.2f} h")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    parser.add_argument("--every", type=int, default=40)
    compare(**vars(parser.parse_args()))
