"""Puts the parts together, starts them in order, and stops them in order."""

import asyncio
import secrets
import socket

import structlog

from muster.daemon.configuration import FromConfigMap, FromFile
from muster.daemon.controllers import ControllerHost
from muster.daemon.leadership import CONTROLLERS_LEASE, Election, Leadership, Names, NoElection, Volcano
from muster.daemon.options import Options
from muster.daemon.scheduler import Scheduler
from muster.kube.api import Api
from muster.kube.informers import SharedInformers
from muster.kube.lease import Lease
from muster.kube.notifier import ChangeNotifier
from muster.kube.watch import Watch
from muster.kube.writer import Urgency, Writer

log = structlog.get_logger()

_FINISH_BINDS_S = 18.0
_FINISH_REPORTS_S = 1.0
_RELEASE_S = 4.0


class Daemon:
    def __init__(self, options: Options, api: Api) -> None:
        self.options = options
        self.writer = Writer(api, options.qps, options.burst)
        self.leaderships: list[Leadership] = []
        self._api = api
        self._identity = f"{socket.gethostname()}_{secrets.token_hex(6)}"
        self._bell = bell = ChangeNotifier()
        # While binds are queued, a pod that is heard of later is bound no later.
        self._feeds = feeds = SharedInformers(api, bell, can_wait=lambda: self.writer.backlog(Urgency.SCHEDULING) > 0)
        self._volcano = None if options.shadow else Volcano(api, bell)
        self._rivals = [self._volcano.watch] if self._volcano else []
        self.configuration = (
            FromFile(options.configuration_file, bell)
            if options.configuration_file
            else FromConfigMap(api, options.namespace, options.configmap, bell)
        )
        leadership = self._leadership("scheduler", options.settings.scheduler_names)
        self.scheduler = Scheduler(
            options, feeds, self._rivals, self.configuration, leadership, self.writer, bell, self._identity
        )
        self._controllers = None
        if options.controllers and not options.shadow:
            leadership = self._leadership("controllers", frozenset({CONTROLLERS_LEASE}))
            self._controllers = ControllerHost(options, feeds, self._rivals, leadership, self.writer, bell)

    @property
    def watches(self) -> list[Watch]:
        return [*self._rivals, *self.configuration.watches, *self._feeds.watches]

    async def trouble(self) -> str:
        """Why this replica could not schedule if it led. A standby is ready."""
        unconfigured = "" if self.configuration.profile else self.configuration.mistake or "no configuration"
        return self.scheduler.view.trouble() or unconfigured or self.leaderships[0].trouble

    async def run(self, stop: asyncio.Event) -> None:
        async with asyncio.TaskGroup() as group:
            deciding = [group.create_task(self.scheduler.run_sessions())]
            if self._controllers:
                deciding.append(group.create_task(self._controllers.run()))
            campaigns = [group.create_task(each.run()) for each in self.leaderships]
            watching = [self._watch(), self.configuration.run(), self.scheduler.follow_leadership()]
            rest = [group.create_task(each) for each in (*watching, *(each.run() for each in self._rivals))]
            await stop.wait()
            log.info("stopping", binds=self.writer.backlog(Urgency.SCHEDULING))
            _cancel(deciding)
            await self._finish_writes()
            _cancel(campaigns)
            await asyncio.wait(campaigns, timeout=_RELEASE_S)
            _cancel(campaigns + rest)

    async def _watch(self) -> None:
        # A listing that begins after we lead already shows the last leader's binds, so one is enough.
        await self._bell.until(lambda: all(each.decided for each in self.leaderships))
        await self._feeds.run()

    async def _finish_writes(self) -> None:
        """Binds that are still queued go too: their gangs would be left half bound."""
        await self.writer.drain(Urgency.SCHEDULING, _FINISH_BINDS_S)
        await self.writer.drain(Urgency.EVENTS, _FINISH_REPORTS_S)

    def _leadership(self, role: str, names: Names) -> Leadership:
        self.leaderships.append(Leadership(role, names, self._election, self._volcano, self._bell))
        return self.leaderships[-1]

    def _election(self, lease: str) -> Election:
        timing, ring = self.options.election, self._bell.ring
        if not timing or self.options.shadow:
            return NoElection(ring)
        return Lease(self._api, self.options.lease_namespace, lease, self._identity, timing, ring)


def _cancel(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
