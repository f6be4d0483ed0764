"""Binds behind a real admission webhook that takes longer than a first try is given."""

import asyncio
import base64
import ssl

import pytest
from aiohttp import web

from e2e.test_failures import QUICK
from muster.sandbox.certificate import self_signed
from muster.sandbox.cluster import SYSTEM
from muster.sandbox.objects import gang, manifest, nodes
from muster.sandbox.waiting import eventually

DELAY = 6


@pytest.fixture
async def leases_at_each_try(cluster, plane, tmp_path):
    """Installs the webhook, which notes how long a standby would wait as each bind reaches it."""
    seen = []

    async def review(request):
        asked = await request.json()
        seen.append((await cluster.get("Lease", "volcano", SYSTEM))["spec"]["leaseDurationSeconds"])
        await asyncio.sleep(DELAY)
        verdict = {"uid": asked["request"]["uid"], "allowed": True}
        return web.json_response({"apiVersion": asked["apiVersion"], "kind": asked["kind"], "response": verdict})

    certificate, key = self_signed()
    (tmp_path / "webhook.pem").write_text(certificate + key)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(tmp_path / "webhook.pem")
    runner = web.ServerRunner(web.Server(review), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
    url, bundle = f"https://127.0.0.1:{runner.addresses[0][1]}", base64.b64encode(certificate.encode()).decode()
    webhook = {
        "name": "slow.example.com",
        "clientConfig": {"url": url, "caBundle": bundle},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/binding"]}],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }
    kind = "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"
    await cluster.create(manifest(*kind, "slow", webhooks=[webhook]))
    yield seen
    await runner.cleanup()


async def test_a_slow_bind_is_given_more_time_only_once_a_standby_would_wait_for_it(cluster, plane, leases_at_each_try):
    await cluster.start_muster(*QUICK)
    await cluster.create(nodes(1), gang("train", 1, cpu=1))
    await eventually(lambda: cluster.bound("train"), within=60)
    *abandoned, landed = leases_at_each_try
    assert set(abandoned) == {4}
    assert landed >= 12

    async def is_short_again():
        return (await cluster.get("Lease", "volcano", SYSTEM))["spec"]["leaseDurationSeconds"] == 4

    await eventually(is_short_again)
