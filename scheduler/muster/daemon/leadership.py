"""Decides when this replica may write: while it holds the Lease, and Volcano is not doing the same work."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence

import structlog

from muster.codec.volcano import CONTROLLER, SCHEDULER, flags_of, is_running
from muster.kube.client import ApiClient, Json
from muster.kube.collection import Collection
from muster.kube.informers import WatchSet
from muster.kube.lease import Lease, Term
from muster.kube.list_differ import Identity
from muster.kube.notifier import ChangeNotifier
from muster.kube.watch import Watch
from muster.kube.writer import Writer
from muster.state.settings import VOLCANOS_NAME

log = structlog.get_logger()

CONTROLLERS_LEASE = "vc-controller-manager"

Names = frozenset[str]
"""Names the work that a leader does: some scheduler names, or the controllers' Lease for all of their work."""


class VolcanoDeployments:
    """Watches Volcano's Deployments. By default its chart takes no Lease, so a Lease would not keep us apart."""

    def __init__(self, api: ApiClient, notifier: ChangeNotifier) -> None:
        selectors = {"labelSelector": f"app in ({SCHEDULER},{CONTROLLER})"}
        self.watch = Watch(api, Collection("apps/v1", "deployments", selectors=selectors), self, notifier.notify)
        self._notifier = notifier
        self._running: dict[str, tuple[str, Names]] = {}

    def serving(self, names: Names) -> dict[str, str]:
        """Maps each of these names that a running Deployment serves to that Deployment."""
        return {name: deployment for deployment, served in self._running.values() for name in sorted(names & served)}

    def changed(self, body: Json) -> None:
        metadata = body["metadata"]
        self._running.pop(metadata["uid"], None)
        if is_running(body):
            served = {CONTROLLERS_LEASE}
            if metadata["labels"]["app"] == SCHEDULER:
                served = {VOLCANOS_NAME, *(value for flag, value in flags_of(body) if flag == "scheduler-name")}
            self._running[metadata["uid"]] = "{namespace}/{name}".format(**metadata), frozenset(served)
        self._notifier.notify()

    def deleted(self, identity: Identity) -> None:
        self._running.pop(identity.uid, None)
        self._notifier.notify()


class NoElection:
    """Stands in for the Lease when there is no election."""

    def __init__(self, changed: Callable[[], None]) -> None:
        self.term: Term | None = None
        self.tried = False
        self.error = ""
        self._changed = changed

    async def run(self) -> None:
        self.term, self.tried = Term(time.monotonic()), True
        self._changed()

    async def release(self) -> None:
        if self.term:
            self.term.end()
        self.term = None
        self._changed()


Election = Lease | NoElection


class Leadership:
    """Campaigns for those of `names` that Volcano does not serve. `elect` makes the election for a Lease."""

    def __init__(
        self,
        role: str,
        names: Names,
        elect: Callable[[str], Election],
        volcano: VolcanoDeployments | None,
        notifier: ChangeNotifier,
    ) -> None:
        self.role = role
        self.names: Names = frozenset()
        """The names that we serve while we lead."""
        self._wanted = names
        self._elect = elect
        self._volcano = volcano
        self._notifier = notifier
        self._election: Election | None = None

    @property
    def term(self) -> Term | None:
        return self._election.term if self._election else None

    @property
    def served_by_volcano(self) -> dict[str, str]:
        """Maps each name that we leave to Volcano to the Deployment that serves it."""
        return self._volcano.serving(self._wanted) if self._volcano else {}

    @property
    def error(self) -> str:
        """Says why this standby could not take the Lease if it had to, or is "" if it could."""
        return self._election.error if self._election and not self.term else ""

    @property
    def first_attempt_done(self) -> bool:
        """Says whether the first attempt to take the Lease is over, whatever its result."""
        return bool(self._election and self._election.tried) or not self._unserved_names()

    async def terms(self, watch_set: WatchSet, writer: Writer, written: Sequence[Watch]) -> AsyncIterator[Term]:
        """Yields each term once the `written` watches show everything that was written in earlier terms."""
        settled = 0.0
        while True:
            term = await self._notifier.wait_for(lambda: self.term)
            for watch in written:
                watch.refresh(max(term.began, settled))
            if await self._in_sync(watch_set, term):
                yield term
            await writer.wait_for_in_flight(term)
            settled = time.monotonic()

    async def _in_sync(self, watch_set: WatchSet, term: Term) -> bool:
        await self._notifier.wait_for(lambda: watch_set.synced or self.term is not term)
        return self.term is term

    async def run(self) -> None:
        while True:
            await self._notifier.wait_for(lambda: not self._volcano or self._volcano.watch.synced)
            self.names = self._unserved_names()
            for name, deployment in self.served_by_volcano.items():
                log.warning(
                    f"standing by: Volcano's Deployment {deployment} is running; scale it to 0 to hand over",
                    role=self.role,
                    name=name,
                )
            await (self._campaign() if self.names else self._notifier.wait_for(self._unserved_names))

    def _unserved_names(self) -> Names:
        return self._wanted.difference(self.served_by_volcano)

    async def _campaign(self) -> None:
        # Volcano names its Lease after its scheduler name, or `volcano` if it has several. We do the same, but
        # while Volcano serves some of our names, the Lease `volcano` may be its own.
        several = len(self.names) > 1 and self.names == self._wanted
        self._election = election = self._elect(VOLCANOS_NAME if several else min(self.names))
        campaign = asyncio.create_task(election.run())
        try:
            await self._notifier.wait_for(lambda: self._unserved_names() != self.names)
        finally:
            campaign.cancel()
            await election.release()
