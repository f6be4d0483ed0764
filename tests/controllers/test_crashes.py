"""Whichever request a crash or a lost answer falls on, the outcome is that of an undisturbed run."""

import random
from collections import Counter

import pytest

from muster.controllers.plugins import ssh
from tests.controllers.builders import job, task
from tests.controllers.world import World


@pytest.fixture(autouse=True)
def _cheap_keys(monkeypatch):
    monkeypatch.setattr(ssh, "new_key_pair", lambda: ("private", "public"))


class ShakyWorld(World):
    """Its watch lags, and the request with a given number takes effect, or not, without an answer."""

    def __init__(self, seed, mishap, at):
        self.random, self.mishap, self.at = random.Random(seed), mishap, at
        super().__init__()

    def restart(self):
        lag, self.deliver = self.deliver, lambda: World.deliver(self)
        super().restart()
        self.deliver = lag

    def deliver(self, count=None):
        super().deliver(self.random.choice([0, 1, 3, None]))

    def send(self, request):
        if len(self.requests) != self.at:
            return super().send(request)
        self.at = None
        if self.random.random() < 0.7:
            self.serve(request)
        if self.mishap == "crash":
            return self.restart()
        return self.controllers.receive_reply(request, 0, {})


def story(world, seed):
    """Creation, a failure, scaling up and down, an eviction, and an end."""
    choose = random.Random(seed).choice
    action = ["RestartJob", "RestartTask", "RestartPartition", "RestartPod"][seed % 4]
    policies = [{"events": ["PodFailed", "PodEvicted"], "action": action}]
    volumes = [{"mountPath": "/data", "volumeClaim": {}}]

    def tasks(workers):
        return [task("master"), task(replicas=workers)]

    world.create(job(*tasks(3), plugins={"mpi": []}, policies=policies, volumes=volumes, maxRetry=3))
    yield world.settle()
    yield world.end(choose(sorted(world.uids())), code=1).settle()
    yield world.edit(tasks=tasks(4)).settle()
    yield world.edit(tasks=tasks(2)).settle()
    world.delete(world.get("Pod", choose(sorted(world.uids()))))
    yield world.settle()
    yield (world.end("train-master-0", code=1) if seed % 2 else world.end(*world.uids())).settle()


def outcome(world):
    def lasting(body):
        return body["kind"] != "Event"

    status = world.status()
    return (
        {key: value for key, value in status.items() if key not in ("conditions", "state", "runningDuration")},
        status["state"]["phase"],
        sorted(path for path, body in world.objects.items() if lasting(body)),
        Counter((body["kind"], body["metadata"]["name"]) for body in world.created if lasting(body)),
    )


@pytest.mark.parametrize("mishap", ["crash", "lost answer"])
@pytest.mark.parametrize("seed", range(4))
def test_a_mishap_at_any_request_leaves_no_duplicate_or_orphan(seed, mishap):
    calm = World()
    expected = [outcome(world) for world in story(calm, seed)]
    assert [each[0].get("retryCount", 0) for each in expected[:5]] == [0, 1, 1, 1, 2]
    for at in range(len(calm.requests)):
        actual = [outcome(world) for world in story(ShakyWorld(f"{seed}/{at}", mishap, at), seed)]
        assert actual == expected, f"at request {at}"


def test_a_pod_that_no_watch_ever_saw_does_not_live_on_in_memory():
    world = World()
    world.create(job(task(pod={"nodeSelector": {"no": "where"}})))
    deliver = world.deliver

    def without_pods():
        world.changes = type(world.changes)(each for each in world.changes if each[1]["kind"] != "Pod")
        deliver()

    world.deliver = without_pods
    (first,) = world.settle().all("Pod").values()
    world.delete(first)
    assert world.settle(100).uids().keys() == {"train-worker-0"}


@pytest.mark.parametrize("code", [403, 422, 500])
def test_a_refusal_is_quoted_and_backed_off_from_though_its_words_vary(code):
    world = World()
    serve, tries = world.serve, []

    def refusing_pods(request):
        if not request.path.endswith("/pods"):
            return serve(request)
        tries.append(request)
        return code, {"message": f"denied, request {len(tries)}"}

    world.serve = refusing_pods
    world.create(job(task(replicas=50)))
    assert world.settle(60).state()["message"].startswith("spec.tasks[0].template: denied")
    assert len(tries) < 20
    world.serve = serve
    assert world.settle().state().keys() == {"phase", "lastTransitionTime"}
    assert world.phase() == "Running"


def test_a_replica_that_does_not_lead_sends_nothing():
    world = World()
    world.create(job())
    world.deliver()
    (request,) = world.controllers.step(world.now)
    world.controllers.lead(False)
    world.send(request)
    assert world.settle().requests == [request]
    world.controllers.lead(True)
    assert world.settle().phase() == "Running"
