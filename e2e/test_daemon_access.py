"""Credentials and Leases, against the real API server."""

import asyncio
import json
import sys
import time

import pytest
import yaml

from e2e.proxy import Proxy, lose_request
from muster.kube import client as kube_client
from muster.kube.client import ApiError, connect
from muster.kube.credentials import ConnectionOptions
from muster.kube.lease import Lease, Timing
from muster.sandbox.cluster import SYSTEM
from muster.sandbox.objects import manifest
from muster.sandbox.waiting import consistently, eventually

EXEC = "client.authentication.k8s.io/v1"
NODES = "/api/v1/nodes"
QUICK = Timing(duration=2, renew_deadline=1.5, retry_period=0.1)


@pytest.fixture
async def token(cluster, monkeypatch):
    monkeypatch.setattr(kube_client, "_RELOAD_GAP_S", 0)
    return yaml.safe_load((await cluster.kubeconfig_of("muster")).read_text())["users"][0]["user"]["token"]


def as_user(cluster, **user):
    config = yaml.safe_load(cluster.access.kubeconfig())
    config["users"][0]["user"] = user
    return ConnectionOptions(cluster.workspace.write("user.kubeconfig", yaml.safe_dump(config)))


async def test_a_token_that_rotated_on_disk_is_read_again(cluster, token):
    file = cluster.workspace.write("token", "expired\n")
    async with connect(as_user(cluster, tokenFile=str(file))) as api:
        with pytest.raises(ApiError, match="does not accept our credentials"):
            await api.call("GET", NODES)
        file.write_text(f"{token}\n")
        assert (await api.call("GET", NODES))["kind"] == "NodeList"


async def test_an_exec_plugin_is_run_again_when_its_token_is_rejected(cluster, token):
    def issue(token):
        credential = {"apiVersion": EXEC, "kind": "ExecCredential", "status": {"token": token}}
        return cluster.workspace.write("credential.json", json.dumps(credential))

    program = ["-c", "import sys; print(open(sys.argv[1]).read())", str(issue("expired"))]
    async with connect(as_user(cluster, exec={"apiVersion": EXEC, "command": sys.executable, "args": program})) as api:
        issue(token)
        assert all(reply.ok for reply in await asyncio.gather(*(api.send("GET", NODES) for _ in range(5))))


async def test_in_a_pod_the_service_account_is_used(cluster, token, monkeypatch):
    host, _, port = cluster.access.server.removeprefix("https://").partition(":")
    files = {"TOKEN": ("token", "expired"), "CERT": ("ca.crt", cluster.access.authority)}
    for name, file in files.items():
        path = str(cluster.workspace.write(*file))
        monkeypatch.setattr(f"kubernetes.config.incluster_config.SERVICE_{name}_FILENAME", path)
    cluster.workspace.write("namespace", "team")
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setenv("HOME", str(cluster.workspace.folder))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", host)
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", port)
    async with connect(ConnectionOptions()) as api:
        cluster.workspace.write("token", token)
        assert (await api.send("GET", NODES)).ok
        assert api.namespace == "team"


async def test_an_exec_plugin_that_fails_later_is_quoted_when_its_token_is_rejected(cluster, token):
    credential = {"apiVersion": EXEC, "status": {"token": "expired"}}
    file = cluster.workspace.write("credential.json", json.dumps(credential))
    async with connect(as_user(cluster, exec={"apiVersion": EXEC, "command": "cat", "args": [str(file)]})) as api:
        file.unlink()
        with pytest.raises(ApiError, match=r"does not accept our credentials: .*exec plugin cat failed with status 1"):
            await api.call("GET", NODES)


async def test_a_kubeconfig_may_impersonate(cluster):
    user = yaml.safe_load(cluster.access.kubeconfig())["users"][0]["user"]
    user |= {"as": "ana", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"example.com/team": ["ml"]}}
    async with connect(as_user(cluster, **user)) as api:
        review = await api.call("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
    assert review["status"]["userInfo"] == {
        "username": "ana",
        "uid": "7",
        "groups": ["a", "b", "system:authenticated"],
        "extra": {"example.com/team": ["ml"]},
    }


@pytest.fixture
async def campaign(cluster):
    """Starts a candidate for one Lease. Its requests pass through `lease.proxy`."""
    tasks = []

    def start(identity):
        lease = Lease(api, SYSTEM, "contested", identity, QUICK, lambda: None)
        lease.proxy, lease.task = proxy, asyncio.create_task(lease.run())
        tasks.append(lease.task)
        return lease

    async with Proxy(cluster) as proxy, connect(ConnectionOptions(cluster.kubeconfig, master=proxy.url)) as api:
        yield start
        for task in tasks:
            task.cancel()


async def test_one_of_many_candidates_leads_and_a_release_lets_the_next_in(cluster, campaign):
    leases = [campaign(name) for name in "abc"]
    await eventually(lambda: any(each.term for each in leases))
    await consistently(lambda: sum(bool(each.term) for each in leases) == 1, seconds=0.5)
    first = next(each for each in leases if each.term)
    term = first.term
    first.task.cancel()
    await first.release()
    assert not term.is_active()
    await eventually(lambda: any(each.term for each in leases))
    assert (await cluster.get("Lease", "contested", SYSTEM))["spec"]["leaseTransitions"] == 1


async def test_anothers_lease_runs_out_on_our_clock_whatever_time_it_states(cluster, campaign):
    spec = {
        "holderIdentity": "volcano",
        "leaseDurationSeconds": 1,
        "renewTime": "2001-01-01T00:00:00.000000Z",
    }
    await cluster.create(manifest("coordination.k8s.io/v1", "Lease", "contested", {"namespace": SYSTEM}, spec=spec))
    started = time.monotonic()
    lease = campaign("muster")
    assert (await eventually(lambda: lease.term)).began >= started + 1


async def test_a_leader_that_cannot_renew_steps_down_and_later_begins_a_new_term(campaign):
    lease = campaign("muster")
    term = await eventually(lambda: lease.term)
    lease.proxy.on("leases", lose_request)
    await eventually(lambda: not lease.term)
    lease.proxy.heal()
    await eventually(lambda: lease.term)
    assert not term.is_active()


async def test_a_deleted_lease_is_made_again_by_its_holder_and_not_taken_by_the_standby(cluster, campaign):
    leader = campaign("leader")
    await eventually(lambda: leader.term)
    standby = campaign("standby")
    await eventually(lambda: standby.holder)
    await cluster.delete("Lease", "contested", SYSTEM)
    await consistently(lambda: not standby.term, seconds=0.5)
    assert (await eventually(lambda: cluster.get("Lease", "contested", SYSTEM)))["spec"]["holderIdentity"] == "leader"
