"""Loads the scheduler's configuration from a file or a ConfigMap, and keeps the last good one if a new one is bad."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

import structlog

from muster.codec.volcano import CONFIGURATION_KEYS
from muster.daemon.dispatcher import expect_success
from muster.framework.intents import RecordEvent
from muster.framework.profile import Profile
from muster.kube.client import MERGE_PATCH, ApiClient
from muster.kube.configmaps import ConfigMap, ConfigurationMaps
from muster.kube.lease import Term
from muster.kube.notifier import ChangeNotifier
from muster.kube.throttled_log import log_exception, warn_throttled
from muster.kube.watch import Watch
from muster.kube.writer import Call, Urgency, Write, Writer
from muster.model.errors import InputError
from muster.model.limits import CONFIGURATION_BYTES
from muster.profile import parse

log = structlog.get_logger()

_FILE_POLL_S = 2.0


def _parse(text: str) -> Profile:
    try:
        return parse(text)
    except InputError:
        raise
    except Exception as error:  # A third party's plugin may raise anything when it reads its arguments.
        log_exception("reading the configuration", error)
        raise InputError(f"cannot be loaded: {type(error).__name__}: {error}") from error


class Configuration(ABC):
    """Holds the last good profile, and the error in any newer text that could not be loaded."""

    def __init__(self, source: str, notifier: ChangeNotifier) -> None:
        self.profile: Profile | None = None
        self.error = ""
        self.watches: list[Watch] = []
        self._text: str | None = None
        self._source = source
        self._notifier = notifier

    @abstractmethod
    async def run(self) -> None:
        """Reloads the configuration whenever its source changes, until it is cancelled."""

    def publish(self, term: Term, writer: Writer, record: Callable[[RecordEvent], None]) -> None:  # noqa: B027
        """Makes the writes that only a leader may make. It is called at every notification of a change."""

    def _load(self, text: str) -> None:
        if text != self._text:
            self.profile, self._text = _parse(text), text
            log.info("configuration loaded", source=self._source if text else "the default")
            for warning in self.profile.warnings:
                log.warning(warning, source=self._source)

    def _set_error(self, error: str) -> None:
        if error:
            outcome = "keeping the last good configuration" if self.profile else "nothing will be scheduled"
            error = f"{error}; {outcome}"
            if error != self.error:
                log.error(error, source=self._source)
        self.error = error
        self._notifier.notify()


class FileConfiguration(Configuration):
    def __init__(self, path: Path, notifier: ChangeNotifier) -> None:
        super().__init__(str(path), notifier)
        self._path = path
        try:
            self._load(self._read())
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_FILE_POLL_S)
            try:
                # An editor empties a file before it writes it, so an empty file does not select the default.
                self._load(self._read() or self._text or "")
            except InputError as error:
                self._set_error(error.line())
            else:
                self._set_error("")

    def _read(self) -> str:
        try:
            with self._path.open(encoding="utf-8-sig") as file:
                return file.read(CONFIGURATION_BYTES + 1)
        except (OSError, UnicodeError) as error:
            raise InputError(f"cannot be read: {error}") from error


def _require_text(configmap: ConfigMap) -> str:
    """Returns the configuration in a ConfigMap, or raises an `InputError` that lists the keys that it has instead."""
    if (text := configmap.text) is not None:
        return text
    others = f" (it has {', '.join(sorted(configmap.data))[:200]})" if configmap.data else ""
    raise InputError(f"data has no key {CONFIGURATION_KEYS[0]}{others}")


class ConfigMapConfiguration(Configuration):
    def __init__(self, api: ApiClient, namespace: str, name: str, notifier: ChangeNotifier) -> None:
        super().__init__(f"ConfigMap {namespace}/{name}", notifier)
        maps = ConfigurationMaps(namespace, name, self._reload)
        self._edited, self._last_good = maps.edited, maps.last_good
        self.watches = [Watch(api, each.collection, each, self._reload) for each in maps]
        self._last_reported: object = None
        self._saving: object = None

    async def run(self) -> None:
        await asyncio.gather(*(watch.run() for watch in self.watches))

    def _reload(self) -> None:
        if not all(watch.synced for watch in self.watches):
            self._notifier.notify()
        elif self._edited.data is None:
            self._load_last_good()
            if self.profile is None:
                self._load("")
            self._set_error("the ConfigMap is gone" if self._text else "")
        else:
            try:
                self._load(_require_text(self._edited))
            except InputError as error:
                self._load_last_good()
                self._set_error(error.line())
            else:
                self._set_error("")

    def _load_last_good(self) -> None:
        if self.profile is None and self._last_good.data is not None:
            try:
                self._load(_require_text(self._last_good))
            except InputError as error:
                warn_throttled(f"the saved copy cannot be used: {error.line()}", source=str(self._last_good.ref))

    def publish(self, term: Term, writer: Writer, record: Callable[[RecordEvent], None]) -> None:
        if not all(watch.synced for watch in self.watches):
            return
        target = self._edited.ref
        if self._last_reported != (state := (target, self._text, self.error)):
            self._last_reported = state
            if self.error:
                record(RecordEvent(target, "InvalidConfiguration", self.error, warning=True))
            elif self.profile:
                for warning in self.profile.warnings:
                    record(RecordEvent(target, "UnsupportedConfiguration", warning, warning=True))
        if self._edited.data is not None and not self.error:
            self._save(term, writer)

    def _save(self, term: Term, writer: Writer) -> None:
        saved, data = self._last_good, {CONFIGURATION_KEYS[0]: self._text}
        state = term, data, saved.data
        if saved.data == data:
            self._saving = None
        elif self._saving != state:
            self._saving = state
            call = Call("POST", saved.collection.path, {"metadata": {"name": saved.ref.name}, "data": data})
            if saved.data is not None:
                call = Call("PATCH", saved.path, {"data": dict.fromkeys(saved.data) | data}, MERGE_PATCH)
            done = expect_success("cannot save the configuration")
            writer.submit(Write(Urgency.SCHEDULING, saved.ref.namespace, term, lambda: call, done, saved.ref.name))
