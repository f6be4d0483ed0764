"""Elects a leader through a Lease. It follows client-go's rules, so that it can compete with Volcano for one."""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

import structlog

from muster.codec.paths import path_of
from muster.kube.client import ApiClient, ApiError, Json, Reply
from muster.kube.throttled_log import warn_throttled

log = structlog.get_logger()

_LEASES = "coordination.k8s.io/v1", "leases"


@dataclass(frozen=True)
class Timing:
    """The timing of an election, in seconds.

    A standby waits for `duration` before it takes over. The leader stops writing sooner, after `renew_deadline`.
    """

    duration: float = 15.0
    renew_deadline: float = 10.0
    retry_period: float = 2.0


@dataclass(eq=False)
class Term:
    """One unbroken period as leader, measured on the monotonic clock. A term that has ended never resumes."""

    began: float
    ends: float = math.inf
    exclusive_until: float = math.inf
    """No other replica can become the leader before this time."""
    needed_until: float = 0.0

    def is_active(self) -> bool:
        return time.monotonic() < self.ends

    def end(self) -> None:
        self.ends = 0.0

    def allowed_timeout(self, seconds: float) -> float:
        """Returns how many of `seconds` a request may take without landing in another replica's term.

        If that is fewer than were asked for, the next renewal lengthens the Lease, so that a retry may have them all.
        """
        now = time.monotonic()
        if now + seconds > self.exclusive_until:
            self.needed_until = max(self.needed_until, now + 2 * seconds)
        return min(seconds, self.exclusive_until - now)


class Lease:
    """Competes for a Lease while `run` runs. `term` is set while we lead, and `changed` is called when it changes."""

    def __init__(
        self, api: ApiClient, namespace: str, name: str, identity: str, timing: Timing, changed: Callable[[], None]
    ) -> None:
        self.term: Term | None = None
        self.holder = ""
        self.tried = False
        self.error = ""
        self._api = api
        self._metadata = {"namespace": namespace, "name": name}
        self._collection = path_of(*_LEASES, namespace)
        self._path = path_of(*_LEASES, namespace, name)
        self._identity = identity
        self._timing = timing
        self._changed = changed
        self._record: Json = {}
        self._record_seen = 0.0
        self._expiry: asyncio.TimerHandle | None = None

    async def run(self) -> None:
        while True:
            try:
                await self._campaign()
                self.error = ""
            except ApiError as error:
                self.error = error.line()
                warn_throttled(self.error, error.topic, lease=self._metadata["name"])
            if not self.tried:
                self.tried = True
                self._changed()
            await asyncio.sleep(self._retry_delay())

    async def release(self) -> None:
        """Gives up the Lease, so that the next replica need not wait for it to expire. Cancel `run` first."""
        self._step_down()
        self.error = ""
        with contextlib.suppress(ApiError):
            # The first try can lose to our own last renewal.
            while self.holder == self._identity and await self._read() and self.holder == self._identity:
                await self._write({"holderIdentity": "", "leaseDurationSeconds": 1})

    async def _campaign(self) -> None:
        if self.term and await self._acquire_or_renew():
            return
        await self._read()
        if self.holder and self.holder != self._identity:
            self._step_down()
            if self._seconds_left() > 0:
                return
        await self._acquire_or_renew()

    def _seconds_left(self) -> float:
        """Returns how long the Lease has left, counted from when we saw it change, because clocks may differ."""
        duration: float = self._record.get("spec", {}).get("leaseDurationSeconds") or 0
        return self._record_seen + duration - time.monotonic()

    def _retry_delay(self) -> float:
        left = self._seconds_left()
        return min(left, self._timing.retry_period) if left > 0 else self._timing.retry_period

    async def _read(self) -> bool:
        reply = await self._send("GET", self._path)
        if reply.status != 404:
            self._observe(self._api.checked(self._path, reply).json())
        elif self._record:
            # The holder of a deleted Lease may not know that yet, so we still wait for it to expire.
            self._record = self._record | {"metadata": self._metadata}
        return reply.ok

    async def _acquire_or_renew(self) -> bool:
        asked = time.monotonic()
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        needed = self.term.needed_until - asked if self.term else 0
        duration = max(1, round(self._timing.duration), math.ceil(needed))
        spec = {"holderIdentity": self._identity, "leaseDurationSeconds": duration, "renewTime": now}
        if self.holder != self._identity:
            transitions = self._record.get("spec", {}).get("leaseTransitions", -1) + 1
            spec |= {"acquireTime": now, "leaseTransitions": transitions}
        won = await self._write(spec)
        if won:
            self._extend(asked + self._timing.renew_deadline, asked + duration)
        return won

    async def _write(self, spec: Json) -> bool:
        metadata = self._record.get("metadata", self._metadata)
        body = {"metadata": metadata, "spec": self._record.get("spec", {}) | spec}
        exists = "resourceVersion" in metadata
        reply = await self._send("PUT" if exists else "POST", self._path if exists else self._collection, body)
        if reply.status == 409 or (exists and reply.status == 404):
            return False
        self._observe(self._api.checked(self._path, reply).json())
        return True

    async def _send(self, method: str, path: str, body: Json | None = None) -> Reply:
        return await self._api.send_once(method, path, body, timeout=self._timing.renew_deadline / 2)

    def _observe(self, record: Json) -> None:
        if record.get("spec") != self._record.get("spec"):
            self._record_seen = time.monotonic()
        self._record = record
        before, self.holder = self.holder, record.get("spec", {}).get("holderIdentity") or ""
        if self.holder not in (before, self._identity, ""):
            log.info("standing by: another replica leads", lease=self._metadata["name"], leader=self.holder)

    def _extend(self, until: float, exclusive_until: float) -> None:
        if self.term and not self.term.is_active():
            self._step_down()
        if self._expiry:
            self._expiry.cancel()
        self._expiry = asyncio.get_running_loop().call_later(until - time.monotonic(), self._step_down)
        if self.term:
            self.term.ends, self.term.exclusive_until = until, exclusive_until
        else:
            self.term = Term(time.monotonic(), until, exclusive_until)
            log.info("leading", lease=self._metadata["name"], identity=self._identity)
            self._changed()

    def _step_down(self) -> None:
        if self.term:
            self.term.end()
            self.term = None
            log.info("no longer leading", lease=self._metadata["name"])
            self._changed()
