"""Carries out Commands. Each is deleted before it is carried out, so that none is carried out twice."""

from collections.abc import Collection
from typing import NamedTuple

from muster.codec.fields import EMPTY, Json
from muster.codec.jobs import REQUEUED
from muster.controllers import api
from muster.controllers.api import COMMAND, JOB, QUEUE, Steps
from muster.controllers.job_controller import JobController
from muster.controllers.names import is_subdomain
from muster.controllers.object_cache import ObjectCache, version_of
from muster.controllers.queue_controller import CLOSE_QUEUE, OPEN_QUEUE, QueueController
from muster.controllers.runner import Runner
from muster.controllers.spec import PARTIAL_RESTARTS, Action
from muster.model.objects import Ref

_ACTIONS = {
    JOB: tuple(each for each in Action if each not in PARTIAL_RESTARTS),
    QUEUE: (OPEN_QUEUE, CLOSE_QUEUE),
}


class _Command(NamedTuple):
    version: int
    ref: Ref
    action: str
    target: Ref
    reason: str


class CommandController:
    def __init__(
        self,
        runner: Runner,
        cache: ObjectCache,
        jobs: JobController,
        queues: QueueController,
        trusted: Collection[str],
    ) -> None:
        self._runner, self._cache, self._jobs, self._queues = runner, cache, jobs, queues
        self._trusted = trusted
        self._by_namespace: dict[str, dict[str, _Command]] = {}
        self._namespaces: dict[str, str] = {}
        cache.subscribe(COMMAND, self._observe, self._forget)

    def resume(self) -> None:
        for namespace, commands in self._by_namespace.items():
            # A listing is sorted by name, so the order in which the Commands were made has to be restored.
            self._by_namespace[namespace] = dict(sorted(commands.items(), key=lambda item: item[1].version))
            self._wake(namespace)

    def _wake(self, namespace: str) -> None:
        self._runner.wake((self._reconcile, namespace, namespace))

    def _observe(self, body: Json) -> bool:
        meta, target = body["metadata"], body.get("target") or EMPTY
        namespace, uid = meta["namespace"], meta["uid"]
        kind = target.get("apiVersion", ""), target.get("kind", "")
        self._forget(uid)
        if "deletionTimestamp" in meta:
            return False
        self._namespaces[uid] = namespace
        self._by_namespace.setdefault(namespace, {})[uid] = _Command(
            version_of(body),
            Ref(*COMMAND, namespace, meta["name"], uid),
            body.get("action", ""),
            Ref(*kind, "" if kind == QUEUE else namespace, target.get("name", ""), ""),
            body.get("reason", ""),
        )
        self._wake(namespace)
        return True

    def _forget(self, uid: str) -> None:
        if namespace := self._namespaces.pop(uid, None):
            del self._by_namespace[namespace][uid]
            if not self._by_namespace[namespace]:
                del self._by_namespace[namespace]

    def _reconcile(self, namespace: str) -> Steps[None]:
        while commands := self._by_namespace.get(namespace):
            command = next(iter(commands.values()))
            error = self._validation_error(command)
            target = None if error else (yield from self._cache.read(command.target))
            reply = yield from api.send(api.delete(command.ref))
            api.expect_gone(reply, command.ref)
            self._cache.deleted(COMMAND, command.ref.uid)
            if reply.ok and target:
                self._execute(command, api.ref_of(target))
            elif reply.ok:
                self._runner.report(command.ref, "CommandIgnored", error or f"target: there is no {command.target}")

    def _validation_error(self, command: _Command) -> str:
        target = command.target
        kind = target.api_version, target.kind
        if kind not in _ACTIONS:
            return f"target: is neither a Job of {JOB[0]} nor a Queue of {QUEUE[0]}"
        if not is_subdomain(target.name):
            return f"target.name: {target.name!r:.80} is not a name"
        if command.action not in _ACTIONS[kind]:
            return f"action: {command.action!r:.80} is not one of {', '.join(_ACTIONS[kind])}"
        if kind == QUEUE and command.ref.namespace not in self._trusted:
            return f"Commands for a Queue count only in the namespaces {', '.join(sorted(self._trusted))}"
        return ""

    def _execute(self, command: _Command, target: Ref) -> None:
        if target.kind == QUEUE[1]:
            self._queues.command(target.name, command.action)
        else:
            self._jobs.command(
                target, Action(command.action), f"Command {command.ref.name}", command.reason == REQUEUED
            )
