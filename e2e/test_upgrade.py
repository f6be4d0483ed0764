"""An upgrade from the first release, and the way back, while a hold, a reservation and a restart are under way."""

import io
import subprocess
import tarfile
import tomllib
from pathlib import Path

import pytest

from e2e.test_workflows import HERE, job_spec
from muster.sandbox.objects import gang, manifest, node, pod, priority_class, queue
from muster.sandbox.waiting import consistently, eventually
from tests.world import configuration

RELEASE = "6bff705"
STOP_AFTER = "sandbox.muster/stop-after"


@pytest.fixture
def released(tmp_path):
    """The `PYTHONPATH` under which `muster` is the release, with that release's own entry points."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=Path(__file__).parents[1], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this copy of the project has no commit {RELEASE}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path, filter="data")
    plugins = tomllib.loads((tmp_path / "pyproject.toml").read_text())["project"]["entry-points"]["muster.plugins"]
    (installed := tmp_path / "scheduler/muster_scheduler-0.1.0.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: muster-scheduler\nVersion: 0.1.0\n")
    (installed / "entry_points.txt").write_text("\n".join(["[muster.plugins]", *map(" = ".join, plugins.items())]))
    return f"{tmp_path / 'scheduler'}:{tmp_path / 'plugins'}"


def on(name):
    return {"nodeSelector": {"kubernetes.io/hostname": name}}


async def test_nothing_is_lost_or_evicted_in_either_direction(cluster, released, monkeypatch):
    async def start(path):
        with monkeypatch.context() as patch:
            patch.setenv("PYTHONPATH", path)
            replica = await cluster.start_muster()
        await eventually(lambda: "leading" in replica.process.output())
        assert ("muster_time_limits_total" in (await replica.get("/metrics"))[1]) == (path != released)
        return replica

    async def hold_of(group):
        return (await cluster.get("PodGroup", group))["metadata"].get("annotations", {}).get("muster/hold", "")

    async def is_holding():
        return "eviction" in await hold_of("urgent") and "reservation" in await hold_of("large")

    await cluster.configure(configuration("preempt"))
    replica = await start(released)
    spec = job_spec("train") | {"policies": [{"event": "PodEvicted", "action": "RestartJob"}]}
    spec["tasks"][0]["template"]["spec"] |= on("job")
    spec["tasks"][0]["template"]["metadata"]["annotations"] = {STOP_AFTER: "600"}
    await cluster.create([node(name) for name in ("held", "reserved", "job", "load")], priority_class("high", 9))
    await cluster.create(queue("other"), manifest("batch.volcano.sh/v1alpha1", "Job", "train", HERE, spec=spec))
    await cluster.create(pod("victim", cpu=2, stop_after=600, spec=on("held") | {"terminationGracePeriodSeconds": 240}))
    await cluster.create(pod("bystander", cpu=2, spec=on("reserved")))
    await eventually(lambda: all(map(cluster.running, ("train", "victim", "bystander"))))
    large = gang("large", 1, queue="other", cpu=4, spec=on("reserved"))
    large[0]["metadata"]["annotations"] = {"volcano.sh/sla-waiting-time": "1ms"}
    await cluster.create(large, gang("urgent", 1, cpu=4, priority="high", spec=on("held")))
    await eventually(is_holding)
    await cluster.delete("Pod", "train-main-0", grace=240)
    await cluster.create(
        gang("later", 1, queue="other", cpu=2, spec=on("reserved")), pod("low", cpu=2, spec=on("held"))
    )

    for number, path in enumerate(("", released, "")):
        await cluster.create(gang(f"load-{number}", 20, cpu="10m", spec=on("load")))
        await replica.stop()
        replica = await start(path)
        await eventually(lambda number=number: cluster.running(f"load-{number}") == 20)
        await consistently(lambda: cluster.running("bystander") and not cluster.bound("later") + cluster.bound("low"))
        assert await is_holding(), (number, await hold_of("urgent"), await hold_of("large"), cluster.waiting("urgent"))

    for name in "victim", "train-main-0":
        await cluster.delete("Pod", name, grace=0)
    await cluster.finish("bystander")
    await eventually(lambda: all(map(cluster.running, ("urgent", "large", "train"))))
    assert (await cluster.get("vcjob", "train"))["status"]["retryCount"] == 1
    assert [cluster.ever_bound(f"load-{number}") for number in range(3)] == [20] * 3
