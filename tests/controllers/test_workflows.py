"""CronJobs and JobFlows, on a clock that the test moves. The world starts at 08:00 UTC."""

import pytest

from muster.controllers.api import CRON_JOB, JOB_FLOW, JOB_TEMPLATE
from muster.controllers.cron.spec import SCHEDULED_AT
from muster.sandbox.objects import manifest
from tests.controllers.builders import job
from tests.controllers.test_crashes import ShakyWorld
from tests.controllers.world import START, running

HERE = {"namespace": "default"}
HOUR = 3600


def cron_job(schedule="0 * * * *", **spec):
    template = {"spec": job()["spec"]}
    return manifest(*CRON_JOB, "c", HERE, spec={"schedule": schedule, "jobTemplate": template, **spec})


def flow(policy="retain", **targets):
    steps = [{"name": name, "dependsOn": {"targets": list(each)}} for name, each in targets.items()]
    templates = [manifest(*JOB_TEMPLATE, name, HERE, spec=job()["spec"]) for name in targets]
    return [*templates, manifest(*JOB_FLOW, "f", HERE, spec={"flows": steps, "jobRetainPolicy": policy})]


def jobs_made(world):
    return [body["metadata"] for body in world.created if body["kind"] == "Job"]


def runs(world):
    return [each["annotations"][SCHEDULED_AT] for each in jobs_made(world)]


def hours(world):
    return [int(each[11:13]) for each in runs(world)]


def end_running_pods(world, code=0):
    pods = world.all("Pod").items()
    return world.end(*(name for name, pod in pods if pod["status"]["phase"] == "Running"), code=code).settle()


@pytest.mark.parametrize(
    ("policy", "made", "left"), [("Allow", [9, 10, 11], 3), ("Forbid", [9], 1), ("Replace", [9, 10, 11], 1)]
)
def test_the_concurrency_policy_decides_what_happens_beside_an_unfinished_run(policy, made, left):
    world = running(cron_job(concurrencyPolicy=policy)).settle(3.5 * HOUR)
    assert (hours(world), len(world.all("Job"))) == (made, left)
    assert len(world.get("CronJob", "c")["status"]["active"]) == left


def test_a_forbidden_run_starts_when_the_one_before_it_ends():
    world = running(cron_job(concurrencyPolicy="Forbid")).settle(3.5 * HOUR)
    assert hours(end_running_pods(world)) == [9, 11]
    assert "stands for all that have been due since" in world.said()


def test_a_run_that_is_later_than_its_deadline_is_skipped():
    world = running(cron_job(startingDeadlineSeconds=60))
    world.now = START + HOUR + 61
    assert hours(world.settle(1.5 * HOUR)) == [10]
    assert "startingDeadlineSeconds are over" in world.said()


def test_a_suspended_cron_job_starts_nothing():
    assert runs(running(cron_job(suspend=True)).settle(3 * HOUR)) == []


def test_the_history_keeps_the_newest_jobs_of_each_outcome():
    world = running(cron_job(successfulJobsHistoryLimit=2, failedJobsHistoryLimit=1))
    for code in 0, 1, 0, 1, 0:
        end_running_pods(world.settle(HOUR + 60), code)
    kept = {
        each["metadata"]["annotations"][SCHEDULED_AT][11:13]: world.phase(name)
        for name, each in world.all("Job").items()
    }
    assert kept == {"11": "Completed", "12": "Failed", "13": "Completed"}


@pytest.mark.parametrize(
    ("start", "wanted"),
    [
        (1806105600, ["2027-03-27T02:30:00+01:00", "2027-03-28T03:00:00+02:00", "2027-03-29T02:30:00+02:00"]),
        (1824854400, ["2027-10-30T02:30:00+02:00", "2027-10-31T02:30:00+02:00", "2027-11-01T02:30:00+01:00"]),
    ],
    ids=["the hour is skipped", "the hour is repeated"],
)
def test_a_daily_run_happens_once_on_the_day_that_the_clocks_change(start, wanted):
    world = running()
    world.now = start
    world.create(cron_job("30 2 * * *", timeZone="Europe/Berlin"))
    assert runs(world.settle(60 * HOUR)) == wanted


@pytest.mark.parametrize("mishap", ["crash", "lost answer"])
def test_no_run_is_doubled_or_lost_whichever_request_a_mishap_falls_on(mishap):
    for at in range(40):
        world = ShakyWorld(at, mishap, at)
        world.create(cron_job(successfulJobsHistoryLimit=0))
        for _ in range(3):
            end_running_pods(world.settle(HOUR + 60))
        assert hours(world) == [9, 10, 11], at


def test_a_step_waits_for_all_its_targets_and_a_finished_flow_may_delete_its_jobs():
    world = running(*flow("delete", a="", b="", c="ab"))
    assert set(world.end("f-a-worker-0").settle().all("Job")) == {"f-a", "f-b"}
    assert "f-c" in world.end("f-b-worker-0").settle().all("Job")
    assert world.end("f-c-worker-0").settle().all("Job") == {}
    assert world.get("JobFlow", "f")["status"]["state"]["phase"] == "Succeed"
    assert len(jobs_made(world)) == 3


def test_no_step_starts_after_a_job_has_failed():
    world = running(*flow(a="", b="", c="b"))
    world.end("f-a-worker-0", code=1).settle().end("f-b-worker-0").settle()
    assert set(world.all("Job")) == {"f-a", "f-b"}
    assert world.get("JobFlow", "f")["status"]["state"]["phase"] == "Failed"


def test_a_step_waits_for_its_template():
    template, job_flow = flow(a="")
    world = running(job_flow)
    assert "JobTemplate a: it does not exist" in world.said()
    world.create(template)
    assert set(world.settle().all("Job")) == {"f-a"}


def test_a_cycle_is_reported_and_starts_nothing():
    world = running(*flow(a="b", b="a", c=""))
    assert "dependsOn has a cycle" in world.said()
    assert world.all("Job") == {}
