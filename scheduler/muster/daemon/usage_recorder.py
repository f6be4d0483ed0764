"""Gives a new leader the stored use, and stores use again whenever a rate has changed."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from muster.codec.usage import KEY, NewerFormatError, encode
from muster.engine.engine import Engine
from muster.engine.events import Event, UsageRestored
from muster.framework.intents import RecordEvent
from muster.kube.client import MERGE_PATCH, Reply
from muster.kube.lease import Term
from muster.kube.throttled_log import log_exception, warn_throttled
from muster.kube.usage_store import UsageStore
from muster.kube.writer import Call, Urgency, Write, Writer, retry_briefly
from muster.model.errors import InputError, MusterError
from muster.model.objects import Ref
from muster.model.usage import DAYS_KEPT, Days, UsageRecord, day_of

_POLL_S = 2.0
_BETWEEN_WRITES_S = 28.0
_FIRST_READ_S = 2.0
"""Scheduling waits no longer than this for the stored use."""


class UsageRecorder:
    def __init__(self, store: UsageStore, engine: Engine, writer: Writer, apply: Callable[[Event], None]) -> None:
        self.errors = 0
        self._store, self._usage, self._writer, self._apply = store, engine.usage, writer, apply
        self._is_restored = False
        self._saved_version: int | None = None
        self._warnings: list[RecordEvent] = []

    async def restore(self) -> None:
        """Called before a term's first session. If it fails, `run` tries again, and writes nothing until then."""
        self._is_restored = False
        await self._reporting_failure(asyncio.wait_for(self._restore(), _FIRST_READ_S))

    async def run(self, term: Term, warn: Callable[[RecordEvent], None]) -> None:
        """Keeps the store up to date until it is cancelled."""
        while True:
            while self._warnings:
                warn(self._warnings.pop())
            await asyncio.sleep(_POLL_S)
            if not self._is_restored or self._usage.version != self._saved_version:
                await self._reporting_failure(self._save(term))
                await asyncio.sleep(_BETWEEN_WRITES_S)

    async def _restore(self) -> None:
        record = await self._read(self._store.current)
        self._apply(UsageRestored(record))
        # The stored rates may be of pods that ended while nobody led, so they are written again.
        self._is_restored, self._saved_version = True, None if record.rates or self._usage.version else 0

    async def _save(self, term: Term) -> None:
        """Archives the days that have ended before it drops them, so that a crash in between loses nothing."""
        if not self._is_restored:
            await self._restore()
        version, record = self._usage.version, self._usage.record(time.time())
        today = day_of(record.time)
        if ended := {day: table for day, table in record.days.items() if today - DAYS_KEPT <= day < today}:
            await self._archive(ended, today, term)
        self._usage.drop_days_before(today)
        record = replace(record, days={day: table for day, table in record.days.items() if day >= today})
        await self._write(self._store.current, record, term)
        self._saved_version = version

    async def _archive(self, ended: Days, today: int, term: Term) -> None:
        store = self._store
        for name in store.archives_of(ended):
            days = {day: table for day, table in (await self._read(name)).days.items() if day >= today - DAYS_KEPT}
            days |= {day: table for day, table in ended.items() if store.archive_of(day) == name}
            await self._write(name, UsageRecord(time=time.time(), days=days), term)

    async def _read(self, name: str) -> UsageRecord:
        """A damaged record is reported, and counts as empty."""
        try:
            return await self._store.read(name) or UsageRecord()
        except NewerFormatError as error:
            raise MusterError(f"{self._store.describe(name)} {error}") from None
        except InputError as error:
            self._report(name, f"{self._store.describe(name)} {error.line()}. The use that it held is lost.")
            return UsageRecord()

    async def _write(self, name: str, record: UsageRecord, term: Term) -> None:
        body = {"metadata": {"name": name}, "binaryData": {KEY: await asyncio.to_thread(encode, record)}}
        reply = await self._send(Call("PATCH", self._store.path(name), body, MERGE_PATCH), term)
        if reply.status == 404:
            reply = await self._send(Call("POST", self._store.path(), body), term)
        if not reply.ok:
            raise MusterError(f"{self._store.describe(name)} cannot be written: {reply.message()}")

    async def _send(self, call: Call, term: Term) -> Reply:
        replies: asyncio.Queue[Reply] = asyncio.Queue()

        def done(_: Write, reply: Reply) -> None:
            replies.put_nowait(reply)

        self._writer.submit(Write(Urgency.STATUS, self._store.namespace, term, lambda: call, done, retry=retry_briefly))
        return await replies.get()

    async def _reporting_failure(self, work: Awaitable[object]) -> None:
        try:
            await work
        except (MusterError, TimeoutError) as error:
            self._report(self._store.current, f"Use is not being stored: {str(error) or 'the read timed out'}")
        except Exception as error:
            log_exception("storing use", error)

    def _report(self, name: str, message: str) -> None:
        self.errors += 1
        warn_throttled(message)
        target = Ref("v1", "ConfigMap", self._store.namespace, name, "")
        self._warnings = [RecordEvent(target, "UsageStoreFailed", message, warning=True)]
