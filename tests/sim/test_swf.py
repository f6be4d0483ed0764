"""Logs in the Standard Workload Format."""

import gzip

import pytest

from muster.model.errors import InputError
from muster.profile import parse
from muster.sim.replay import swf
from muster.sim.replay.results import measure
from muster.sim.replay.simulated_cluster import SimulatedCluster


def line(submitted=0, runs=100, processors=4, asked=200, user=7):
    return f"1 {submitted} -1 {runs} {processors} -1 -1 -1 {asked} -1 1 {user} 1 -1 -1 -1 -1 -1\n"


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "log").write_bytes(data)
        return swf.read(tmp_path / "log")

    return read


@pytest.mark.parametrize(
    "save", [str.encode, lambda text: gzip.compress(text.replace("\n", "\r\n").encode("utf-8-sig"))]
)
def test_users_are_namespaces_and_the_time_asked_for_is_the_stated_length(read, save):
    workload, warnings = read(save("; MaxProcs: 6\n" + line(50) + line(60, asked=-1, user=-1) + line(runs=-1)))
    jobs = [(job.arrives, job.runs, job.pods[0].namespace, job.pods[0].run_limit) for job in workload.jobs]
    assert jobs == [(0, 100, "user-7", 200), (10, 100, "default", None)]
    assert workload.objects[0].allocatable["cpu"] == 6000
    assert len(warnings) == 1
    assert workload.without_estimates().jobs[0].pods[0].run_limit is None


def test_slowdown_counts_a_short_run_as_ten_seconds(read):
    workload, _ = read((line(runs=99) + line(runs=1)).encode())
    cluster = SimulatedCluster(workload, parse(""))
    assert list(cluster.run())[-1] == 1
    assert measure("default", cluster).waits.slowdown == (1 + 10) / 2


@pytest.mark.parametrize(
    ("data", "error"),
    [
        (b"; only a comment\n", "it has no job"),
        (b"\n1 2 3\n", "line 2: a job has 18 fields"),
        (line(runs="nan").encode(), "line 1: field 4"),
        (gzip.compress(line().encode(), mtime=0)[:-9], "cannot be unpacked"),
    ],
)
def test_a_bad_log_is_refused_with_its_line(read, data, error):
    with pytest.raises(InputError, match=error):
        read(data)
