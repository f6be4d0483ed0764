"""The real codec and engine, in a cluster where every write works at once and time moves only when asked to."""

import copy
import itertools

from muster.codec.fields import format_time
from muster.codec.kinds import BY_NAME
from muster.engine.engine import Engine
from muster.engine.events import Answer, Configured, Gone, Leading, Seen, Serving, Synced
from muster.framework.intents import (
    Bind,
    Create,
    Evict,
    Log,
    Patch,
    PatchStatus,
    Read,
    RecordEvent,
    SetPodCondition,
    WakeAt,
)
from muster.profile import parse
from muster.sandbox.objects import APP, queue
from muster.state.settings import Settings

START = 1_800_000_000.0


def configuration(actions="", shares="proportion", *more):
    """The default plugins, with further actions after allocate, and further plugins as YAML flow entries."""
    plugins = ["name: overcommit", "name: predicates", f"name: {shares}", "name: nodeorder", *more]
    return f"""
actions: enqueue, allocate, {actions}, backfill
tiers:
- plugins: [{{name: priority}}, {{name: gang}}, {{name: conformance}}]
- plugins: [{", ".join(f"{{{each}}}" for each in plugins)}]
"""


def merged(body, patch):
    if not isinstance(patch, dict):
        return patch
    body = body if isinstance(body, dict) else {}
    return {
        key: merged(body.get(key), patch[key]) if key in patch else body[key]
        for key in {**body, **patch}
        if patch.get(key, 0) is not None
    }


class World:
    """Bound pods start running at once. Evicted pods stay, terminating, until `reap`."""

    engine_type = Engine

    def __init__(self, *bodies, config="", **settings):
        self.now = START
        self.objects = {}
        self.intents = []
        self.refuse = lambda intent: None
        """Set it to answer a request with a (status, message) instead of carrying it out."""
        self.expect_errors = False
        self._numbers = itertools.count(1)
        self._settings, self._profile = (Settings(**settings), parse(config) if isinstance(config, str) else config)
        self.restart(settle=False)
        self.add(queue("default"), *bodies)

    def restart(self, settle=True):
        """A new leader, which knows only what the objects say."""
        self.engine = self.engine_type(self._settings)
        self._wake = None
        for body in self.objects.values():
            self._announce(body)
        for event in Configured(self._profile), Synced(True), Leading(True):
            self.engine.apply(event, self.now)
        if settle:
            self.settle()

    def serve(self, *names):
        """The same replica leads again, for these scheduler names."""
        for event in Leading(False), Serving(frozenset(names)), Leading(True):
            self.engine.apply(event, self.now)
        return self.settle()

    def configure(self, text):
        self._profile = parse(text)
        self.engine.apply(Configured(self._profile), self.now)
        self.settle()

    def add(self, *bodies):
        """Takes objects and lists of them, as `muster.sandbox.objects` makes them."""
        for body in itertools.chain.from_iterable(each if isinstance(each, list) else [each] for each in bodies):
            self._create(copy.deepcopy(body))
        return self.settle()

    def patch(self, kind, name, patch):
        self._write(self.get(kind, name), patch)
        return self.settle()

    def finish(self, name, phase="Succeeded", **status):
        for pod in self.pods(name):
            if pod["spec"].get("nodeName"):
                self._write(pod, {"status": {"phase": phase, **status}})
        return self.settle()

    def terminate(self, name):
        for pod in self.pods(name):
            self._terminate(pod)
        return self.settle()

    def delete(self, name, kind="Pod"):
        for body in self.pods(name) if kind == "Pod" else [self.get(kind, name)]:
            self._remove(body)
        return self.settle()

    def reap(self):
        """Every terminating pod gets a last phase, as from a kubelet, and is then gone."""
        for body in [each for each in self.objects.values() if "deletionTimestamp" in each["metadata"]]:
            if body["kind"] == "Pod":
                self._write(body, {"status": {"phase": "Failed"}})
            self._remove(body)
        return self.settle()

    def wait(self, seconds=2.0):
        """Lets time pass. The default is long enough for every status to be written."""
        until = self.now + seconds
        while self._wake is not None and self._wake <= until:
            self.now, self._wake = max(self.now, self._wake), None
            self.settle()
        self.now = until
        return self.settle()

    def settle(self):
        for _ in range(10_000):
            if not self.engine.pending(self.now):
                assert not [difference for found in self.engine.audit() for difference in found]
                return self
            for intents in self.engine.step(self.now):
                for intent in intents:
                    self._carry_out(intent)
        raise AssertionError("the engine never comes to rest")

    def get(self, kind, name):
        return next(each for each in self.objects.values() if (each["kind"], each["metadata"]["name"]) == (kind, name))

    def pods(self, name):
        """The pods that were made together under that name, or the one pod that has it."""
        pods = (each for each in self.objects.values() if each["kind"] == "Pod")
        return [
            each for each in pods if name in (each["metadata"]["name"], each["metadata"].get("labels", {}).get(APP))
        ]

    def nodes_of(self, name):
        """The nodes of those that are bound, have not finished and are not terminating, in order."""
        live = (each for each in self.pods(name) if each["status"]["phase"] in ("Pending", "Running"))
        return sorted(
            p["spec"]["nodeName"] for p in live if "nodeName" in p["spec"] and "deletionTimestamp" not in p["metadata"]
        )

    def bound(self, *names):
        counts = tuple(len(self.nodes_of(name)) for name in names)
        return counts if len(names) > 1 else counts[0]

    def evicted(self):
        return sorted({each.pod.name for each in self.intents if isinstance(each, Evict)})

    def phase(self, name):
        return self.wait().get("PodGroup", name).get("status", {}).get("phase")

    def reason(self, name):
        return self._condition(name)["reason"]

    def message(self, name):
        """What its first waiting pod says, or its PodGroup if it has no such pod."""
        return self._condition(name)["message"]

    def events(self, name):
        self.wait()
        return [each.message for each in self.intents if isinstance(each, RecordEvent) and each.target.name == name]

    def _condition(self, name):
        self.wait()
        waiting = [
            each
            for each in self.pods(name)
            if "nodeName" not in each["spec"] and not each["spec"].get("schedulingGates")
        ]
        return (waiting[0] if waiting else self.get("PodGroup", name))["status"]["conditions"][0]

    def _create(self, body):
        body["metadata"] |= {"uid": f"uid-{next(self._numbers)}", "creationTimestamp": format_time(self.now)}
        if body["kind"] == "Pod":
            spec = body["spec"]
            body.setdefault("status", self._running() if spec.get("nodeName") else {"phase": "Pending"})
            if "priorityClassName" in spec:
                named = self.get("PriorityClass", spec["priorityClassName"])
                spec |= {"priority": named["value"], "preemptionPolicy": named.get("preemptionPolicy")}
        self._write(body, {})

    def _running(self):
        return {
            "phase": "Running",
            "startTime": format_time(self.now),
            "conditions": [{"type": "Ready", "status": "True"}],
        }

    def _write(self, body, patch):
        body = merged(body, patch)
        body["metadata"] = body["metadata"] | {"resourceVersion": str(next(self._numbers))}
        self.objects[body["metadata"]["uid"]] = body
        self._announce(body)

    def _announce(self, body):
        self.engine.apply(Seen(BY_NAME[body["apiVersion"], body["kind"]].decode(body)), self.now)

    def _terminate(self, pod, grace=None):
        grace = grace or pod["spec"].get("terminationGracePeriodSeconds", 30)
        self._write(pod, {"metadata": {"deletionTimestamp": format_time(self.now + grace)}})

    def _remove(self, body):
        del self.objects[body["metadata"]["uid"]]
        self.engine.apply(Gone(BY_NAME[body["apiVersion"], body["kind"]].ref(body)), self.now)

    def _carry_out(self, intent):
        self.intents.append(intent)
        match intent:
            case WakeAt(time):
                self._wake = time
            case Log(level="error"):
                assert self.expect_errors, intent.fields.get("exception", intent)
            case Bind() | Evict() | Read() | Patch() | Create():
                self.engine.apply(Answer(intent, *(self.refuse(intent) or self._serve(intent))), self.now)
            case PatchStatus(target, patch) if target.uid in self.objects:
                self._write(self.objects[target.uid], patch)
            case SetPodCondition(pod, version, reason, message) if pod.uid in self.objects:
                condition = {"type": "PodScheduled", "status": "False", "reason": reason, "message": message}
                if self.objects[pod.uid]["metadata"]["resourceVersion"] == str(version):
                    self._write(self.objects[pod.uid], {"status": {"conditions": [condition]}})

    def _serve(self, request):
        if isinstance(request, Create):
            self._create(merged(request.body, {"metadata": {"namespace": request.target.namespace}}))
            return 201, ""
        body = self.objects.get((request.pod if isinstance(request, Bind | Evict) else request.target).uid)
        if body is None:
            return 404, "not found"
        match request:
            case Bind() if "nodeName" in body["spec"]:
                return 409, "already assigned"
            case Bind(node=node, dry_run=False, annotations=marks):
                self._write(
                    body, {"metadata": {"annotations": marks}, "spec": {"nodeName": node}, "status": self._running()}
                )
            case Evict(grace=grace):
                self._terminate(body, grace)
            case Read():
                self._announce(body)
            case Patch(body={"metadata": {"resourceVersion": version}}) if (
                version != body["metadata"]["resourceVersion"]
            ):
                return 409, "the object has been modified"
            case Patch(body=patch):
                self._write(body, patch)
        return 200, ""
