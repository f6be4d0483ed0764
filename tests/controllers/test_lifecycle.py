"""A Job's life: phases, policies, Commands, scaling and clean-up."""

import pytest

from muster.sandbox.objects import manifest
from tests.controllers.builders import job, task
from tests.controllers.world import World, running

W0, W1, W2, W3 = (f"train-worker-{index}" for index in range(4))
STUCK = {"nodeSelector": {"no": "where"}}


def on(event, action, **rest):
    return [{"event": event, "action": action, **rest}]


def replaced(world, before):
    return {name for name, uid in world.uids().items() if before.get(name) != uid}


def test_pods_appear_only_once_the_group_is_admitted():
    world = World()
    world.admits = False
    world.create(job(task(replicas=2)))
    (group,) = world.settle().all("PodGroup").values()
    assert (world.phase(), world.uids()) == ("Pending", {})
    world.patch(group, {"status": {"phase": "Inqueue"}})
    assert (world.settle().phase(), set(world.uids())) == ("Running", {W0, W1})


def test_a_finished_job_keeps_its_pods_and_loses_the_rest():
    world = running(job(task(replicas=2), plugins={"svc": []})).end(W0, W1).settle()
    assert (world.phase(), world.status()["succeeded"]) == ("Completed", 2)
    assert {body["kind"] for body in world.objects.values()} == {"Job", "Pod"}
    world.delete(world.get("Pod", W0))
    assert (world.settle().status()["succeeded"], set(world.uids())) == (2, {W1})


@pytest.mark.parametrize(
    ("spec", "tasks", "failing", "phase"),
    [
        ({}, [task(replicas=2)], [W0], "Failed"),
        ({"minAvailable": 1}, [task(replicas=2)], [W0], "Completed"),
        ({"minAvailable": 1, "minSuccess": 2}, [task(replicas=2)], [W0], "Failed"),
        ({}, [task("ps"), task(replicas=2, minAvailable=1)], ["train-ps-0"], "Failed"),
        ({}, [task("ps"), task(replicas=2, minAvailable=1)], [W0], "Completed"),
    ],
)
def test_the_result_depends_on_which_pods_succeeded(spec, tasks, failing, phase):
    world = running(job(*tasks, **spec))
    assert world.end(*world.uids()).end(*failing, code=1).settle().phase() == phase


def test_min_success_completes_early_and_stops_the_rest():
    world = running(job(task(replicas=3), minSuccess=1)).end(W1).settle()
    assert (world.phase(), set(world.uids())) == ("Completed", {W1})


@pytest.mark.parametrize(
    ("action", "names"),
    [
        ("RestartJob", {"train-ps-0", W0, W1, W2, W3}),
        ("RestartTask", {W0, W1, W2, W3}),
        ("RestartPartition", {W2, W3}),
        ("RestartPod", {W2}),
    ],
)
@pytest.mark.parametrize("event", ["PodFailed", "PodEvicted"])
def test_a_restart_replaces_its_scope_once(event, action, names):
    workers = task(replicas=4, partitionPolicy={"totalPartitions": 2, "partitionSize": 2})
    world = running(job(task("ps"), workers, policies=on("*", action)))
    before = world.uids()
    world.end(W2, code=1) if event == "PodFailed" else world.delete(world.get("Pod", W2))
    assert replaced(world.settle(), before) == names
    assert (world.phase(), world.status()["retryCount"]) == ("Running", 1)
    assert f"{action}, because of {event} of pod {W2}" in world.said()


def test_pods_that_fail_together_cost_one_retry():
    world = running(job(task(replicas=4), policies=on("PodFailed", "RestartPod")))
    assert world.end(W0, W1, W2, code=1).settle().status()["retryCount"] == 1
    assert world.status()["running"] == 4


def test_the_last_retry_fails_the_job_and_keeps_the_failed_pod():
    world = running(job(task(replicas=2), policies=on("PodFailed", "RestartJob")))
    phases = [world.end(W1, code=7).settle().phase() for _ in range(3)]
    assert (phases, set(world.uids())) == (["Running", "Running", "Failed"], {W1})
    assert "maxRetry of 3" in world.state()["message"]
    assert "exit code 7" in world.state()["message"]


@pytest.mark.parametrize(("code", "phase"), [(3, "Terminated"), (4, "Aborted")])
def test_a_tasks_policy_comes_before_the_jobs(code, phase):
    workers = task(replicas=2, policies=[{"exitCode": 3, "action": "TerminateJob"}])
    assert running(job(workers, policies=on("PodFailed", "AbortJob"))).end(W0, code=code).settle().phase() == phase


@pytest.mark.parametrize(("name", "phase"), [("second", "Aborted"), ("setup", "Aborted"), ("sidecar", "Failed")])
def test_the_exit_code_of_any_container_but_a_sidecar_matches(name, phase):
    def ended(*names):
        return [{"name": each, "state": {"terminated": {"exitCode": 17 if each == name else 1}}} for each in names]

    inits = [{"name": "setup", "image": "a"}, {"name": "sidecar", "image": "a", "restartPolicy": "Always"}]
    world = running(job(task(pod={"initContainers": inits}), policies=[{"exitCode": 17, "action": "AbortJob"}]))
    containers = {"containerStatuses": ended("main", "second"), "initContainerStatuses": ended("setup", "sidecar")}
    world.patch(world.get("Pod", W0), {"status": {"phase": "Failed", **containers}})
    assert world.settle().phase() == phase


def test_a_completed_task_can_complete_the_job():
    world = running(job(task("ps"), task(replicas=2, policies=on("TaskCompleted", "CompleteJob"))))
    assert world.end(W0).settle().phase() == "Running"
    assert (world.end(W1).settle().phase(), set(world.uids())) == ("Completed", {W0, W1})


@pytest.mark.parametrize(("limit", "phase"), [(0, "Aborted"), (4, "Running"), (-1, "Running")])
def test_container_restarts_fail_a_task(limit, phase):
    world = running(job(task(maxRetry=limit), policies=on("TaskFailed", "AbortJob")))
    world.patch(world.get("Pod", W0), {"status": {"containerStatuses": [{"restartCount": 3}]}})
    assert world.settle().phase() == phase


def test_an_unknown_group_is_an_event():
    world = running(job(policies=on("Unknown", "RestartJob")))
    world.patch(*world.all("PodGroup").values(), {"status": {"phase": "Unknown"}})
    assert world.settle().phase() == "Restarting"
    world.patch(*world.all("PodGroup").values(), {"status": {"phase": "Inqueue"}})
    assert (world.settle().phase(), world.status()["retryCount"]) == ("Running", 1)


def test_the_time_that_a_pod_is_pending_survives_a_new_leader():
    world = running(job(task(pod=STUCK), policies=on("PodPending", "AbortJob", timeout="10m")))
    world.now += 590
    world.restart()
    assert world.settle(5).phase() == "Pending"
    assert world.settle(15).phase() == "Aborted"


@pytest.mark.parametrize(("comes_back", "phase"), [(True, "Running"), (False, "Terminated")])
def test_a_replacement_that_runs_cancels_a_delayed_action(comes_back, phase):
    world = running(job(task(pod=STUCK), policies=on("PodEvicted", "TerminateJob", timeout="5m")))
    world.delete(world.get("Pod", W0))
    assert world.settle().phase() == "Pending"
    if comes_back:
        world.patch(world.get("Pod", W0), {"status": {"phase": "Running"}})
    assert world.settle(600).phase() == phase


def test_an_eviction_while_no_controller_ran_is_noticed():
    world = running(job(task(replicas=2), policies=on("PodEvicted", "AbortJob")))
    world.delete(world.get("Pod", W0), now=True)
    world.restart()
    assert world.settle().phase() == "Aborted"


def test_without_a_policy_a_deleted_pod_is_made_again():
    world = running(job(task(replicas=2)))
    before = world.uids()
    world.delete(world.get("Pod", W0))
    assert (replaced(world.settle(), before), world.status().get("retryCount")) == ({W0}, None)


@pytest.mark.parametrize("code", [0, 143])
@pytest.mark.parametrize("new_leader", [False, True])
def test_the_last_phase_of_a_deleted_pod_is_neither_failure_nor_success(code, new_leader):
    world = running(job(policies=on("PodFailed", "AbortJob")))
    before = world.uids()
    world.delete(world.get("Pod", W0))
    world.end(W0, code=code)
    if new_leader:
        world.restart()
    assert (replaced(world.settle(), before), world.phase()) == ({W0}, "Running")


def test_suspend_and_resume_keep_finished_pods():
    world = running(job(task(replicas=2))).end(W0).settle()
    before = world.uids()
    assert (world.command("AbortJob").settle().phase(), set(world.uids())) == ("Aborted", {W0})
    assert (world.command("ResumeJob").settle().phase(), replaced(world, before)) == ("Running", {W1})
    assert not world.all("Command")


@pytest.mark.parametrize(
    ("action", "name", "words"),
    [
        ("ResumeJob", "train", "no effect on a Job that is Running"),
        ("Explode", "train", "action: 'Explode'"),
        ("AbortJob", "other", "there is no Job default/other"),
        ("AbortJob", "../train", "target.name"),
    ],
)
def test_a_command_that_does_nothing_says_why(action, name, words):
    world = running(job()).command(action, name).settle()
    assert (world.phase(), world.all("Command")) == ("Running", {})
    assert words in world.said()


def test_a_command_does_not_reach_into_another_namespace():
    assert running(job()).command("AbortJob", namespace="other").settle().phase() == "Running"


def test_scaling_follows_through_and_is_no_eviction():
    world = running(job(task(replicas=3), plugins={"svc": [], "ssh": []}, policies=on("PodEvicted", "AbortJob")))
    before, secret = world.uids(), world.get("Secret", "train-ssh")["data"]
    world.edit(tasks=[task(replicas=2)]).settle()
    assert (world.phase(), world.uids()) == ("Running", {W0: before[W0], W1: before[W1]})
    world.edit(tasks=[task(replicas=4)]).settle()
    (group,) = world.all("PodGroup").values()
    assert (group["spec"]["minMember"], group["spec"]["minResources"]["cpu"]) == (4, "4")
    assert (world.get("ConfigMap", "train-svc")["data"]["VC_WORKER_NUM"], len(world.uids())) == ("4", 4)
    scaled = world.get("Secret", "train-ssh")["data"]
    assert {key for key in secret if scaled[key] != secret[key]} == {"config"}


@pytest.mark.parametrize(
    ("edit", "field"),
    [
        ({"minAvailable": 9}, "spec.minAvailable"),
        ({"tasks": [task(replicas=3, cpu=2)]}, "resources.requests.cpu"),
    ],
)
def test_a_running_job_goes_on_as_before_a_bad_edit(edit, field):
    world = running(job(task(replicas=2))).edit(**edit).settle()
    assert (world.phase(), len(world.uids())) == ("Running", 2)
    assert field in world.state()["message"]
    assert field in world.said()
    assert world.end(W0, W1).settle().phase() == "Completed"


def test_respelling_a_template_is_no_edit():
    world = running(job()).edit(tasks=[task(replicas=2, cpu="1000m", pod={"securityContext": {}})]).settle()
    assert len(world.uids()) == 2


def test_a_bad_job_makes_nothing_until_it_is_mended():
    world = running(job(minAvailable=5))
    assert {body["kind"] for body in world.objects.values()} == {"Job", "Event"}
    world.restart()
    assert world.settle().said() == world.state()["message"] == "spec.minAvailable: 5 is more than the 1 replicas"
    assert world.edit(minAvailable=1).settle().state().keys() == {"phase", "lastTransitionTime"}


@pytest.mark.parametrize(("iteration", "early"), [("any", True), ("all", False)])
def test_a_task_waits_for_those_that_it_depends_on(iteration, early):
    last = task(dependsOn={"name": ["a", "b"], "iteration": iteration})
    world = running(job(task("a"), task("b", pod=STUCK), last))
    assert (W0 in world.uids()) == early
    assert [group["spec"]["minMember"] for group in world.all("PodGroup").values()] == [2]
    assert W0 in world.end("train-b-0").settle().uids()


@pytest.mark.parametrize(("least", "min_member"), [(3, 2), (4, 2), (2, 2), (1, 1)])
def test_the_gang_asks_nothing_of_a_task_that_waits_for_an_elastic_one(least, min_member):
    partitions = {"totalPartitions": 2, "partitionSize": 1, "minPartitions": 1}
    client = task("client", 2, dependsOn={"name": ["store"]}, partitionPolicy=partitions)
    (group,) = running(job(client, task("store", 4, 2, minAvailable=2), minAvailable=least)).all("PodGroup").values()
    spec = group["spec"]
    assert (spec["minMember"], spec["minTaskMember"]) == (min_member, {"store": 2, "client": 0})
    assert (spec["minResources"]["cpu"], spec["subGroupPolicy"][0]["minSubGroups"]) == (str(2 * min_member), 0)


def test_a_finished_job_is_deleted_after_its_ttl():
    world = running(job(ttlSecondsAfterFinished=100)).end(W0).settle(90)
    assert world.phase() == "Completed"
    assert not world.settle(120).all("Job")


def test_a_named_claim_must_exist_and_a_described_one_is_made():
    volumes = [{"mountPath": "/in", "volumeClaimName": "data"}, {"mountPath": "/out", "volumeClaim": {}}]
    world = running(job(volumes=volumes))
    assert "spec.volumes[0].volumeClaimName" in world.state()["message"]
    world.create(manifest("v1", "PersistentVolumeClaim", "data", {"namespace": "default"}))
    written = [volume["volumeClaimName"] for volume in world.settle(40).get("Job", "train")["spec"]["volumes"]]
    mounted = [volume["persistentVolumeClaim"]["claimName"] for volume in world.get("Pod", W0)["spec"]["volumes"]]
    assert written == mounted == list(world.all("PersistentVolumeClaim"))


def test_objects_of_others_are_neither_overwritten_nor_deleted():
    secret = manifest("v1", "Secret", "train-ssh", {"namespace": "default"}, data={"mine": "eA=="})
    service = manifest("v1", "Service", "train", {"namespace": "default"})
    world = running(secret, service, job(plugins={"svc": [], "ssh": []}))
    assert ("Secret train-ssh" in world.state()["message"], world.uids()) == (True, {})
    assert world.command("TerminateJob").settle().phase() == "Terminated"
    assert world.get("Secret", "train-ssh")["data"] == {"mine": "eA=="}
    assert (list(world.all("Service")), world.all("ConfigMap")) == (["train"], {})


def test_a_pod_in_another_namespace_cannot_fail_the_job():
    world = running(job(policies=on("PodFailed", "AbortJob")))
    pod = world.get("Pod", W0)
    world.create(pod | {"metadata": pod["metadata"] | {"namespace": "other"}, "status": {"phase": "Failed"}})
    assert world.settle().phase() == "Running"


def test_a_new_leader_writes_nothing_for_jobs_that_are_in_order():
    world = running(job(task(replicas=2), plugins={"svc": [], "ssh": []}), job(name="done"))
    world.end("done-worker-0").settle().restart()
    world.requests.clear()
    assert {request.method for request in world.settle().requests} == {"GET"}


def test_the_work_is_in_proportion_to_the_jobs():
    def requests(count):
        world = running(*(job(name=f"j{index}") for index in range(count)))
        return len(world.end(*world.uids()).settle().requests) / count

    assert requests(300) <= requests(3) * 1.2 <= 10


def test_a_flood_of_new_jobs_does_not_hold_up_a_restart():
    world = running(job(policies=on("PodFailed", "RestartJob")))
    world.requests.clear()
    for index in range(300):
        world.create(job(name=f"j{index}"))
    paths = [request.path for request in world.end(W0, code=1).settle().requests]
    assert any(path.endswith("/train/status") for path in paths[:5])


def test_a_flood_in_one_namespace_does_not_hold_up_another():
    world = running(*(job(name=f"j{index}") for index in range(300)), job(namespace="quiet"))
    assert [request.namespace for request in world.requests].index("quiet") < 5


def test_a_restart_that_volcano_began_is_finished_with_its_old_group():
    world = running(job(task(replicas=2), policies=on("PodEvicted", "AbortJob")))
    (group,) = world.all("PodGroup").values()
    world.delete(group)
    world.create(group | {"metadata": group["metadata"] | {"name": "train"}})  # As older releases name it.
    world.patch(world.get("Pod", W0), {"metadata": {"annotations": {"volcano.sh/controller-out-of-sync": "true"}}})
    world.patch(world.get("Job", "train"), {"status": {"state": {"phase": "Restarting"}, "retryCount": 1}})
    before = world.uids()
    world.restart()
    assert (replaced(world.settle(), before), list(world.all("PodGroup"))) == ({W0}, ["train"])
    assert (world.phase(), world.status()["retryCount"]) == ("Running", 1)
    assert world.get("Pod", W0)["metadata"]["annotations"]["scheduling.k8s.io/group-name"] == "train"


def test_a_job_that_reaches_its_time_limit_fails_whatever_its_policies():
    world = running(job(task(replicas=2), policies=on("PodEvicted", "RestartJob")))
    (group,) = world.all("PodGroup").values()
    world.patch(group, {"metadata": {"annotations": {"muster/time-limit-reached": "its time is up"}}})
    world.delete(world.get("Pod", W0))
    assert (world.settle().phase(), world.status()["state"]["reason"], world.uids()) == ("Failed", "TimeLimit", {})
