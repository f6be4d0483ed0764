"""Who may write: the holder of a Lease, while Volcano's own Deployment for that work is not running."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable

import structlog

from muster.daemon.bell import Bell
from muster.daemon.feeds import View
from muster.kube.api import Api, Json
from muster.kube.lease import Lease, Term
from muster.kube.mirror import Identity
from muster.kube.operator import Collection
from muster.kube.watch import Watch
from muster.kube.writer import Writer

log = structlog.get_logger()

SCHEDULER = "volcano-scheduler"
CONTROLLER = "volcano-controller"


class Volcano:
    """Volcano's Deployments. Its Helm default takes no Lease, so a Lease alone would not keep us apart."""

    def __init__(self, api: Api, bell: Bell) -> None:
        selectors = {"labelSelector": f"app in ({SCHEDULER},{CONTROLLER})"}
        self.watch = Watch(api, Collection("apps/v1", "deployments", selectors=selectors), self, bell.ring)
        self._bell = bell
        self._running: dict[str, tuple[str, str]] = {}

    def running(self, app: str) -> str:
        """The name of a running Deployment with that label, if there is one."""
        return next((name for label, name in self._running.values() if label == app), "")

    def changed(self, body: Json) -> None:
        metadata = body["metadata"]
        self._running.pop(metadata["uid"], None)
        if body["spec"].get("replicas") or body.get("status", {}).get("replicas"):
            self._running[metadata["uid"]] = (
                metadata["labels"]["app"],
                "{namespace}/{name}".format(**metadata),
            )
        self._bell.ring()

    def deleted(self, identity: Identity) -> None:
        self._running.pop(identity.uid, None)
        self._bell.ring()


class Unopposed:
    """Stands in for the Lease when there is no election."""

    def __init__(self, changed: Callable[[], None]) -> None:
        self.term: Term | None = None
        self.tried = False
        self.trouble = ""
        self._changed = changed

    async def run(self) -> None:
        self.term, self.tried = Term(time.monotonic()), True
        self._changed()

    async def release(self) -> None:
        if self.term:
            self.term.end()
        self.term = None
        self._changed()


class Leadership:
    def __init__(self, role: str, lease: Lease | Unopposed, bell: Bell, volcano: Volcano | None, app: str) -> None:
        self.role = role
        self._lease = lease
        self._bell = bell
        self._volcano = volcano
        self._app = app

    @property
    def term(self) -> Term | None:
        return self._lease.term

    @property
    def rival(self) -> str:
        return self._volcano.running(self._app) if self._volcano else ""

    @property
    def trouble(self) -> str:
        """Why we could not lead if it came to that."""
        return "" if self.term else self._lease.trouble

    @property
    def decided(self) -> bool:
        """Whether the first campaign is over, one way or the other."""
        return self._lease.tried or bool(self.rival)

    async def terms(self, view: View, writer: Writer, written: Callable[[Collection], bool]) -> AsyncIterator[Term]:
        """Each term, once `view` shows all that earlier leaders, we among them, wrote to those collections."""
        settled = 0.0
        while True:
            term = await self._bell.until(lambda: self.term)
            for watch in view.watches:
                if written(watch.collection):
                    watch.refresh(max(term.began, settled))
            if await self._in_sync(view, term):
                yield term
            await writer.settle(term)
            settled = time.monotonic()

    async def _in_sync(self, view: View, term: Term) -> bool:
        await self._bell.until(lambda: view.synced or self.term is not term)
        return self.term is term

    async def run(self) -> None:
        while True:
            await self._bell.until(lambda: not self._volcano or self._volcano.watch.synced)
            if self.rival:
                log.warning(
                    f"standing by: Volcano's Deployment {self.rival} is running; scale it to 0 to hand over",
                    role=self.role,
                )
                await self._bell.until(lambda: not self.rival)
                continue
            campaign = asyncio.create_task(self._lease.run())
            try:
                await self._bell.until(lambda: self.rival)
            finally:
                campaign.cancel()
                await self._lease.release()
