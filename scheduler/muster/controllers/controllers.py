"""Puts all of the controllers behind the one object that a host drives."""

from collections.abc import Collection
from typing import ClassVar

from muster.codec.cluster import NODE
from muster.codec.fields import Json
from muster.codec.jobs import COMMAND, CRON_JOB, JOB_FLOW, JOB_TEMPLATE, VOLCANO_JOB
from muster.codec.kind import Kind
from muster.codec.kinds import BY_NAME
from muster.codec.topology import HYPER_NODE
from muster.controllers.api import POD, POD_GROUP, PRIORITY_CLASS, QUEUE, JsonReply, Request
from muster.controllers.command_controller import CommandController
from muster.controllers.cron.controller import CronJobController
from muster.controllers.discovery import DiscoveryController
from muster.controllers.flow.controller import JobFlowController
from muster.controllers.group_controller import GroupController
from muster.controllers.job_controller import JobController
from muster.controllers.object_cache import ObjectCache
from muster.controllers.queue_controller import QueueController
from muster.controllers.runner import Runner
from muster.model.cluster import Owner
from muster.model.objects import Ref, Time
from muster.state.settings import VOLCANOS_NAME


class Controllers:
    KINDS: ClassVar[tuple[Kind, ...]] = (
        *(BY_NAME[name] for name in (PRIORITY_CLASS, QUEUE, POD_GROUP, POD, *sorted(Owner.KINDS))),
        VOLCANO_JOB,
        COMMAND,
        CRON_JOB,
        JOB_TEMPLATE,
        JOB_FLOW,
        NODE,
        HYPER_NODE,
    )

    def __init__(
        self, scheduler_names: Collection[str], command_namespaces: Collection[str], default_queue: str = "default"
    ) -> None:
        """Creates the controllers, which do nothing until `lead` is called.

        Only pods of `scheduler_names` get automatic PodGroups, and a Command for a Queue is obeyed only if it is in one
        of `command_namespaces`.
        """
        runner = self._runner = Runner()
        cache = self._cache = ObjectCache(runner)
        queues = QueueController(runner, cache, default_queue, opens_new=VOLCANOS_NAME in scheduler_names)
        jobs = JobController(runner, cache, queues)
        commands = CommandController(runner, cache, jobs, queues, frozenset(command_namespaces))
        groups = GroupController(runner, cache, frozenset(scheduler_names))
        cron_jobs, flows = CronJobController(runner, cache), JobFlowController(runner, cache)
        self._discovery = DiscoveryController(runner, cache)
        self._parts = cache, queues, jobs, commands, groups, cron_jobs, flows, self._discovery

    def observe(self, kind: Kind, body: Json) -> None:
        meta = body["metadata"]
        if kind.name == "Pod" and "ownerReferences" not in meta and not self._cache.knows(meta["uid"]):
            return
        try:
            self._cache.update_from_watch(kind.key, body)
        except Exception as error:  # A bug that one object triggers must not stop the controllers.
            self._runner.exceptions.append((f"reading {kind.name} {meta.get('name')}", error))

    def configure(self, configmap: Ref, data: dict[str, str]) -> None:
        """Takes the contents of Volcano's ConfigMap for its controllers."""
        self._discovery.configure(configmap, data)

    def forget(self, kind: Kind, uid: str) -> None:
        self._cache.deleted(kind.key, uid)

    def lead(self, leading: bool) -> None:
        """Starts or stops the controllers. Both drop the work in flight, and later replies to it are ignored."""
        if leading != self._runner.active:
            self._runner.reset(active=leading)
            for part in self._parts if leading else ():
                part.resume()

    def step(self, now: Time) -> list[Request]:
        """Does a bounded amount of work, and returns the requests to send.

        The host must send each of them at most once, and must call `receive_reply` for each.
        """
        return self._runner.step(now)

    def receive_reply(self, request: Request, status: int, body: Json) -> None:
        """Takes the reply to a request. The status is 0 if the request was dropped or timed out."""
        self._runner.receive_reply(request, JsonReply(status, body))

    @property
    def wake_at(self) -> Time | None:
        """Returns the time at which `step` must be called again, even if nothing else has happened."""
        return self._runner.wake_at

    def drain_exceptions(self) -> list[tuple[str, Exception]]:
        """Returns the unexpected exceptions caught since the last call, each with what was being done, for the log."""
        exceptions, self._runner.exceptions = self._runner.exceptions, []
        return exceptions
