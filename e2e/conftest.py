"""Fixtures for tests against a real API server.

    async def test_a_gang_starts_whole(cluster, muster):
        await cluster.create(nodes(2, cpu=4), gang("train", 4, cpu=2))
        await eventually(lambda: cluster.bound("train") == 4)

A test fails if a kubelet rejects a pod for want of room, and shows its daemons' logs when it fails.
"""

import asyncio
import contextlib
import re
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest

from muster.sandbox.access import Access
from muster.sandbox.cluster import MUSTER, Cluster
from muster.sandbox.control_plane import ControlPlane
from muster.sandbox.processes import Workspace
from muster.sandbox.programs import UnsupportedPlatformError, program
from muster.sandbox.waiting import eventually
from muster.sandbox.wipe import inventory, wipe


def pytest_addoption(parser):
    parser.addoption("--throwaway-cluster", type=Path, metavar="KUBECONFIG", help="test on it, and wipe it")


@pytest.fixture(scope="session")
def shared(request):
    """This worker's API server, and the uids of the objects that outlast a test."""

    async def prepare(workspace):
        if kubeconfig := request.config.getoption("--throwaway-cluster", None):
            access = Access.read(kubeconfig)
        else:
            plane = ControlPlane(workspace)
            await plane.start()
            access = plane.access
        async with Cluster(access, workspace) as cluster:
            await cluster.install()
            return access, set(await inventory(cluster))

    with Workspace() as workspace:
        yield asyncio.run(prepare(workspace))


@pytest.fixture
async def _private():
    async with Cluster.fresh() as pair:
        yield pair


@pytest.fixture
def plane(_private):
    """Asking for this gives `cluster` a control plane of its own (about 6 s), to restart or to damage."""
    return _private[1]


@pytest.fixture
async def _borrowed(shared):
    access, keep = shared
    with Workspace() as workspace:
        async with Cluster(access, workspace) as cluster:
            await wipe(cluster, keep)
            cluster.start_kubelets()
            yield cluster


@pytest.fixture
def cluster(request):
    """An empty cluster with muster's CRDs and roles, and stand-in kubelets. No scheduler runs yet."""
    private = "plane" in request.fixturenames
    cluster = request.getfixturevalue("_private")[0] if private else request.getfixturevalue("_borrowed")
    yield cluster
    for process in cluster.workspace.processes:
        if process.log.name.startswith("muster"):
            print(f"--- {process.log.name}", *process.output().splitlines()[-60:], sep="\n")
    assert not cluster.kubelets.rejections


@pytest.fixture
async def muster(cluster):
    """The daemon, ready, under its ServiceAccount. For flags or a later start: `cluster.start_muster`."""
    return await cluster.start_muster()


@pytest.fixture
async def sandbox():
    """The command `muster sandbox`, ready, as a newcomer starts it: its `process`, `kubeconfig` and `cluster`."""
    await program("etcd")  # Skips here, on kind, where there is no build.
    with Workspace() as workspace:
        process = workspace.spawn("sandbox", *MUSTER, "sandbox")
        await eventually(lambda: "Ctrl-C" in process.output() or process.status is not None, within=180)
        assert process.status is None, process.output()
        kubeconfig = Path(re.search("KUBECONFIG=(.*)", process.output())[1])
        async with Cluster(Access.read(kubeconfig), workspace) as cluster:
            yield SimpleNamespace(process=process, kubeconfig=kubeconfig, cluster=cluster)
        if process.status is None:
            process.send(signal.SIGTERM)  # SIGINT is ignored if the tests were started in the background.
            await eventually(lambda: process.status is not None)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    with _skipping_without_programs(item):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    with _skipping_without_programs(item):
        return (yield)


@contextlib.contextmanager
def _skipping_without_programs(item):
    """On kind, a test that needs a server of its own is skipped where there is no build of it."""
    try:
        yield
    except UnsupportedPlatformError as error:
        if not item.config.getoption("--throwaway-cluster", None):
            raise
        pytest.skip(str(error))
