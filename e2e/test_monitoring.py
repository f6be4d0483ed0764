"""The alert rules and the dashboard: Prometheus accepts them, and the daemon exports what they read."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from muster.sandbox.objects import gang, nodes

MONITORING = Path(__file__).parents[1] / "monitoring"
(GROUP,) = yaml.safe_load((MONITORING / "alerts.yaml").read_text())["groups"]
PANELS = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel["targets"]]


def promtool(*words):
    if not shutil.which("promtool"):
        pytest.skip("promtool, which comes with Prometheus, is not on PATH")
    done = subprocess.run(["promtool", *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_fires_on_its_trouble_and_none_on_a_healthy_cluster():
    promtool("check", "rules", MONITORING / "alerts.yaml")
    promtool("test", "rules", MONITORING / "alerts.test.yaml")


def test_the_dashboards_queries_are_valid(tmp_path):
    rules = [{"record": f"q{n}", "expr": re.sub(r"\$__\w+", "5m", each)} for n, each in enumerate(QUERIES)]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"groups": [{"name": "panels", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "rules.yaml")


async def test_the_daemon_exports_every_metric_and_label_that_they_name(cluster, muster):
    await cluster.create(nodes(1, gpu=2), gang("runs", 1, gpu=1), gang("waits", 3, gpu=1))
    await cluster.until_said("waits", "nvidia.com/gpu")
    samples, (_, text) = await muster.samples(), await muster.get("/metrics")
    # A family that has no series yet, as of errors, is known by its TYPE line.
    metrics = {each.name for each in samples} | set(re.findall(r"^# TYPE (\S+)", text, re.MULTILINE))
    labels = {label for each in samples for label in each.labels} | {"job", "instance"}
    queries = " ".join([*QUERIES, *(rule["expr"] for rule in GROUP["rules"])])
    named = set(re.findall(r"\b(?:muster|volcano|process)_\w+", queries))
    grouped = " ".join(re.findall(r"\b(?:by|on) \((.*?)\)", queries)).replace(",", " ").split()
    assert named and named <= metrics
    assert {*grouped, *re.findall(r'(\w+)(?:=|!=|=~)"', queries)} <= labels


async def test_shares_tries_and_the_time_of_plugins_have_volcanos_names(cluster, muster):
    await cluster.create(nodes(1, cpu=64, gpu=4), gang("runs", 1, gpu=1), gang("waits", 5, gpu=1))
    await cluster.until_said("waits", "nvidia.com/gpu")
    assert await muster.metric("volcano_job_share", job_ns="default", job_id="runs") == 0.25
    assert await muster.metric("volcano_job_retry_counts", job_id="waits") >= 1
    assert await muster.metric("volcano_job_retry_counts", job_id="runs") == 0
    assert await muster.metric("volcano_plugin_scheduling_latency_milliseconds_count", OnSession="OnSessionOpen") >= 1
