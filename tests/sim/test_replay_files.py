"""The files that `muster simulate` reads and writes, and the command itself."""

import json
import re
import sys
from pathlib import Path

import pytest
import yaml

from muster.cli.main import main
from muster.explain.snapshot import Snapshot
from muster.model.errors import InputError
from muster.model.resources import GPU
from muster.sandbox.objects import gang, nodes, priority_class
from muster.sim.replay import openb, workload_file
from tests.world import World, configuration

EXAMPLES = Path(__file__).parents[2] / "examples" / "simulate"
NODES = "sn,cpu_milli,memory_mib,gpu,model\nn0,64000,262144,2,P100\n"
PODS = """\
name,cpu_milli,memory_mib,num_gpu,gpu_milli,creation_time,deletion_time
whole,12000,16384,2,1000,0,1250000
part,6000,12288,1,460,100,1250050
"""
WORKLOAD = """\
nodes: [{name: n, resources: {cpu: 4}}]
queues: [{name: research}]
jobs: [{name: j, queue: research, requests: {cpu: 1}, runs: 1h}]
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    def write(name, text, encoding="utf-8"):
        Path(name).write_bytes(text.encode(encoding))
        return Path(name)

    monkeypatch.chdir(tmp_path)
    return write


@pytest.fixture
def simulate(monkeypatch, capsys):
    def simulate(*words, status=0):
        monkeypatch.setattr(sys, "argv", ["muster", "simulate", *map(str, words)])
        with pytest.raises(SystemExit) as end:
            main()
        out, err = capsys.readouterr()
        assert end.value.code == status, err
        return err if status else out

    return simulate


def test_part_of_a_gpu_is_rounded_up(write, simulate):
    files = "--nodes", write("nodes.csv", NODES), "--pods", write("pods.csv", PODS)
    assert [job.pods[0].shape.requests[GPU] for job in openb.read_pods(Path("pods.csv"))] == [2, 1]
    (run,) = json.loads(simulate(*files, "-o", "json"))["runs"]
    assert (run["finished"], run["waits"]["worst"]) == (2, 1_249_900)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (PODS.replace("\n", "\r\n"), "utf-8-sig"),
        (PODS + "Total,18000,28672,3,1460,100,2500050\n", "utf-8"),
        (PODS.replace(",", "\t"), "utf-16"),
        ("sep=;\nPods of März;;\n\n" + PODS.replace(",", ";") + ";;;;;;\n", "cp1252"),
        (PODS.replace("12000", '"12,000"').replace("1250000", "1.25E+06").replace("6000", "6000.0"), "utf-8"),
        (PODS.replace(",", ";").replace("1250000", "1.250.000").replace("12000", "12\xa0000,00"), "utf-8"),
        (PODS.replace("cpu_milli", "CPU Milli").replace(",", " , "), "utf-8"),
    ],
)
def test_a_csv_as_a_spreadsheet_saves_it_reads_like_a_clean_one(write, text, encoding):
    assert openb.read_pods(write("saved.csv", text, encoding)) == openb.read_pods(write("clean.csv", PODS))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("6000", "lots", "line 3: cpu_milli: 'lots' is not a whole number"),
        ("6000", "-1", "line 3: cpu_milli: '-1' is not a whole number"),
        ("6000", "1e99", "line 3: cpu_milli: '1e99' is not a whole number"),
        ("6000", "6.000", "line 3: cpu_milli: '6.000' can be read in two ways"),
        ("6000", "6,000", "line 3: it has 8 cells, and the header has 7"),
        (",100,1250050", "", "line 3: it has 5 cells, and the header has 7"),
        ("6000", "", "line 3: cpu_milli is empty"),
        ("1250050", "5", "line 3: deletion_time is before creation_time"),
        ("part", "whole", "line 3: name: 'whole' is there twice"),
        ("whole", '"whole', "line 2: unexpected end of data"),
        ("num_gpu", "gpus", "it has no header with the column num_gpu"),
    ],
)
def test_a_bad_row_is_named_by_its_line(write, old, new, message):
    with pytest.raises(InputError, match=re.escape(f"pods.csv: {message}")):
        openb.read_pods(write("pods.csv", PODS.replace(old, new)))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("runs", "run", "jobs[0]: Object contains unknown field `run`. Did you mean runs?"),
        ("1h", "60", "jobs: j: runs: '60' is not a duration"),
        ("1h", "2h..1h", "jobs: j: runs: 2h..1h must have the shorter time first"),
        ("runs: 1h", "estimate: 2x", "jobs: j: estimate: 2x is a multiple of runs"),
        ("runs: 1h", "minimum: 2", "jobs: j: minimum: 2 is more than its 1 pods"),
        ("runs: 1h", "count: 1000000000", "jobs: it is past the limit of 500,000 pods"),
        ("runs: 1h", "runs: 1h, runs: 2h", "it is not valid YAML: line 3: runs is there twice"),
        ("runs: 1h", "estimate: 99999999999h", "jobs: j: estimate: 99999999999h is past the limit of 2562047h"),
        ("runs: 1h", "runs: 9000h, estimate: 9999x", "jobs: j: estimate: 9999x of runs is 10,266 years, and the limit"),
        ("runs: 1h", "count: 400, every: 8766h", "jobs: j: every: the last job may arrive after 399 years"),
        ("runs: 1h", "priority: 99999999999", "jobs[0].priority: Expected `int` <= 2147483647"),
        ("cpu: 1", "cpu: one", "jobs: j: requests.cpu: 'one' is not a quantity"),
        ("queue: research", "queue: reserch", "jobs: j: there is no queue reserch. Did you mean research?"),
        (
            "{name: research}",
            "{name: research}, {name: research}",
            "queues: the name research is used 2 times",
        ),
        ("{name: research}", "{name: research, capability: {cpu: x}}", "queues: research: capability.cpu"),
    ],
)
def test_an_error_in_a_workload_is_named(write, old, new, message):
    with pytest.raises(InputError, match=re.escape(f"w.yaml: {message}")):
        workload_file.read(write("w.yaml", WORKLOAD.replace(old, new)))


def test_jobs_that_run_for_centuries_are_replayed_until_the_year_3000(write, simulate):
    def one_at_a_time(count):
        return write("w.yaml", WORKLOAD.replace("{cpu: 1}, runs: 1h", f"{{cpu: 4}}, runs: 2500000h, count: {count}"))

    assert json.loads(simulate(one_at_a_time(2), "-o", "json"))["runs"][0]["finished"] == 2
    assert "the replay would go past the year 3000" in simulate(one_at_a_time(4), status=2)


def test_the_example_shows_what_eviction_costs(simulate):
    out = simulate(EXAMPLES / "workload.yaml", "-c", "default", "-c", EXAMPLES / "evicting.yaml", "-o", "json")
    default, evicting = json.loads(out)["runs"]
    assert default["finished"] == evicting["finished"] == default["jobs"]
    assert default["evictions"]["pods"] == 0 < evicting["evictions"]["pods"]
    assert default["evictions"]["lostGpuHours"] == 0 < evicting["evictions"]["lostGpuHours"]


def test_a_snapshot_is_replayed_with_its_own_configuration_and_with_a_configmaps(write, simulate):
    world = World(nodes(1, cpu=4), priority_class("high", 10), gang("low", 1, cpu=4))
    world.add(gang("urgent", 1, cpu=4, priority="high"))
    configmap = {"kind": "ConfigMap", "data": {"volcano-scheduler.conf": configuration("preempt")}}
    write("preempt.yaml", yaml.safe_dump(configmap))
    Snapshot.of(world.objects.values(), world.now).save(Path("cluster.json"))
    runs = json.loads(simulate("--snapshot", "cluster.json", "-c", "preempt.yaml", "-o", "json"))["runs"]
    assert [(run["configuration"], run["evictions"]["pods"]) for run in runs] == [
        ("current", 0),
        ("preempt", 1),
    ]


def test_names_stay_text_in_the_table_and_in_the_page(write, simulate):
    write("w.yaml", WORKLOAD.replace("research", '"<img src=x>[bold]\\e[31m"'))
    assert "<img src=x>[bold]\\x1b[31m" in simulate("w.yaml", "--report", "page.html")
    page = Path("page.html").read_text()
    assert "&lt;img src=x&gt;" in page
    assert "<polyline" in page
    assert not re.search("<img|<script|<link|https?:", page)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "give one of"),
        ("--pods w.yaml", "give one of"),
        ("missing.yaml", "missing.yaml: cannot read it: No such file"),
        ("/dev/zero", "/dev/zero: it is past the limit of 262,144 bytes"),
        ("w.yaml -c /dev/zero", "/dev/zero: it is past the limit of 262,144 bytes"),
        ("--snapshot /dev/zero", "/dev/zero: is not a snapshot"),
        ("--snapshot w.yaml", "is not a snapshot"),
        ("w.yaml -c w.yaml", "w.yaml: the configuration: there is no key"),
        ("w.yaml --report w.yaml", "is one of the inputs"),
        ("w.yaml --report nowhere/page.html", "a folder that exists"),
    ],
)
def test_a_bad_command_gets_one_line(write, simulate, words, message):
    write("w.yaml", WORKLOAD)
    (line,) = simulate(*words.split(), status=2).splitlines()
    assert message in line
