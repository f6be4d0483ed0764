"""All of the controllers, behind the one object that a host drives."""

from collections.abc import Collection
from typing import ClassVar

from muster.codec.fields import Json
from muster.codec.jobs import COMMAND, VOLCANO_JOB
from muster.codec.kind import Kind
from muster.codec.kinds import BY_NAME
from muster.controllers.api import POD, POD_GROUP, PRIORITY_CLASS, QUEUE, JsonReply, Request
from muster.controllers.command_controller import CommandController
from muster.controllers.group_controller import GroupController
from muster.controllers.job_controller import JobController
from muster.controllers.object_cache import ObjectCache
from muster.controllers.queue_controller import QueueController
from muster.controllers.runner import Runner
from muster.model.cluster import Owner
from muster.model.objects import Time
from muster.state.settings import VOLCANOS_NAME


class Controllers:
    KINDS: ClassVar[tuple[Kind, ...]] = (
        *(BY_NAME[name] for name in (PRIORITY_CLASS, QUEUE, POD_GROUP, POD, *sorted(Owner.KINDS))),
        VOLCANO_JOB,
        COMMAND,
    )

    def __init__(self, scheduler_names: Collection[str], command_namespaces: Collection[str]) -> None:
        """Pods of these schedulers get automatic PodGroups, and only these namespaces command Queues."""
        runner = self._runner = Runner()
        cache = self._cache = ObjectCache(runner)
        queues = QueueController(runner, cache, opens_new=VOLCANOS_NAME in scheduler_names)
        jobs = JobController(runner, cache, queues)
        commands = CommandController(runner, cache, jobs, queues, frozenset(command_namespaces))
        groups = GroupController(runner, cache, frozenset(scheduler_names))
        self._parts = cache, queues, jobs, commands, groups

    def observe(self, kind: Kind, body: Json) -> None:
        meta = body["metadata"]
        if kind.name == "Pod" and "ownerReferences" not in meta and not self._cache.knows(meta["uid"]):
            return
        try:
            self._cache.update_from_watch(kind.key, body)
        except Exception as error:  # No object stops the controllers, even one that meets a bug of ours.
            self._runner.exceptions.append((f"reading {kind.name} {meta.get('name')}", error))

    def forget(self, kind: Kind, uid: str) -> None:
        self._cache.deleted(kind.key, uid)

    def lead(self, leading: bool) -> None:
        """Either change drops the work in flight, and later answers to it are ignored."""
        if leading != self._runner.active:
            self._runner.reset(active=leading)
            for part in self._parts if leading else ():
                part.resume()

    def step(self, now: Time) -> list[Request]:
        """Does a bounded amount of work. Each request must be sent at most once, and must be answered."""
        return self._runner.step(now)

    def receive_reply(self, request: Request, status: int, body: Json) -> None:
        """The status is 0 if the request was dropped or timed out."""
        self._runner.receive_reply(request, JsonReply(status, body))

    @property
    def wake_at(self) -> Time | None:
        """When to step again though nothing else happens."""
        return self._runner.wake_at

    def drain_exceptions(self) -> list[tuple[str, Exception]]:
        """Bugs that were survived, with what was being done, for the log."""
        exceptions, self._runner.exceptions = self._runner.exceptions, []
        return exceptions
