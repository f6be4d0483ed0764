"""The daemon through lost replies, refusals, outages and changes of leader."""

import signal

import pytest

from e2e.proxy import Proxy, delay, lose_reply, refuse
from muster.sandbox.cluster import SYSTEM
from muster.sandbox.objects import gang, namespace, nodes, pod, priority_class
from muster.sandbox.waiting import consistently, eventually
from tests.world import configuration

QUICK = (
    "--leader-elect-lease-duration=4s",
    "--leader-elect-renew-deadline=3s",
    "--leader-elect-retry-period=200ms",
)


@pytest.fixture
async def proxy(cluster):
    async with Proxy(cluster) as proxy:
        yield proxy


async def until_metric(replica, name, value, **labels):
    async def reached():
        return await replica.metric(name, **labels) == value

    await eventually(reached, what=f"{name} to be {value}")


async def test_a_bind_that_landed_unanswered_keeps_its_room_whatever_its_retry_is_told(cluster, proxy):
    await cluster.start_muster("--master", proxy.url)
    proxy.on("first-0/binding", lose_reply, times=1)
    proxy.on("first-1/binding", lose_reply, times=1)
    proxy.on("first-1/binding", refuse(403))
    await cluster.create(gang("first", 4, cpu=1), gang("second", 1, cpu=1))
    await eventually(lambda: len(cluster.waiting("first") + cluster.waiting("second")) == 5)
    proxy.stall(r"/pods\?")  # The watch must not give the answer away.
    await cluster.create(nodes(1, cpu=4))
    await eventually(lambda: cluster.bound("first") == 4 and proxy.seen("^GET .*/first-1$"))
    await consistently(lambda: not cluster.bound("second"))
    proxy.heal()
    await cluster.until_phase("first", "Running")
    assert not proxy.seen("eviction")


async def test_throttling_and_server_errors_only_delay_a_gang(cluster, proxy):
    await cluster.create(nodes(1, cpu=4), gang("train", 4, cpu=1))
    proxy.on("train-0/binding", refuse(429, Retry_After="1"), times=1)
    proxy.on("train-1/binding", refuse(503), times=3)
    proxy.on("PATCH .*/podgroups/", refuse(500), times=2)
    muster = await cluster.start_muster("--master", proxy.url)
    await cluster.until_phase("train", "Running")
    refused, retried = proxy.seen("train-0/binding")
    assert retried.time - refused.time >= 1
    assert muster.process.output().count("answered 503") == 1


async def preempting(cluster, *flags):
    """Starts muster, with a gang `urgent` that needs the node of a gang `victim`."""
    await cluster.configure(configuration("preempt"))
    muster = await cluster.start_muster(*flags)
    await cluster.create(nodes(1, cpu=4), priority_class("high", 1000), gang("victim", 1, cpu=4, stop_after=600))
    await eventually(lambda: cluster.running("victim"))
    await cluster.create(gang("urgent", 1, cpu=4, priority="high"))
    return muster


async def test_an_eviction_that_keeps_failing_is_reported_and_goes_with_its_preemptor(cluster, proxy):
    proxy.on("eviction", refuse(500, "failed calling webhook"))
    await preempting(cluster, "--master", proxy.url)
    await cluster.until_said("victim-0", "was refused", "failed calling webhook")
    await cluster.delete("Pod", "urgent-0")
    await eventually(lambda: not cluster.pods("urgent"))
    proxy.heal()
    await consistently(lambda: "deletionTimestamp" not in cluster.pods("victim")[0]["metadata"], seconds=6)


async def test_a_bind_is_not_retried_once_another_scheduler_has_filled_its_node(cluster, proxy):
    proxy.on("binding", refuse(503))
    await cluster.start_muster("--master", proxy.url)
    await cluster.create(nodes(1, cpu=4), gang("train", 1, cpu=4))
    await eventually(lambda: proxy.seen("binding"))
    await cluster.create(pod("agent", cpu=1, scheduler="default-scheduler", node="node-0"))
    await eventually(lambda: proxy.seen("^GET .*/train-0$"))
    proxy.heal()
    await consistently(lambda: not cluster.bound("train"))


async def test_a_held_node_is_kept_from_autoscalers_and_the_next_leader_undoes_that(cluster):
    async def annotations():
        return (await cluster.get("Node", "node-0"))["metadata"].get("annotations", {})

    async def is_unprotected():
        return not await annotations()

    muster = await preempting(cluster, "--no-leader-elect")
    assert (await eventually(annotations))["karpenter.sh/do-not-disrupt"] == "true"
    await muster.stop()
    await cluster.delete("Pod", "urgent-0")
    await cluster.start_muster("--no-leader-elect")
    await eventually(is_unprotected)


async def test_a_held_node_is_protected_although_its_kubelet_reports_just_before_the_patch(cluster, proxy):
    async def report_first(_, forward):
        await cluster.request("PATCH", "/api/v1/nodes/node-0/status", {"status": {"nodeInfo": {"bootID": "new"}}})
        return await forward()

    async def annotations():
        return (await cluster.get("Node", "node-0"))["metadata"].get("annotations")

    proxy.on("^PATCH /api/v1/nodes/", report_first, times=1)
    await preempting(cluster, "--master", proxy.url)
    assert (await eventually(annotations))["cluster-autoscaler.kubernetes.io/scale-down-disabled"] == "true"
    assert len(proxy.seen("^PATCH /api/v1/nodes/")) == 2


async def test_a_gang_is_bound_while_another_namespace_is_throttled(cluster, proxy):
    proxy.on("^(POST|PATCH) .*/namespaces/noisy/", refuse(429, Retry_After="60"))
    await cluster.start_muster("--master", proxy.url)
    await cluster.create(namespace("noisy"), nodes(1, cpu=4))
    await cluster.create(pod("flood", cpu=1, namespace="noisy"))
    await eventually(lambda: proxy.seen("/noisy/.*binding"))
    await cluster.create(gang("train", 2, cpu=1))
    await eventually(lambda: cluster.bound("train") == 2)
    assert len(proxy.seen("/noisy/.*binding")) == 1


async def test_a_late_condition_does_not_land_on_a_pod_that_has_been_bound(cluster, proxy):
    arrived = []

    async def overtaken(request, forward):
        await cluster.create(nodes(1))
        await eventually(lambda: cluster.running("train"))
        arrived.append(await forward())
        return arrived[0]

    proxy.on("PATCH .*/pods/train-0/status", overtaken, times=1)
    await cluster.create(gang("train", 1, cpu=1))
    await cluster.start_muster("--master", proxy.url)
    await eventually(lambda: arrived)
    assert arrived[0].status == 409
    assert not cluster.waiting("train")


async def test_sigterm_finishes_the_gang_in_hand_before_the_lease_goes(cluster, proxy):
    await cluster.create(nodes(1, cpu=50), gang("train", 50, cpu=1))
    proxy.on("/binding", delay(0.5))
    muster = await cluster.start_muster("--master", proxy.url, wait=False)
    await eventually(lambda: proxy.seen("/binding"))
    assert await muster.stop() == 0
    await eventually(lambda: cluster.bound("train") == 50)
    assert proxy.seen("PUT .*/leases/volcano")[-1].time > proxy.seen("/binding")[-1].time
    assert not (await cluster.get("Lease", "volcano", SYSTEM))["spec"].get("holderIdentity")


async def test_a_new_leader_whose_watch_lags_still_counts_the_old_leaders_binds(cluster, proxy):
    await cluster.create(gang("first", 2, cpu=2))
    old = await cluster.start_muster()
    new = await cluster.start_muster("--master", proxy.url, "--leader-elect-retry-period=200ms")
    proxy.stall(r"/pods\?")
    await cluster.create(nodes(1, cpu=4))
    await eventually(lambda: cluster.bound("first") == 2)
    await old.stop()
    await until_metric(new, "muster_leading", 1, role="scheduler")
    await cluster.create(gang("second", 1, cpu=1))
    await cluster.until_said("second", "Insufficient cpu")
    assert not proxy.seen("/binding")


async def test_a_frozen_leader_wakes_to_write_nothing_and_takes_over_again_later(cluster, proxy):
    await cluster.create(nodes(1, cpu=4))
    frozen = await cluster.start_muster("--master", proxy.url, *QUICK)
    standby = await cluster.start_muster(*QUICK)
    frozen.process.send(signal.SIGSTOP)
    await cluster.create(gang("first", 2, cpu=1))
    await eventually(lambda: cluster.bound("first") == 2)
    proxy.log.clear()
    frozen.process.send(signal.SIGCONT)
    await eventually(lambda: "another replica leads" in frozen.process.output())
    assert not proxy.seen("^(?!GET|PUT .*/leases/)")
    await standby.stop()
    await cluster.create(gang("second", 2, cpu=1))
    await eventually(lambda: cluster.bound("second") == 2)


async def test_a_denied_permission_is_one_line_until_it_is_granted(cluster, proxy):
    denial = 'nodes is forbidden: User "muster" cannot list resource "nodes"'
    proxy.on(r"/api/v1/nodes\?", refuse(403, denial))
    await cluster.create(nodes(1), gang("train", 1, cpu=1))
    muster = await cluster.start_muster("--master", proxy.url, wait=False)
    await eventually(lambda: len(proxy.seen(r"/api/v1/nodes\?")) >= 3)
    assert await muster.get("/readyz") == (503, f"permission denied: {denial}\n")
    assert not cluster.waiting("train")
    proxy.heal()
    await eventually(lambda: cluster.bound("train"))
    assert muster.process.output().count("permission denied") == 1


async def test_what_came_and_went_while_the_api_server_was_away_is_counted(cluster, plane):
    other = {"node": "node-0", "scheduler": "other"}
    await cluster.create(nodes(1, cpu=4), pod("leaves", cpu=4, **other), gang("large", 1, cpu=2))
    muster = await cluster.start_muster()
    await cluster.until_said("large", "Insufficient cpu")
    plane.kill_api()

    async def unready():
        return "cannot reach the API server" in (await muster.get("/readyz"))[1]

    await eventually(unready)
    assert (await muster.get("/healthz"))[0] == 200
    muster.process.send(signal.SIGSTOP)
    await plane.start_api()
    await cluster.delete("Pod", "leaves", grace=0)
    await eventually(lambda: not cluster.pods("leaves"))
    await cluster.create(pod("arrives", cpu=3, **other), gang("small", 1, cpu=1))
    muster.process.send(signal.SIGCONT)
    await eventually(lambda: cluster.bound("small"))
    assert not cluster.bound("large")
    assert "Traceback" not in muster.process.output()
    assert len(muster.process.output().splitlines()) < 40


async def test_a_webhook_that_stays_down_does_not_leave_a_gang_half_bound(cluster, proxy):
    proxy.on("train-1/binding", refuse(500, 'Internal error occurred: failed calling webhook "audit"'))
    await cluster.create(nodes(1), gang("train", 2, cpu=1))
    await cluster.start_muster("--master", proxy.url)
    await cluster.until_said("train", "failed calling webhook")
    await eventually(lambda: cluster.ever_bound("train") == 1 and not cluster.bound("train"))
