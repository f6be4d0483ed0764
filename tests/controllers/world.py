"""The controllers against a store with the API server's rules for names, uids and versions.

It exists so that a test can crash the controllers, lose an answer or delay a watch at any chosen request.
"""

import itertools
from collections import deque

import msgspec

from muster.codec.fields import format_time
from muster.controllers import Controllers
from muster.controllers.api import create
from tests.controllers.builders import command

KINDS = {(kind.api_version, kind.name): kind for kind in Controllers.KINDS}
START = 1_800_000_000.0


def copy(body):
    return msgspec.json.decode(msgspec.json.encode(body))


def merged(old, patch):
    if not isinstance(patch, dict):
        return patch
    old = old if isinstance(old, dict) else {}
    both = old | {key: merged(old.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in both.items() if value is not None}


def path_of(body):
    return f"{create(body).path}/{body['metadata']['name']}"


class World:
    def __init__(self, default_queue="default"):
        self.default_queue = default_queue
        self.now = START
        self.objects = {}
        self.created = []
        self.requests = []
        self.changes = deque()
        self.admits = True
        self._written = deque()
        self._counter = itertools.count(1)
        self.restart()

    def restart(self):
        """A new leader, which knows only what it lists."""
        self.controllers = Controllers({"volcano"}, {"default"}, self.default_queue)
        self.changes = deque(("seen", body) for body in self.objects.values())
        self.deliver()
        self.controllers.lead(True)

    def deliver(self, count=None):
        for _ in range(len(self.changes) if count is None else min(count, len(self.changes))):
            change, body = self.changes.popleft()
            if kind := KINDS.get((body["apiVersion"], body["kind"])):
                if change == "seen":
                    self.controllers.observe(kind, copy(body))
                else:
                    self.controllers.forget(kind, body["metadata"]["uid"])

    def settle(self, seconds=20):
        """Runs until nothing more would happen within that time."""
        until = self.now + seconds
        for _ in range(100_000):
            self.deliver()
            for request in (requests := self.controllers.step(self.now)):
                self.send(request)
            assert not self.controllers.drain_exceptions()
            self._play_scheduler_and_kubelets()
            wake_at = self.controllers.wake_at
            if not requests and not self.changes and not self._written:
                if wake_at is None or wake_at > until:
                    return self
                self.now = max(self.now, wake_at)
        raise AssertionError("the controllers never rest")

    def send(self, request):
        self.controllers.receive_reply(request, *self.serve(request))

    def serve(self, request):
        self.requests.append(request)
        path, body = request.path.removesuffix("/status"), copy(request.body)
        if request.method == "POST":
            if path_of(body) in self.objects:
                return 409, {}
            return 201, body if path.endswith("dryRun=All") else copy(self.create(body))
        if (old := self.objects.get(path)) is None:
            return 404, {}
        if request.method == "GET":
            return 200, copy(old)
        given = body.get("preconditions") or body["metadata"]
        if any(given[key] != old["metadata"][key] for key in ("uid", "resourceVersion") if key in given):
            return 409, {}
        if request.method == "DELETE":
            self.delete(old)
            return 200, {}
        return 200, copy(
            self._store(old | {"status": body["status"]}) if request.method == "PUT" else self.patch(old, body)
        )

    def create(self, body):
        made = {
            "uid": f"uid{next(self._counter)}",
            "generation": 1,
            "creationTimestamp": format_time(self.now),
        }
        body = self._store(body | {"metadata": body["metadata"] | made})
        self.created.append(body)
        return body

    def patch(self, body, change):
        old = self.objects[path_of(body)]
        new = merged(old, change)
        return self._store(
            merged(
                new,
                {"metadata": {"generation": old["metadata"]["generation"] + (new.get("spec") != old.get("spec"))}},
            )
        )

    def delete(self, body, *, now=False):
        body = self.objects[path_of(body)]
        if body.get("status", {}).get("phase") == "Running" and body["kind"] == "Pod" and not now:
            self.patch(body, {"metadata": {"deletionTimestamp": format_time(self.now)}})
        else:
            self.changes.append(("gone", self.objects.pop(path_of(body))))

    def _store(self, body):
        body = body | {"metadata": body["metadata"] | {"resourceVersion": str(next(self._counter))}}
        self.objects[path_of(body)] = body
        self.changes.append(("seen", body))
        self._written.append(body)
        return body

    def _play_scheduler_and_kubelets(self):
        for _ in range(len(self._written)):
            body = self._written.popleft()
            if self.objects.get(path_of(body)) is not body:
                continue
            if body["kind"] == "PodGroup" and "status" not in body and self.admits:
                self.patch(body, {"status": {"phase": "Inqueue"}})
            elif body["kind"] == "Pod" and "deletionTimestamp" in body["metadata"]:
                self.end(body["metadata"]["name"], code=143).delete(body, now=True)
            elif body["kind"] == "Pod" and "status" not in body and "nodeSelector" not in body["spec"]:
                self.patch(body, {"status": {"phase": "Running"}})

    def all(self, kind):
        return {body["metadata"]["name"]: body for body in self.objects.values() if body["kind"] == kind}

    def get(self, kind, name):
        return self.all(kind)[name]

    def uids(self, kind="Pod"):
        return {name: body["metadata"]["uid"] for name, body in self.all(kind).items()}

    def status(self, name="train"):
        return self.get("Job", name)["status"]

    def state(self, name="train"):
        return self.status(name)["state"]

    def phase(self, name="train"):
        return self.state(name)["phase"]

    def said(self):
        return "\n".join(event["message"] for event in self.all("Event").values())

    def edit(self, name="train", **spec):
        self.patch(self.get("Job", name), {"spec": spec})
        return self

    def end(self, *pods, code=0):
        containers = [{"state": {"terminated": {"exitCode": code}}}]
        for name in pods:
            status = {"phase": "Failed" if code else "Succeeded", "containerStatuses": containers}
            self.patch(self.get("Pod", name), {"status": status})
        return self

    def command(self, *words, **options):
        self.create(command(*words, **options))
        return self


def running(*objects):
    world = World()
    for body in objects:
        world.create(body)
    return world.settle()
