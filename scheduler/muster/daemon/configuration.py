"""Where the scheduler's configuration comes from, and what happens when it is bad."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

import structlog

from muster.codec.volcano import CONFIGURATION_KEYS
from muster.daemon.dispatcher import expect_success
from muster.framework.intents import RecordEvent
from muster.framework.profile import Profile
from muster.kube.api import MERGE_PATCH, Api
from muster.kube.configmaps import ConfigMap, ConfigurationMaps
from muster.kube.lease import Term
from muster.kube.notifier import ChangeNotifier
from muster.kube.throttled_log import complain, survive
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
    except Exception as error:  # Anyone's plugin may be given these arguments.
        survive("reading the configuration", error)
        raise InputError(f"cannot be loaded: {type(error).__name__}: {error}") from error


class Configuration(ABC):
    """The last good profile, and what is wrong with the text that should have replaced it."""

    def __init__(self, source: str, bell: ChangeNotifier) -> None:
        self.profile: Profile | None = None
        self.mistake = ""
        self.watches: list[Watch] = []
        self._text: str | None = None
        self._source = source
        self._bell = bell

    @abstractmethod
    async def run(self) -> None:
        """Follows the source."""

    def publish(self, term: Term, writer: Writer, notify: Callable[[RecordEvent], None]) -> None:  # noqa: B027
        """Writes what only a leader may. It is called whenever the bell rings."""

    def _adopt(self, text: str) -> None:
        if text != self._text:
            self.profile, self._text = _parse(text), text
            log.info("configuration loaded", source=self._source if text else "the default")
            for warning in self.profile.warnings:
                log.warning(warning, source=self._source)

    def _report(self, mistake: str) -> None:
        if mistake:
            outcome = "keeping the last good configuration" if self.profile else "nothing will be scheduled"
            mistake = f"{mistake}; {outcome}"
            if mistake != self.mistake:
                log.error(mistake, source=self._source)
        self.mistake = mistake
        self._bell.ring()


class FromFile(Configuration):
    def __init__(self, path: Path, bell: ChangeNotifier) -> None:
        super().__init__(str(path), bell)
        self._path = path
        try:
            self._adopt(self._read())
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_FILE_POLL_S)
            try:
                # An editor empties a file before it writes it, and that is no wish for the default.
                self._adopt(self._read() or self._text or "")
            except InputError as error:
                self._report(error.line())
            else:
                self._report("")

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


class FromConfigMap(Configuration):
    def __init__(self, api: Api, namespace: str, name: str, bell: ChangeNotifier) -> None:
        super().__init__(f"ConfigMap {namespace}/{name}", bell)
        maps = ConfigurationMaps(namespace, name, self._judge)
        self._edited, self._saved = maps.edited, maps.last_good
        self.watches = [Watch(api, each.collection, each, self._judge) for each in maps]
        self._announced: object = None
        self._saving: object = None

    async def run(self) -> None:
        await asyncio.gather(*(watch.run() for watch in self.watches))

    def _judge(self) -> None:
        if not all(watch.synced for watch in self.watches):
            self._bell.ring()
        elif self._edited.data is None:
            self._fall_back()
            if self.profile is None:
                self._adopt("")
            self._report("the ConfigMap is gone" if self._text else "")
        else:
            try:
                self._adopt(_require_text(self._edited))
            except InputError as error:
                self._fall_back()
                self._report(error.line())
            else:
                self._report("")

    def _fall_back(self) -> None:
        if self.profile is None and self._saved.data is not None:
            try:
                self._adopt(_require_text(self._saved))
            except InputError as error:
                complain(f"the saved copy cannot be used: {error.line()}", source=str(self._saved.ref))

    def publish(self, term: Term, writer: Writer, notify: Callable[[RecordEvent], None]) -> None:
        if not all(watch.synced for watch in self.watches):
            return
        target = self._edited.ref
        if self._announced != (state := (target, self._text, self.mistake)):
            self._announced = state
            if self.mistake:
                notify(RecordEvent(target, "InvalidConfiguration", self.mistake, warning=True))
            elif self.profile:
                for warning in self.profile.warnings:
                    notify(RecordEvent(target, "UnsupportedConfiguration", warning, warning=True))
        if self._edited.data is not None and not self.mistake:
            self._save(term, writer)

    def _save(self, term: Term, writer: Writer) -> None:
        saved, data = self._saved, {CONFIGURATION_KEYS[0]: self._text}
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
