"""`muster hold`, `release`, `cancel` and `requeue`, the history that `why` shows, and completion."""

import json

import pytest

from e2e.test_workflows import HERE, job_spec
from muster.sandbox.objects import gang, manifest, nodes, pod, priority_class
from muster.sandbox.waiting import eventually
from tests.world import configuration


def job(name, labels=None, **spec):
    metadata = HERE | {"labels": labels or {}}
    return manifest("batch.volcano.sh/v1alpha1", "Job", name, metadata, spec=job_spec(name) | spec)


async def said(cluster, *words):
    result = await cluster.run("muster", *words)
    return (result.stdout + result.stderr).strip()


async def why(cluster, name):
    return json.loads((await cluster.run("muster", "why", name, "-o", "json")).stdout)


async def test_a_running_job_is_held_with_its_age_and_then_requeued_and_cancelled_at_no_cost(cluster, muster):
    await cluster.create(nodes(1, cpu=1), job("old", {"team": "a"}, maxRetry=1))
    await eventually(lambda: cluster.running("old") == 1)
    await cluster.create(gang("young", 1, cpu=1), gang("younger", 1, cpu=1))
    assert (await said(cluster, "hold", "-l", "team=a")).startswith("vcjob/old held: its pods are stopped")
    await eventually(lambda: cluster.running("young") == 1)
    assert (await why(cluster, "old"))["state"] == "held"

    assert await said(cluster, "release", "old", "younger") == "vcjob/old released\npodgroup/younger was not held"
    await eventually(lambda: [each["reason"] for each in cluster.waiting("old")] == ["Unschedulable"])
    await cluster.finish("young")
    await eventually(lambda: cluster.running("old") == 1)

    assert "with its pods" in await said(cluster, "cancel", "podgroup/younger")
    (before,) = cluster.pods("old")
    assert "requeued" in await said(cluster, "requeue", "old")
    await eventually(
        lambda: cluster.running("old") and cluster.pods("old")[0]["metadata"]["uid"] != before["metadata"]["uid"]
    )
    assert "cancelled" in await said(cluster, "cancel", "old")

    async def terminated():
        status = (await cluster.get("vcjob", "old"))["status"]
        return (status["state"]["phase"], status.get("retryCount", 0)) == ("Terminated", 0)

    await eventually(terminated)
    assert await said(cluster, "hold", "old") == "muster: vcjob/old: it is Terminated already"


async def test_a_command_without_a_meaning_changes_nothing_and_says_why(cluster):
    await cluster.create(nodes(1), gang("g", 2, cpu=1), pod("lone", cpu=1, spec={"nodeName": "node-0"}))
    assert "name podgroup/g instead" in await said(cluster, "cancel", "g-0")
    assert "no controller would make pod/lone again" in await said(cluster, "requeue", "lone")
    assert "there is no a,b=c in the namespace default" in await said(cluster, "cancel", "g", "a,b=c")
    assert len(await cluster.items("Pod")) == 3


@pytest.mark.parametrize("action", ["RestartJob", "TerminateJob"])
async def test_an_eviction_is_remembered_once_after_the_job_has_ended(cluster, action):
    await cluster.configure(configuration("preempt"))
    await cluster.start_muster()
    policies = [{"event": "PodEvicted", "action": action}]
    await cluster.create(nodes(1, cpu=1), priority_class("high", 9), job("train", policies=policies))
    await eventually(lambda: cluster.running("train") == 1)
    await cluster.create(pod("urgent", cpu=1, spec={"priorityClassName": "high"}))
    await cluster.finish("urgent")
    if action == "RestartJob":
        await cluster.finish("train")

    async def ended():
        return (answer := await why(cluster, "train"))["state"] == "finished" and answer["history"]

    history = await eventually(ended)
    (evicted,) = (each["message"] for each in history if each["what"] == "evicted")
    restarts = [each["message"] for each in history if each["what"] == "restarted"]
    assert "urgent" in evicted
    assert ["PodEvicted" in each for each in restarts] == [True] * (action == "RestartJob")


async def test_the_shell_completes_names_from_the_cluster(cluster, monkeypatch):
    await cluster.create(gang("train", 1, cpu=1), pod("other"))
    assert "_MUSTER_COMPLETE" in await said(cluster, "completion", "fish")
    for name, value in {"_MUSTER_COMPLETE": "complete_bash", "COMP_WORDS": "muster why tr", "COMP_CWORD": "2"}.items():
        monkeypatch.setenv(name, value)
    assert (await said(cluster)).split() == ["train", "train-0"]
