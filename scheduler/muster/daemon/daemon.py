"""Builds the daemon's parts, and starts and stops them in the right order."""

import asyncio
import secrets
import socket

import structlog

from muster.daemon.configuration import ConfigMapConfiguration, FileConfiguration
from muster.daemon.controllers import ControllerHost
from muster.daemon.leadership import CONTROLLERS_LEASE, Election, Leadership, Names, NoElection, VolcanoDeployments
from muster.daemon.options import Options
from muster.daemon.scheduler import Scheduler
from muster.kube.client import ApiClient
from muster.kube.informers import SharedInformers
from muster.kube.lease import Lease
from muster.kube.notifier import ChangeNotifier
from muster.kube.usage_store import UsageStore
from muster.kube.watch import Watch
from muster.kube.writer import Urgency, Writer

log = structlog.get_logger()

_FINISH_BINDS_S = 18.0
_FINISH_REPORTS_S = 1.0
_RELEASE_S = 4.0
_MANY_BINDS = 100


class Daemon:
    def __init__(self, options: Options, api: ApiClient) -> None:
        self.options = options
        self.writer = Writer(api, options.qps, options.burst)
        self.leaderships: list[Leadership] = []
        self._api = api
        self._identity = f"{socket.gethostname()}_{secrets.token_hex(6)}"
        self._notifier = notifier = ChangeNotifier()
        # While many binds are queued, events may wait: a new pod's bind would have to wait behind them anyway.
        self._informers = informers = SharedInformers(
            api, notifier, can_wait=lambda: self.writer.backlog(Urgency.SCHEDULING) > _MANY_BINDS
        )
        self._volcano = None if options.shadow else VolcanoDeployments(api, notifier)
        self._volcano_watches = [self._volcano.watch] if self._volcano else []
        self.configuration = (
            FileConfiguration(options.configuration_file, notifier)
            if options.configuration_file
            else ConfigMapConfiguration(api, options.namespace, options.configmap, notifier)
        )
        leadership = self._leadership("scheduler", options.settings.scheduler_names)
        self.scheduler = Scheduler(
            options,
            informers,
            self._volcano_watches,
            self.configuration,
            leadership,
            self.writer,
            notifier,
            self._identity,
            UsageStore(api, options.namespace, options.usage_configmap),
        )
        self._controllers = None
        if options.controllers and not options.shadow:
            leadership = self._leadership("controllers", frozenset({CONTROLLERS_LEASE}))
            self._controllers = ControllerHost(
                api, options, informers, self._volcano_watches, leadership, self.writer, notifier
            )

    @property
    def watches(self) -> list[Watch]:
        return [*self._volcano_watches, *self.configuration.watches, *self._informers.watches]

    async def readiness_error(self) -> str:
        """Returns why this replica could not schedule if it led, or "" if it could. A standby counts as ready."""
        unconfigured = "" if self.configuration.profile else self.configuration.error or "no configuration"
        return self.scheduler.watch_set.sync_error() or unconfigured or self.leaderships[0].error

    async def run(self, stop: asyncio.Event) -> None:
        async with asyncio.TaskGroup() as group:
            deciding = [group.create_task(self.scheduler.run_sessions())]
            if self._controllers:
                deciding.append(group.create_task(self._controllers.run()))
            campaigns = [group.create_task(each.run()) for each in self.leaderships]
            watching = [self._watch(), self.configuration.run(), self.scheduler.follow_leadership()]
            rest = [group.create_task(each) for each in (*watching, *(each.run() for each in self._volcano_watches))]
            await stop.wait()
            log.info("stopping", binds=self.writer.backlog(Urgency.SCHEDULING))
            _cancel(deciding)
            await self._finish_writes()
            _cancel(campaigns)
            await asyncio.wait(campaigns, timeout=_RELEASE_S)
            _cancel(campaigns + rest)

    async def _watch(self) -> None:
        # The first listing waits for the election. It then shows the last leader's binds, and need not be repeated.
        await self._notifier.wait_for(lambda: all(each.first_attempt_done for each in self.leaderships))
        await self._informers.run()

    async def _finish_writes(self) -> None:
        """Sends the queued binds before the daemon stops, because their gangs would otherwise be left half bound."""
        await self.writer.drain(Urgency.SCHEDULING, _FINISH_BINDS_S)
        await self.writer.drain(Urgency.EVENTS, _FINISH_REPORTS_S)

    def _leadership(self, role: str, names: Names) -> Leadership:
        self.leaderships.append(Leadership(role, names, self._election, self._volcano, self._notifier))
        return self.leaderships[-1]

    def _election(self, lease: str) -> Election:
        timing, notify = self.options.election, self._notifier.notify
        if not timing or self.options.shadow:
            return NoElection(notify)
        return Lease(self._api, self.options.lease_namespace, lease, self._identity, timing, notify)


def _cancel(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
