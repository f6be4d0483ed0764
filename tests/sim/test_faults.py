"""The deterministic simulation: a quick batch of seeds, and proof that it replays exactly and can fail."""

import os
import subprocess
import sys
from collections import Counter

import pytest

from muster.sim.faults import InvariantError, Simulation, Size
from muster.sim.faults.fault_profile import FaultProfile
from tests.sim.planted_bugs import PLANTED_BUGS


def run_seeds(count, size):
    counts = Counter()
    for seed in range(count):
        try:
            counts += Simulation(seed, size).run()
        except InvariantError as broken:
            pytest.fail(f"{broken}\nReplay it: python -m muster.sim --size {size} --seeds 1 --first {seed} --trace")
    return counts


def test_every_invariant_holds_through_faults():
    counts = run_seeds(80, Size.SMALL)
    assert all(counts[each] for each in ("Read", "failovers", "relists", "evictions that started their gang"))


@pytest.mark.parametrize(("size", "seeds"), [(Size.MEDIUM, 6), (Size.LARGE, 1)])
def test_every_invariant_holds_on_a_full_cluster(size, seeds):
    counts = run_seeds(seeds, size)
    assert all(counts[each] for each in ("Bind", "lulls", "turns compared by priority"))


@pytest.mark.parametrize("seed", range(20))
def test_repeated_and_reordered_events_overfill_no_node_and_split_no_gang(seed):
    faults = FaultProfile(disorder=0.5, lag=0.3, pauses=0.5, churn=6)
    assert Simulation(seed, faults=faults).run()["steps"]


def test_a_seed_replays_exactly_in_any_process():
    def trace(hash_seed):
        command = [sys.executable, "-m", "muster.sim", "--seeds", "10", "--trace"]
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        lines = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout
        return [line for line in lines.splitlines() if "s of CPU" not in line]

    first = trace("1")
    assert len(first) > 1000
    assert first == trace("2")


@pytest.mark.parametrize("bug", PLANTED_BUGS, ids=lambda bug: bug.plant.__name__)
def test_a_planted_bug_is_caught(bug, monkeypatch):
    def broken_by(seed):
        try:
            Simulation(seed, bug.size, faults=FaultProfile(**bug.faults), configuration=bug.configuration).run()
        except InvariantError as broken:
            return broken.args[0]

    bug.plant(monkeypatch)
    assert bug.invariant in map(broken_by, range(300 if bug.size is Size.SMALL else 40))
