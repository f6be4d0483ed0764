"""What costs a Job a retry and what does not, and what a restart keeps."""

import pytest

from tests.controllers.builders import job, task
from tests.controllers.test_lifecycle import W0, W1, on, replaced
from tests.controllers.world import running

RESTARTS = ["RestartJob", "RestartTask", "RestartPod"]
WHY = "urgent needs the room (preempt)"
BY_MUSTER = {"metadata": {"annotations": {"muster/preempted-because": WHY}}}
TARGET = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler", "message": WHY}


def reject(world, name, **status):
    status = {"phase": "Failed", "reason": "UnexpectedAdmissionError", "message": "no healthy GPU", **status}
    world.patch(world.get("Pod", name), {"status": status})
    return world.settle()


def preempt(world, name, mark=BY_MUSTER):
    world.delete(world.patch(world.get("Pod", name), mark))
    return world


def retries(world):
    return world.status().get("retryCount", 0)


def test_a_rejected_pod_is_made_again_until_the_job_fails_with_the_cause():
    world = running(job(task(replicas=2)))
    for count in 1, 2:
        before = world.uids()
        assert (replaced(reject(world, W0), before), world.phase(), retries(world)) == ({W0}, "Running", count)
    assert (reject(world, W0).phase(), set(world.uids())) == ("Failed", {W0})
    assert "its kubelet rejected (UnexpectedAdmissionError: no healthy GPU)" in world.state()["message"]


def test_a_rejected_pod_that_the_job_can_spare_does_not_fail_it():
    world = running(job(task(replicas=2), minAvailable=1, maxRetry=2))
    assert (reject(reject(world, W0), W0).phase(), world.status()["failed"]) == ("Running", 1)
    assert world.end(W1).settle().phase() == "Completed"


def test_a_policy_decides_about_a_rejected_pod():
    assert reject(running(job(policies=on("PodFailed", "AbortJob"))), W0).phase() == "Aborted"


@pytest.mark.parametrize(
    "status",
    [
        {"reason": "DeadlineExceeded"},
        {"reason": "Evicted", "containerStatuses": [{"state": {"terminated": {"startedAt": "2026-01-01T00:00:00Z"}}}]},
        {"reason": "Evicted", "containerStatuses": [{"restartCount": 1, "state": {"terminated": {"exitCode": 137}}}]},
    ],
)
def test_a_pod_that_failed_later_is_not_made_again(status):
    world = running(job(task(replicas=2)))
    before = world.uids()
    assert not replaced(reject(world, W0, **status), before)


@pytest.mark.parametrize("mark", [BY_MUSTER, {"status": {"conditions": [TARGET]}}])
@pytest.mark.parametrize("action", RESTARTS)
def test_being_preempted_costs_no_retry(action, mark):
    world = running(job(task(replicas=2), policies=on("*", action), maxRetry=2))
    for _ in range(3):
        before = world.uids()
        assert replaced(preempt(world, W0, mark).settle(), before) == ({W0} if action == "RestartPod" else {W0, W1})
        assert (world.phase(), retries(world)) == ("Running", 0)
        world.restart()
    assert [each["reason"] for each in world.all("Event").values() if WHY in each["message"]] == [
        "Evicted",
        "ExecuteAction",
    ] * 3
    assert [world.end(W0, code=1).settle().phase() for _ in range(2)] == ["Running", "Failed"]


@pytest.mark.parametrize(("action", "cost"), [("RestartJob", 0), ("RestartTask", 0), ("RestartPod", 1)])
def test_a_failure_is_free_only_if_a_preemption_restarts_that_pod_anyway(action, cost):
    world = running(job(task(replicas=2), policies=on("*", action)))
    assert retries(preempt(world.end(W0, code=1), W1).settle()) == cost


def test_a_group_that_is_unknown_after_a_preemption_costs_no_retry():
    world = running(job(task(replicas=2), policies=on("Unknown", "RestartJob")))
    preempt(world, W0).patch(*world.all("PodGroup").values(), {"status": {"phase": "Unknown"}})
    assert (world.settle().phase(), retries(world)) == ("Restarting", 0)


def test_a_pod_that_exits_0_at_its_node_s_shutdown_has_failed():
    world = running(job(policies=on("PodFailed", "RestartJob")))
    stopped = {"exitCode": 0, "startedAt": "2026-01-01T00:00:00Z"}
    status = {"phase": "Succeeded", "reason": "Terminated", "containerStatuses": [{"state": {"terminated": stopped}}]}
    world.patch(world.get("Pod", W0), {"status": status})
    assert (world.settle().phase(), retries(world)) == ("Running", 1)


def test_a_job_without_a_policy_says_for_whom_it_was_evicted():
    world = preempt(preempt(running(job(task(replicas=2))), W0), W1).settle()
    assert world.said() == f"Pod {W1} is evicted, because {WHY}"


def test_being_resumed_costs_no_retry():
    world = running(job(maxRetry=1))
    for _ in range(3):
        assert world.command("AbortJob").settle().command("ResumeJob").settle().phase() == "Running"
    assert retries(world) == 0


def test_a_restart_keeps_the_podgroup():
    world = running(job(policies=on("PodFailed", "RestartJob")))
    before = world.uids("PodGroup")
    assert (world.end(W0, code=1).settle().uids("PodGroup"), retries(world)) == (before, 1)


@pytest.mark.parametrize("action", RESTARTS)
def test_a_restart_shows_its_pods_as_terminating(action):
    world = running(job(task(replicas=2), policies=on("PodFailed", action)))
    written = [each.body["status"] for each in world.end(W0, code=1).settle().requests if each.method == "PUT"]
    first = next(each for each in written if each["state"]["phase"] == "Restarting")
    assert first["terminating"] == (1 if action == "RestartPod" else 2)


def test_a_job_repeats_each_new_cause_of_its_wait():
    world = running(job())
    for message in "2 nodes lack cpu.", "3 nodes lack cpu.", "Its queue is full.":
        condition = {"type": "Unschedulable", "reason": "NotEnoughResources", "message": message}
        world.patch(*world.all("PodGroup").values(), {"status": {"conditions": [condition]}})
        world.settle()
    assert world.said().splitlines() == ["2 nodes lack cpu.", "Its queue is full."]
