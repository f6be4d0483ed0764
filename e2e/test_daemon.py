"""`muster run`: its flags, its configuration, its health, and its manners beside Volcano."""

import asyncio
import json
import re
import signal

import pytest
import yaml

from e2e.proxy import Proxy
from muster import shipped
from muster.sandbox.cluster import CONFIGMAP, MUSTER, SYSTEM
from muster.sandbox.objects import deployment, gang, manifest, node, nodes, pod, pod_group
from muster.sandbox.waiting import consistently, eventually

GENEROUS = """
actions: "enqueue, allocate"
tiers:
- plugins: [{name: gang}, {name: overcommit, arguments: {overcommit-factor: 3}}, {name: predicates}]
"""


def logged(replica):
    return [json.loads(line) for line in replica.process.output().splitlines()]


async def admits_beyond_the_default(cluster, prefix):
    """Two groups without pods that only GENEROUS admits together, on one node of 4 cpu."""
    for name in f"{prefix}-a", f"{prefix}-b":
        await cluster.create(pod_group(name, minResources={"cpu": "4"}))
        await cluster.until_phase(name, "Inqueue")
    for name in f"{prefix}-a", f"{prefix}-b":
        await cluster.delete("PodGroup", name)


async def test_a_first_start_lists_once_binds_reports_and_then_writes_only_leases(cluster):
    await cluster.create(nodes(2, cpu=4), gang("train", 4, cpu=2), gang("late", 1, cpu=9))
    async with Proxy(cluster) as proxy:
        muster = await cluster.start_muster("--master", proxy.url)
        await eventually(lambda: cluster.running("train") == 4)
        await cluster.until_phase("train", "Running")
        await cluster.until_said("late", "Insufficient cpu")
        assert await eventually(lambda: cluster.events("train-0"))
        assert {each["metadata"]["name"] for each in await cluster.items("Queue")} == {"default", "root"}
        assert cluster.pods("train")[0]["metadata"]["annotations"]["muster/bound-by"] == "muster"
        assert len(proxy.seen(r"^GET /api/v1/pods\?limit=1000")) == 1

        await eventually(lambda: proxy.log[-1].time - proxy.seen("^(?!GET|PUT .*/leases/)")[-1].time > 2)
        assert await muster.stop() == 0
    assert [each for each in logged(muster) if each["level"] != "info"] == []
    assert not (await cluster.get("Lease", "volcano", SYSTEM))["spec"].get("holderIdentity")


async def test_metrics_follow_their_objects_and_go_with_them(cluster, muster):
    await cluster.create(nodes(1, cpu=4), manifest("scheduling.volcano.sh/v1beta1", "Queue", "research", spec={}))
    await cluster.create(gang("train", 2, cpu=1, queue="research"), gang("huge", 2, cpu=9, queue="research"))

    async def counted():
        assert await muster.metric("volcano_queue_allocated_milli_cpu", queue_name="research") == 2000
        assert await muster.metric("volcano_unschedule_job_count") == 1
        return await muster.metric("muster_leading", role="scheduler") == await muster.metric("muster_synced") == 1

    await eventually(counted)
    for name in "train", "huge":
        for member in cluster.pods(name):
            await cluster.delete("Pod", member["metadata"]["name"], grace=0)
        await cluster.delete("PodGroup", name)
    await cluster.delete("Queue", "research")

    async def forgotten():
        return not re.search("research|train|huge", (await muster.get("/metrics"))[1])

    await eventually(forgotten)
    assert (await muster.get("/healthz"))[0] == 200


async def test_a_bad_or_deleted_configmap_keeps_the_last_good_one_even_across_a_restart(cluster):
    await cluster.create(node("only", cpu=4))
    await cluster.configure("actions: [unclosed")
    muster = await cluster.start_muster(wait=False)
    await cluster.until_said(CONFIGMAP, "nothing will be scheduled")
    await cluster.create(pod("early", cpu="1m"))
    await consistently(lambda: not cluster.bound("early"), seconds=0.5)
    assert (await muster.get("/readyz"))[0] == 503

    await cluster.configure(GENEROUS)
    await eventually(lambda: cluster.bound("early"))
    await eventually(lambda: cluster.get("ConfigMap", f"{CONFIGMAP}-last-good", SYSTEM))
    await cluster.configure("actions: alocate")
    await cluster.until_said(CONFIGMAP, "alocate", "keeping the last good")
    assert await muster.metric("muster_configuration_valid") == 0
    await muster.stop()

    await cluster.start_muster()
    await admits_beyond_the_default(cluster, "restarted")
    await cluster.delete("ConfigMap", CONFIGMAP, SYSTEM)
    await cluster.until_said(CONFIGMAP, "is gone")
    await admits_beyond_the_default(cluster, "deleted")


async def test_volcanos_command_line_works_and_its_file_is_reloaded(cluster):
    file = cluster.workspace.write("volcano-scheduler.conf", 'actions: "enqueue, allocate"')
    await cluster.create(node("ours", cpu=4, labels={"pool": "batch"}), node("theirs", cpu=1))
    flags = "--logtostderr --enable-healthz=true --leader-elect=false --schedule-period=1s -v=3 2>&1"
    muster = await cluster.start_muster(*flags.split(), f"--scheduler-conf={file}", "--node-selector=pool:batch")
    assert "--schedule-period has no effect" in muster.process.output()
    file.write_text(GENEROUS, encoding="utf-8-sig", newline="\r\n")
    await eventually(lambda: muster.process.output().count("configuration loaded") == 2)
    await admits_beyond_the_default(cluster, "reloaded")
    await cluster.create(gang("train", 3, cpu="100m"))
    await eventually(lambda: list(cluster.placement("train").values()) == ["ours"] * 3)
    assert not await cluster.items("Lease", SYSTEM)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--scheduler-conf", __file__], "test_daemon.py: "),
        (["--kubeconfig", "missing"], "cannot use the kubeconfig missing: no such file"),
        (["--listen-address", "8080:"], "is not an address"),
    ],
)
async def test_an_error_on_the_command_line_is_one_line_and_status_2(cluster, flags, words):
    result = await cluster.run("muster", "run", "--listen-address", "127.0.0.1:0", *flags)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert words in result.stderr


async def test_shadow_needs_only_to_read_and_says_what_it_would_do(cluster):
    await cluster.apply(*yaml.safe_load_all((shipped.MANIFESTS / "shadow-rbac.yaml").read_text()))
    await cluster.create(manifest("scheduling.volcano.sh/v1beta1", "Queue", "default", spec={}))
    await cluster.create(nodes(1, cpu=4), gang("train", 2, cpu=2), gang("huge", 1, cpu=9))
    async with Proxy(cluster) as proxy:
        muster = await cluster.start_muster("--shadow", "--master", proxy.url, account="muster-shadow")
        await eventually(lambda: "would wait" in muster.process.output())

        async def counted():
            return await muster.metric("muster_intents_total", intent="Bind") == 2

        await eventually(counted)
        await consistently(counted, seconds=0.5)
        await muster.stop()
        assert not proxy.seen("^(?!GET)|leases")
    lines = logged(muster)
    assert {each["pod"] for each in lines if each["event"] == "would bind"} == {
        "default/train-0",
        "default/train-1",
    }
    assert {each["level"] for each in lines} == {"info"}


def volcano_scheduler(*flags):
    rival = deployment("volcano-scheduler", namespace=SYSTEM)
    rival["metadata"]["labels"] = {"app": "volcano-scheduler"}
    rival["spec"]["template"]["spec"]["containers"][0]["args"] = flags
    return rival


async def test_it_stands_by_and_frees_the_lease_until_volcanos_last_pod_has_gone(cluster, muster):
    await cluster.create(nodes(1), volcano_scheduler())
    status = f"/apis/apps/v1/namespaces/{SYSTEM}/deployments/volcano-scheduler/status"
    await cluster.request("PATCH", status, {"status": {"replicas": 1}})

    async def lease_is_free():
        return not (await cluster.get("Lease", "volcano", SYSTEM))["spec"].get("holderIdentity")

    await eventually(lease_is_free)
    assert f"{SYSTEM}/volcano-scheduler is running" in muster.process.output()
    await cluster.patch("Deployment", "volcano-scheduler", {"spec": {"replicas": 0}}, SYSTEM)
    await cluster.create(gang("train", 1, cpu=1))
    await consistently(lambda: not cluster.bound("train"))
    assert await muster.metric("muster_leading", role="controllers") == 1
    await cluster.request("PATCH", status, {"status": {"replicas": 0}})
    await eventually(lambda: cluster.bound("train"))
    muster.process.send(signal.SIGINT)
    await eventually(lambda: muster.process.status == 0)


async def test_beside_volcano_it_serves_only_the_names_that_volcano_does_not(cluster):
    await cluster.create(nodes(1, cpu=8), volcano_scheduler("--scheduler-name=volcano", "--scheduler-name", "batch"))
    await cluster.start_muster("--scheduler-name=volcano,batch,muster")

    async def submit(*names):
        for name in names:
            await cluster.create(gang(name, 1, scheduler=name.partition("-")[0], cpu=1))

    async def scale(replicas):
        await cluster.patch("Deployment", "volcano-scheduler", {"spec": {"replicas": replicas}}, SYSTEM)

    async def leases_are(*names):
        held = {
            each["metadata"]["name"] for each in await cluster.items("Lease", SYSTEM) if each["spec"]["holderIdentity"]
        }
        return held == {*names, "vc-controller-manager"}

    await submit("volcano-1", "batch-1", "muster-1")
    await cluster.until_phase("muster-1", "Running")
    assert await leases_are("muster")
    assert [cluster.bound("volcano-1"), cluster.bound("batch-1")] == [0, 0]
    assert await cluster.phase("volcano-1") == ""

    await scale(0)
    await eventually(lambda: cluster.bound("volcano-1") and cluster.bound("batch-1"))
    assert await leases_are("volcano")

    await scale(1)
    await eventually(lambda: leases_are("muster"))
    await submit("volcano-2", "muster-2")
    await eventually(lambda: cluster.bound("muster-2"))
    await consistently(lambda: not cluster.bound("volcano-2"))


async def test_the_ledger_is_audited_after_changes_and_not_at_rest(cluster, monkeypatch):
    *python, start = MUSTER
    hasty = f"import muster.daemon.scheduler as scheduler; scheduler.AUDIT_S = 0.2; {start}"
    monkeypatch.setattr("muster.sandbox.cluster.MUSTER", (*python, hasty))
    await cluster.create(nodes(1), gang("train", 2, cpu=1))
    muster = await cluster.start_muster()
    await cluster.until_phase("train", "Running")

    async def audits_once_they_stop():
        before = await muster.metric("muster_audits_total")
        await asyncio.sleep(1)
        return before == await muster.metric("muster_audits_total") and before

    at_rest = await eventually(audits_once_they_stop)
    await cluster.finish("train")
    assert await eventually(audits_once_they_stop) > at_rest
    assert await muster.metric("muster_audit_differences_total") == 0
