"""A bad Job or Queue is rejected when it is applied, and one that is stored already stays editable."""

import pytest
import yaml

from muster import shipped
from muster.sandbox.api import ApiError
from muster.sandbox.objects import manifest, pod, queue
from muster.sandbox.waiting import eventually

CRD = "jobs.batch.volcano.sh"
POLICY = "ValidatingAdmissionPolicyBinding"


def task(name="worker", **more):
    return {"name": name, "replicas": 1, "template": {"spec": pod("p")["spec"]}} | more


def asking_for(cpu):
    return task(template={"spec": {"containers": [{"name": "c", "image": "i", "resources": {"limits": {"cpu": cpu}}}]}})


def job(name="j", **spec):
    return manifest("batch.volcano.sh/v1alpha1", "Job", name, {"namespace": "default"}, spec={"tasks": [task()]} | spec)


def on(*events, **more):
    return {"action": "AbortJob"} | ({"events": list(events)} if events else {}) | more


BAD_JOBS = {
    "the same name": {"tasks": [task(), task()]},
    "a DNS label": {"tasks": [task("Worker")]},
    "more than its replicas": {"tasks": [task(minAvailable=2)]},
    "more than the replicas of all": {"minAvailable": 2},
    "totalPartitions times": {"tasks": [task(partitionPolicy={"totalPartitions": 2, "partitionSize": 2})]},
    "resources": {"tasks": [asking_for("-1")]},
    "the job plugins are": {"plugins": {"big": []}},
    "either an event or an exitCode": {"tasks": [task(policies=[on("PodFailed", exitCode=1)])]},
    "0 is not a failure": {"policies": [on(exitCode=0)]},
    "the same event": {"policies": [on("PodFailed"), on(event="PodFailed")]},
    "the same exitCode": {"policies": [on(exitCode=1), on(exitCode=1)]},
    "no room for another": {"policies": [on("*"), on("PodFailed")]},
    "needs a volumeClaimName": {"volumes": [{"mountPath": "/a"}]},
    "the same mountPath": {"volumes": [{"mountPath": "/a", "volumeClaimName": each} for each in "bc"]},
    "has both": {"networkTopology": {"highestTierAllowed": 1, "highestTierName": "rack"}},
    "runs no work": {"queue": "root"},
}


async def refusal(cluster, body):
    resource = await cluster.resource(body["kind"] if body["kind"] == "Queue" else "vcjob")
    try:
        await cluster.request("POST", resource.path(namespace="default") + "?dryRun=All", body)
    except ApiError as error:
        return str(error)
    return ""


async def until_refused(cluster, body, refused=True):
    async def reached():
        return bool(await refusal(cluster, body)) == refused

    await eventually(reached)


async def set_rules(cluster, present):
    crd = yaml.safe_load((shipped.CRDS / "job.yaml").read_text())
    if not present:
        spec = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
        del (
            spec["x-kubernetes-validations"],
            spec["properties"]["tasks"]["items"]["properties"]["template"]["properties"],
        )
    await cluster.patch("CustomResourceDefinition", CRD, {"spec": {"versions": crd["spec"]["versions"]}})


async def assert_rules_hold(cluster):
    await until_refused(cluster, job(minAvailable=2))
    said = {words: await refusal(cluster, job(**spec)) for words, spec in BAD_JOBS.items()}
    assert {words: text for words, text in said.items() if words not in text} == {}
    assert await refusal(cluster, job(policies=[on("*"), on(exitCode=3)], tasks=[task(""), task("")])) == ""
    assert await refusal(cluster, job(tasks=[asking_for(0.5)])) == ""
    assert await refusal(cluster, job(tasks=[asking_for(-0.5)]))
    await cluster.patch("vcjob", "stored", {"spec": {"minAvailable": 4}})
    with pytest.raises(ApiError, match="more than the replicas"):
        await cluster.patch("vcjob", "good", {"spec": {"minAvailable": 4}})


@pytest.mark.usefixtures("plane")
async def test_the_crd_and_the_policy_each_reject_bad_jobs_and_leave_stored_ones_editable(cluster):
    binding = await cluster.get(POLICY, "muster-jobs")
    await cluster.delete(POLICY, "muster-jobs")
    await set_rules(cluster, present=False)
    await until_refused(cluster, job(minAvailable=2), refused=False)
    await cluster.create(job("stored", minAvailable=3, tasks=[task(), asking_for(-1)]), job("good"))

    await set_rules(cluster, present=True)
    await assert_rules_hold(cluster)

    await set_rules(cluster, present=False)
    await until_refused(cluster, job(minAvailable=2), refused=False)
    await cluster.create(manifest(binding["apiVersion"], POLICY, "muster-jobs", spec=binding["spec"]))
    await assert_rules_hold(cluster)


async def test_the_policy_rejects_a_queue_whose_amounts_are_out_of_order(cluster):
    await until_refused(cluster, queue("q", parent="q"))
    assert "more than spec.deserved" in await refusal(
        cluster, queue("q", deserved={"cpu": "900m"}, guarantee={"resource": {"cpu": 1}})
    )
    assert "more than spec.capability" in await refusal(
        cluster, queue("q", deserved={"memory": "1Gi"}, capability={"memory": "1G"})
    )
    unlimited = queue("q", capability={"cpu": 0}, deserved={"cpu": 2}, guarantee={"resource": {"cpu": 2, "memory": 1}})
    assert await refusal(cluster, unlimited) == ""
