"""The sandbox is the other tests' witness, so it must be able to say no."""

import asyncio
import hashlib
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from aiohttp import test_utils, web

from muster.model.errors import MusterError
from muster.sandbox import programs
from muster.sandbox.objects import STOP_CODE, deployment, gang, namespace, node, pod, queue
from muster.sandbox.waiting import UnmetError, consistently, eventually
from muster.sandbox.wipe import inventory, wipe


async def test_a_kubelet_rejects_what_does_not_fit_and_frees_what_ends(cluster):
    sidecar = {
        "name": "side",
        "image": "x",
        "restartPolicy": "Always",
        "resources": {"requests": {"cpu": "1m"}},
    }
    await cluster.create(node("n", cpu=4), pod("first", node="n", cpu=3))
    await cluster.create(pod("over", node="n", cpu=1, spec={"initContainers": [sidecar]}))
    await eventually(lambda: cluster.pods("over")[0]["status"]["reason"] == "OutOfcpu")
    assert cluster.kubelets.rejections.pop() == "over: OutOfcpu on n"

    await cluster.finish("first")
    await cluster.create(pod("whole", node="n", cpu=4, run_for=0.1))
    await eventually(lambda: cluster.kubelets.succeeded["whole"])


async def test_a_deleted_pod_holds_its_room_until_it_stops(cluster):
    await cluster.create(node("n", gpu=1), pod("slow", node="n", gpu=1, stop_after=600), pod("quick", node="n"))
    await cluster.delete("Pod", "slow")
    await cluster.delete("Pod", "quick")
    await cluster.create(pod("early", node="n", gpu=1))
    await eventually(lambda: cluster.ever_bound("early") and not cluster.pods("quick"))
    assert cluster.kubelets.rejections.pop() == "early: OutOfnvidia.com/gpu on n"


@pytest.mark.parametrize(("marks", "phase", "code"), [({}, "Failed", 143), ({STOP_CODE: "0"}, "Succeeded", 0)])
async def test_a_deleted_pod_gets_a_last_phase_before_it_goes(cluster, marks, phase, code):
    seen = []
    cluster.kubelets.watchers.append(lambda body, gone: gone or seen.append(body["status"]))
    await cluster.create(node("n"), pod("p", node="n", annotations=marks))
    await eventually(lambda: cluster.running("p"))
    await cluster.delete("Pod", "p")
    await eventually(lambda: not cluster.pods("p"))
    [container] = seen[-1]["containerStatuses"]
    assert (seen[-1]["phase"], container["state"]["terminated"]["exitCode"]) == (phase, code)
    assert cluster.kubelets.succeeded["p"] == 0


async def test_a_wipe_leaves_nothing_behind(cluster):
    before = set(await inventory(cluster))
    stubborn = queue("q")
    stubborn["metadata"]["finalizers"] = ["example.com/keep"]
    await cluster.create(namespace("team"), node("n"), stubborn, gang("g", 2, namespace="team", node="n"))
    await wipe(cluster, before)
    assert set(await inventory(cluster)) == before


async def test_real_controllers_and_kube_scheduler_carry_on_after_a_restart(cluster, plane):
    await cluster.create(node("n"), deployment("web", 2, scheduler="default-scheduler", cpu=1))
    await plane.restart_api()
    await cluster.start_controllers("deployment", "replicaset")
    await cluster.start_kube_scheduler()
    await eventually(lambda: cluster.running("web") == 2)


async def test_waiting_in_vain_fails_and_says_for_what():
    with pytest.raises(UnmetError, match="1 == 2"):
        await eventually(lambda: 1 == 2, within=0)
    with pytest.raises(UnmetError):
        await consistently(iter([True, False]).__next__, seconds=30)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
async def test_no_process_or_file_outlives_its_parent(number):
    script = (
        "from muster.sandbox.processes import Workspace; w = Workspace();"
        "print(w.spawn('sleep', 'sleep', '600').pid, w.folder, flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdin=-1, stdout=-1, text=True) as parent:
        pid, folder = parent.stdout.readline().split()
        child = psutil.Process(int(pid))
        parent.send_signal(number)
    await eventually(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)
    assert not Path(folder).exists()


async def test_another_platform_is_pointed_to_kind(monkeypatch):
    monkeypatch.delenv(programs.ASSETS, raising=False)
    monkeypatch.setattr(programs, "PLATFORM", "elsewhere")
    with pytest.raises(MusterError, match="kind create cluster"):
        await programs.program("etcd")


async def test_a_folder_of_programs_serves_any_platform_and_is_not_mixed_with_another_version(monkeypatch, tmp_path):
    (tmp_path / "etcd").touch(0o755)
    monkeypatch.setenv(programs.ASSETS, str(tmp_path))
    monkeypatch.setattr(programs, "PLATFORM", "elsewhere")
    assert await programs.program("etcd") == tmp_path / "etcd"
    with pytest.raises(MusterError, match="has no program kube-scheduler"):
        await programs.program("kube-scheduler")


@pytest.fixture
async def channel(tmp_path, monkeypatch):
    """A channel on loopback with one package, and the means to pin it."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "tool").write_text("hello")
    archive = Path(shutil.make_archive(tmp_path / "tool-1-0", "bztar", tmp_path, "bin"))
    app = web.Application()
    app.router.add_static(f"/channel/{programs.PLATFORM}", tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def pin(**changes):
        package = programs.Package(archive.name, hashlib.sha256(archive.read_bytes()).hexdigest())
        monkeypatch.setitem(programs.PACKAGES, "tool", package._replace(**changes))

    async with test_utils.TestServer(app) as server:
        monkeypatch.setattr(programs, "CHANNEL", str(server.make_url("/channel")))
        yield pin


async def test_installs_at_the_same_time_agree_on_one_copy(channel, tmp_path):
    channel()
    [path] = set(await asyncio.gather(*(programs.program("tool") for _ in range(4))))
    assert path.read_text() == "hello"
    assert len(list((tmp_path / "cache" / "muster").iterdir())) == 1


@pytest.mark.parametrize(("fault", "words"), [({"sha256": "0" * 64}, "sha256"), ({"archive": "x.conda"}, "404")])
async def test_a_failed_install_says_why_and_keeps_nothing(channel, tmp_path, fault, words):
    channel(**fault)
    with pytest.raises(MusterError, match=words):
        await programs.program("tool")
    assert list((tmp_path / "cache" / "muster").iterdir()) == []
