"""Watches, and all that they lean on in kopf, against the real API server."""

import asyncio
import contextlib
import gc
import json
import signal
from unittest.mock import Mock

import pytest
from kopf._core.reactor.inventory import ResourceMemory

from e2e.proxy import Proxy, lose_request, refuse
from muster.kube import client as kube_client
from muster.kube import kopf_adapter, signals, stream
from muster.kube.client import connect
from muster.kube.collection import Collection
from muster.kube.credentials import ConnectionOptions
from muster.kube.watch import Watch
from muster.sandbox.objects import manifest
from muster.sandbox.waiting import consistently, eventually

MAPS = Collection("v1", "configmaps", "default", {"labelSelector": "watched"})
ONLY_KOPF = pytest.mark.parametrize("reader", ["by kopf"], indirect=True)
LIST, STREAM = r"configmaps\?limit=(?!1$)", r"configmaps\?watch"


def configmap(name, metadata=None, **data):
    return manifest("v1", "ConfigMap", name, {"labels": {"watched": "yes"}, **(metadata or {})}, data=data)


class Record:
    def __init__(self):
        self.log, self.objects = [], {}

    def changed(self, body):
        self.log.append(("changed", body["metadata"]["name"], body.get("data", {}).get("n")))
        self.objects[body["metadata"]["name"]] = body

    def deleted(self, identity):
        self.log.append(("deleted", identity.name, None))
        assert self.objects.pop(identity.name)["metadata"]["uid"] == identity.uid


@pytest.fixture(autouse=True, params=["by kopf", "plainly"])
def reader(request, monkeypatch):
    monkeypatch.setattr(stream, "BY_KOPF", {"configmaps", "widgets"} if request.param == "by kopf" else set())


@pytest.fixture
async def proxy(cluster):
    async with Proxy(cluster) as proxy:
        yield proxy


@pytest.fixture
async def watching(cluster, proxy):
    """Starts a watch through the proxy. `record.states` is what the sink held at each change of `synced`."""
    tasks = []

    async def start(collection=MAPS, wait=True, **options):
        record = Record()
        record.states = []
        watch = Watch(
            api,
            collection,
            record,
            lambda: record.states.append((watch.synced, set(record.objects))),
            **options,
        )
        tasks.append(asyncio.create_task(watch.run()))
        if wait:
            await eventually(lambda: watch.synced)
        return watch, record

    async with connect(ConnectionOptions(cluster.kubeconfig, master=proxy.url)) as api:
        yield start
        for task in tasks:
            task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await task


async def test_one_paged_listing_comes_before_synced_and_nothing_else_is_asked(cluster, proxy, watching, monkeypatch):
    monkeypatch.setattr(kube_client, "PAGE_SIZE", 4)
    await cluster.create([configmap(f"m{index}") for index in range(10)])
    _, record = await watching()
    assert record.states == [(True, {f"m{index}" for index in range(10)})]
    assert len(proxy.seen(LIST)) == 3
    assert len(proxy.seen("^GET .*/configmaps")) == len(proxy.log)


async def test_events_of_different_objects_keep_the_servers_order(cluster, proxy, watching):
    _, record = await watching()
    proxy.stall(STREAM)
    expected = []
    for _ in range(3):
        await cluster.create(configmap("same", n="0"))
        for n in "1234":
            await cluster.patch("ConfigMap", "same", {"data": {"n": n}})
        await cluster.delete("ConfigMap", "same")
        expected += [*(("changed", "same", n) for n in "01234"), ("deleted", "same", None)]
    proxy.heal()
    await eventually(lambda: len(record.log) == len(expected))
    assert record.log == expected


async def test_a_relist_reports_what_changed_unseen_before_it_is_synced(cluster, proxy, watching):
    await cluster.create(configmap("stays"), configmap("goes"), configmap("returns"))
    watch, record = await watching()
    record.log.clear()
    proxy.stall(STREAM)
    await cluster.delete("ConfigMap", "goes")
    await cluster.delete("ConfigMap", "returns")
    await cluster.create(configmap("returns"), configmap("comes"))
    gone = json.dumps({"type": "ERROR", "object": {"kind": "Status", "code": 410}}).encode() + b"\n"
    proxy.end_watches(STREAM, cleanly=True, last_words=gone)
    await eventually(lambda: watch.listings == 2 and watch.synced)
    assert [synced for synced, _ in record.states] == [True, False, True]
    assert record.states[-1][1] == {"stays", "returns", "comes"}
    assert [entry[:2] for entry in record.log] == [
        ("changed", "comes"),
        ("deleted", "returns"),
        ("changed", "returns"),
        ("deleted", "goes"),
    ]


@pytest.mark.parametrize("cleanly", [True, False])
async def test_a_busy_stream_that_ends_resumes_and_is_synced_once_it_has_caught_up(
    cluster, proxy, watching, monkeypatch, cleanly
):
    monkeypatch.setattr(stream, "_IDLE_S", 60)
    watch, record = await watching()
    proxy.stall(STREAM)
    await cluster.create([configmap(f"m{index}") for index in range(20)])
    proxy.end_watches(STREAM, cleanly=cleanly, last_words=b'{"type": "ADDED", "obj')
    await eventually(lambda: len(record.states) == 3)
    assert len(record.states[-1][1]) == 20
    assert watch.listings == 1


async def test_a_stream_that_is_cut_while_idle_is_resumed_with_no_pause(cluster, proxy, watching, monkeypatch):
    monkeypatch.setattr(stream, "_IDLE_S", 0)
    watch, record = await watching()
    proxy.end_watches(STREAM, cleanly=False)
    await cluster.create(configmap("after"))
    await eventually(lambda: "after" in record.objects and len(proxy.seen(STREAM)) == 2)
    assert (watch.listings, len(record.states)) == (1, 1)


async def test_a_429_repeats_only_the_request_that_got_it(cluster, proxy, watching, monkeypatch):
    monkeypatch.setattr(kube_client, "PAGE_SIZE", 1)
    monkeypatch.setattr(kube_client, "_AFTER_429_S", 0.01)
    await cluster.create(configmap("first"), configmap("second"))
    proxy.on("continue=", refuse(429), times=2)
    proxy.on(STREAM, refuse(429), times=2)
    watch, _ = await watching()
    assert (watch.listings, len(proxy.seen("limit=1&(?!.*continue=)")), len(proxy.seen(STREAM))) == (1, 1, 3)


async def test_a_stream_that_ends_on_time_is_resumed_with_no_pause(cluster, proxy, watching, monkeypatch):
    monkeypatch.setattr(stream, "STREAM_S", 1)
    watch, record = await watching()
    await cluster.create(configmap("before"))
    await eventually(lambda: len(proxy.seen(STREAM)) >= 2)
    await cluster.create(configmap("after"))
    await eventually(lambda: "after" in record.objects)
    assert [name for _, name, _ in record.log] == ["before", "after"]
    assert (watch.listings, len(record.states)) == (1, 1)


@pytest.mark.parametrize(
    "fault", [refuse(403), refuse(500), refuse(401), lose_request], ids=["403", "500", "401", "reset"]
)
async def test_a_watch_that_cannot_be_opened_is_not_synced_and_is_tried_again(proxy, watching, fault):
    proxy.on(STREAM, fault)
    watch, record = await watching(wait=False)
    await eventually(lambda: watch.error)
    assert not record.states
    proxy.heal()
    await eventually(lambda: watch.synced and not watch.error)


@ONLY_KOPF
async def test_kopfs_exit_cancels_no_task_of_ours_and_leaves_none_of_its_own(cluster, watching, monkeypatch):
    watch, record = await watching()
    bystander = asyncio.create_task(asyncio.sleep(60))
    before = len(asyncio.all_tasks())

    async def crash(*_, **__):
        monkeypatch.undo()
        raise RuntimeError("a defect in kopf")

    monkeypatch.setattr(kopf_adapter._NoMemories, "recall", crash)
    await cluster.create(configmap("missed"))
    await eventually(lambda: watch.listings == 2 and watch.synced)
    assert "missed" in record.objects
    assert not bystander.done()
    await eventually(lambda: len(asyncio.all_tasks()) <= before)
    bystander.cancel()


@ONLY_KOPF
async def test_kopf_runs_as_a_user_that_has_no_name(watching, monkeypatch):
    monkeypatch.setattr("getpass.getuser", Mock(side_effect=KeyError("uid not found")))
    watch, _ = await watching()
    assert watch.listings == 1


@ONLY_KOPF
async def test_sigterm_stays_ours_after_kopf_has_started(watching):
    stop = signals.termination()
    watch, _ = await watching()
    signal.raise_signal(signal.SIGTERM)
    await eventually(stop.is_set)
    await consistently(lambda: watch.synced, seconds=0.2)


@ONLY_KOPF
async def test_kopf_neither_writes_to_objects_nor_remembers_them(cluster, proxy, watching):
    _, record = await watching()
    finalizers = ["kopf.zalando.org/KopfFinalizerMarker"]
    await cluster.create(configmap("theirs", {"finalizers": finalizers}), [configmap(f"m{n}") for n in range(30)])
    await eventually(lambda: len(record.objects) == 31)
    gc.collect()
    assert sum(type(each) is ResourceMemory for each in gc.get_objects()) < 30
    assert (await cluster.get("ConfigMap", "theirs"))["metadata"]["finalizers"] == finalizers
    assert not proxy.seen("^(?!GET)")
    await cluster.patch("ConfigMap", "theirs", {"metadata": {"finalizers": None}})


async def test_an_optional_kind_is_empty_until_its_crd_appears_and_again_when_it_goes(cluster, watching, monkeypatch):
    monkeypatch.setattr("muster.kube.watch._ABSENT_POLL_S", 0.1)
    watch, record = await watching(Collection("example.com/v1", "widgets"), optional=True)
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object"}},
    }
    spec = {"group": "example.com", "scope": "Cluster", "names": {"kind": "Widget", "plural": "widgets"}}
    name = "widgets.example.com"
    await cluster.create(
        manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec=spec | {"versions": [version]})
    )
    await eventually(
        lambda: cluster.request("POST", "/apis/example.com/v1/widgets", manifest("example.com/v1", "Widget", "w"))
    )
    await eventually(lambda: "w" in record.objects)
    await cluster.delete("CustomResourceDefinition", name)
    await eventually(lambda: not record.objects and watch.synced)


async def test_a_missing_crd_is_named(watching):
    watch, _ = await watching(Collection("example.com/v1", "gadgets"), wait=False)
    await eventually(lambda: watch.error)
    assert "/apis/example.com/v1/gadgets: is its CustomResourceDefinition installed?" in watch.error


async def test_an_object_nested_as_deeply_as_the_server_allows_is_read(cluster, watching):
    jobs = Collection("batch.volcano.sh/v1alpha1", "jobs", "default")
    _, streamed = await watching(jobs)
    nested = {}
    for _ in range(1400):
        nested = {"deeper": nested}
    spec = {"tasks": [{"replicas": 1, "template": {"spec": nested}}]}
    await cluster.create(manifest(jobs.api_version, "Job", "deep", spec=spec))
    _, listed = await watching(jobs)
    await eventually(lambda: "deep" in streamed.objects)
    assert listed.objects["deep"]["spec"]["tasks"][0]["template"]["spec"] == nested
