"""The deterministic simulation: a quick batch of seeds, and proof that it replays exactly and can fail."""

import os
import subprocess
import sys
from collections import Counter

import pytest

from muster.engine.binding import Binder
from muster.engine.release import Release
from muster.eviction.victims import Victims
from muster.sim.faults import InvariantError, Simulation
from muster.sim.faults.fault_profile import FaultProfile
from muster.state.entries import Entry, State
from muster.state.waitlist import Waitlist


def test_every_invariant_holds_through_faults():
    counts = Counter()
    for seed in range(80):
        try:
            counts += Simulation(seed).run()
        except InvariantError as broken:
            pytest.fail(f"{broken}\nReplay it: python -m muster.sim --seeds 1 --first {seed} --trace")
    assert all(counts[each] for each in ("Read", "failovers", "relists", "evictions that started their gang"))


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


def bind_without_a_reservation(patch):
    send = Binder._bind

    def send_and_forget(binder, commit, entries, dry_run):
        send(binder, commit, entries, dry_run)
        if not dry_run:
            binder._ledger.put_all(Entry(each.pod, State.FINISHED, "", each.gang) for each in entries)

    patch.setattr(Binder, "_bind", send_and_forget)


def never_release(patch):
    patch.setattr(Release, "_limit", lambda *_: None)


def evict_members_one_by_one(patch):
    patch.setattr(Victims, "_is_surplus", lambda *_: True)


def wake_nobody(patch):
    patch.setattr(Waitlist, "wake_on", lambda *_: None)


@pytest.mark.parametrize(
    ("inject_bug", "invariant"),
    [
        (bind_without_a_reservation, "no node is overfilled"),
        (never_release, "no half-bound gang is left"),
        (evict_members_one_by_one, "no gang is left broken by an eviction"),
        (wake_nobody, "never idle for no reason"),
    ],
)
def test_an_injected_bug_is_caught(inject_bug, invariant, monkeypatch):
    def broken_by(seed):
        try:
            Simulation(seed).run()
        except InvariantError as broken:
            return broken.args[0]

    inject_bug(monkeypatch)
    assert invariant in map(broken_by, range(300))
