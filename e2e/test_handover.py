"""Objects as Volcano's own programs leave them, and what muster does differently once it takes over."""

from e2e.test_jobs import RESTART, pods_of, until_status
from muster import shipped
from muster.codec.annotations import GROUP
from muster.controllers.api import owner_reference, ref_of
from muster.sandbox.objects import nodes, pod, pod_group, queue
from muster.sandbox.waiting import consistently, eventually
from tests.controllers.builders import command, job, task


def owned(body, owner):
    body["metadata"]["ownerReferences"] = [owner_reference(ref_of(owner))]
    return body


async def left_by_volcano(cluster, body, phase, **status):
    [made] = await cluster.create(body)
    await cluster.patch("Job", "train/status", {"status": {"state": {"phase": phase}, "minAvailable": 2, **status}})
    return made


async def test_a_job_too_large_for_volcano_to_admit_gets_pods_that_say_why_they_wait(cluster):
    await cluster.create(queue("default"), nodes(2, cpu=4))
    train = await left_by_volcano(cluster, job(task(replicas=2, cpu=20)), "Pending")
    group = pod_group(f"train-{train['metadata']['uid']}", 2, minResources={"cpu": "40"})
    [group] = await cluster.create(owned(group | {"status": {"phase": "Pending"}}, train))
    await cluster.start_muster()
    await cluster.until_said("train-worker-0", "asks for 20 cpu")
    assert [each["metadata"]["uid"] for each in await cluster.items("PodGroup")] == [group["metadata"]["uid"]]


async def test_a_job_that_volcano_suspended_resumes_and_counts_one_version_for_each_step(cluster):
    await cluster.create(queue("default"), nodes(1))
    await left_by_volcano(cluster, job(task(replicas=2), policies=RESTART), "Aborted", version=4)
    await cluster.start_muster()
    await consistently(lambda: not pods_of(cluster))
    await cluster.create(command("ResumeJob"))
    await until_status(cluster, "Running", running=2, version=5)
    await cluster.create(command("AbortJob"))
    status = await until_status(cluster, "Aborted", version=6)
    assert status["state"]["reason"] == "AbortJob"


async def test_a_restart_that_volcano_finished_is_not_begun_again(cluster):
    """Volcano's controller keeps our record of the restart, which it does not know."""
    await cluster.create(nodes(1), job(task(replicas=2), policies=RESTART))
    muster = await cluster.start_muster()
    await until_status(cluster, "Running", running=2)
    await muster.stop()
    leftovers = {"retryCount": 1, "controlledResources": {"muster/restart": "1 *"}, "state": {"reason": "RestartJob"}}
    await cluster.patch("Job", "train/status", {"status": leftovers})
    before = set(cluster.kubelets.pods)
    await cluster.start_muster()
    await consistently(lambda: set(cluster.kubelets.pods) == before)
    for each in pods_of(cluster).values():
        await cluster.kubelets.finish(each)
    await until_status(cluster, "Completed", succeeded=2, retryCount=1)  # Volcano would drop `succeeded`.


async def test_a_lone_pod_keeps_the_group_that_volcano_made_and_its_status_becomes_ours(cluster):
    await cluster.create(queue("default"), nodes(1))
    [lone] = await cluster.create(pod("lone", node="node-0", cpu=1))
    name = f"podgroup-{lone['metadata']['uid']}"
    conditions = [{"type": each, "status": "True", "reason": "theirs"} for each in ("Unschedulable", "Scheduled")]
    status = {"phase": "Running", "running": 1, "conditions": conditions}
    await cluster.create(owned(pod_group(name) | {"status": status}, lone))
    await cluster.patch("Pod", "lone", {"metadata": {"annotations": {GROUP: name}}})
    await cluster.start_muster()
    await cluster.create(pod("later", cpu=1))
    await eventually(lambda: cluster.bound("later"))

    async def ours():
        [group] = await cluster.items("PodGroup")
        assert [(each["type"], each["reason"]) for each in group["status"]["conditions"]] == [("Scheduled",) * 2]
        return (await cluster.get("Queue", "default"))["status"]["running"] == 1

    await eventually(ours)


async def test_a_new_queue_can_be_closed_under_the_crd_of_v1_7_which_requires_allocated(cluster, plane):
    [definition] = [each for each in shipped.crds() if each["spec"]["names"]["kind"] == "Queue"]
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]["required"] = ["allocated"]
    await cluster.apply(definition)
    await eventually(lambda: cluster.create(queue("q")))  # The server answers 503 while it swaps the CRD.
    await cluster.create(command("CloseQueue", "q"))
    await cluster.start_muster("--scheduler-name=muster")  # So that only the controllers write its status.

    async def closed():
        return (await cluster.get("Queue", "q"))["status"]["state"] == "Closed"

    await eventually(closed, within=10)
