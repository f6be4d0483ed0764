"""What each intent does on the real API server, and what comes back."""

import pytest
from structlog.testing import capture_logs

from muster.daemon.dispatcher import IntentDispatcher
from muster.framework.intents import Bind, Evict, PatchStatus, Read, RecordEvent
from muster.kube.client import connect
from muster.kube.credentials import ConnectionOptions
from muster.kube.lease import Term
from muster.kube.writer import Urgency, Writer
from muster.model.objects import Ref
from muster.sandbox.objects import manifest, nodes, pod, pod_group, queue
from muster.sandbox.waiting import eventually


def ref(body, uid=None):
    metadata = body["metadata"]
    return Ref(
        body["apiVersion"],
        body["kind"],
        metadata.get("namespace", ""),
        metadata["name"],
        uid or metadata["uid"],
    )


@pytest.fixture
async def carry(cluster):
    """Carries out intents with the daemon's rights, and returns the statuses answered and the objects found."""

    async def carry(*intents):
        heard = []
        dispatcher = IntentDispatcher(
            writer,
            "test",
            lambda answer: heard.append(answer.status),
            lambda target, _: heard.append(target),
            lambda _: True,
        )
        with capture_logs() as logged:
            for intent in intents:
                dispatcher.send(intent, Term(0.0))
            await writer.drain(Urgency.EVENTS, 30)
        assert not logged
        return heard

    async with connect(ConnectionOptions(await cluster.kubeconfig_of("muster"))) as api:
        writer = Writer(api, 0, 0)
        yield carry


async def test_nothing_lands_on_a_newer_object_of_the_same_name(cluster, carry):
    member, group = await cluster.create(pod("member"), pod_group("group"))
    older = "00000000-0000-0000-0000-000000000000"
    assert await carry(Bind(ref(member, older), "node")) == [409]
    assert await carry(Evict(ref(member, older))) == [409]
    assert await carry(Read(ref(member, older))) == [404]
    await carry(PatchStatus(ref(group, older), {"status": {"phase": "Running"}}))
    for body in member, group:
        assert await cluster.get(body["kind"], body["metadata"]["name"]) == body


async def test_a_dry_run_binds_nothing_and_a_second_bind_conflicts(cluster, carry):
    target = ref((await cluster.create(nodes(1), pod("member")))[-1])
    for dry_run, status in (True, 201), (False, 201), (False, 409):
        assert await carry(Bind(target, "node-0", dry_run)) == [status]
    assert await carry(Read(target)) == [target, 200]


async def test_a_disruption_budgets_refusal_is_an_answer_and_is_not_retried(cluster, carry):
    target = ref((await cluster.create(nodes(1), pod("member", node="node-0")))[-1])
    await eventually(lambda: cluster.running("member"))
    for name, status in ("one", 429), ("two", 500):
        await cluster.create(
            manifest("policy/v1", "PodDisruptionBudget", name, spec={"minAvailable": 1, "selector": {}})
        )
        assert await carry(Evict(target)) == [status]


async def test_a_long_event_about_a_cluster_wide_object_with_a_long_name_is_accepted(cluster, carry):
    name = "q" * 199 + "." + "q" * 53
    (team,) = await cluster.create(queue(name))
    await carry(RecordEvent(ref(team), "Invalid", "€" * 999))
    (event,) = await cluster.events(name)
    assert (event["metadata"]["namespace"], event["message"]) == ("default", "€" * 341)
