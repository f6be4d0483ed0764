"""Runs kopf on one collection, as a watcher and nothing else.

kopf follows the stream, tracks its version and resumes it. It asks its questions of a session of ours, which
answers discovery and the listing from what we already know, and tells us when a stream opens and ends.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, Self

import kopf
from kopf._core.engines.peering import Identity
from kopf._core.reactor.inventory import ResourceMemories, ResourceMemory
from yarl import URL

from muster.codec.paths import path_of
from muster.kube import signals
from muster.kube.client import Json
from muster.kube.collection import Collection
from muster.kube.tasks import run_until

Stream = Callable[[str], AsyncIterator[bytes]]
"""A function that takes a resourceVersion and yields the events after it, as lines of JSON."""


async def follow(
    collection: Collection, version: str, stream: Stream, handle: Callable[[Any], None], until: Awaitable[Any]
) -> None:
    """Passes each event after `version` to `handle`. Returns when `until` is done, or kopf gives up."""
    registry = kopf.OperatorRegistry()
    session: Any = _Session(collection, version, stream)

    @kopf.on.login(registry=registry)
    async def login(**_: Any) -> kopf.AiohttpSession:
        return kopf.AiohttpSession(server="https://api", aiohttp_session=session)

    def take(event: Any = None, **_: Any) -> bool:
        handle(event)
        return False

    # The filter takes the event, because kopf's bookkeeping around a handler doubles the cost of each.
    @kopf.on.event(collection.api_version, collection.plural, registry=registry, when=take)
    async def never(**_: Any) -> None:
        pass

    # `kopf.operator` is not used, because when it ends it cancels every task that was started after it.
    tasks = await kopf.spawn_tasks(
        registry=registry,
        settings=_settings(),
        memories=_NoMemories(),
        standalone=True,
        clusterwide=True,
        identity=Identity("muster"),  # kopf would look up the user's name, and OpenShift's users may have none.
    )
    signals.reinstall()
    await run_until(tasks, until)


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.process.ultimate_exiting_timeout = None  # Otherwise kopf sends SIGKILL after it exits.
    settings.posting.enabled = False
    settings.scanning.disabled = True
    settings.watching.inactivity_timeout = 3600  # The stream has a time limit of its own.
    settings.watching.reconnect_backoff = 0
    settings.queueing.idle_timeout = 0.02
    settings.persistence.finalizer = "muster/never-set"  # kopf strips its own finalizer wherever it sees it.
    settings.persistence.diffbase_storage = _NoDiffs()
    return settings


class _NoDiffs(kopf.DiffBaseStorage):
    """Turns off kopf's diffs. They cost deep copies of each object, and event handlers never read them."""

    def build(self, **_: Any) -> Any:
        return None

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


class _NoMemories(ResourceMemories):
    """Gives all objects one memory. kopf would keep a kilobyte for each, for timers that we do not use."""

    def __init__(self) -> None:
        super().__init__()
        self._shared = ResourceMemory()

    async def recall(self, *_: Any, **__: Any) -> ResourceMemory:
        return self._shared


class _Session:
    """Implements the part of `aiohttp.ClientSession` that kopf uses. It cannot write to the cluster."""

    closed = False

    def __init__(self, collection: Collection, version: str, stream: Stream) -> None:
        self.headers: dict[str, str] = {}
        self._stream = stream
        self._documents = _discovery(collection)
        self._documents[path_of(collection.api_version, collection.plural)] = {"metadata": {"resourceVersion": version}}

    async def request(self, url: str, **_: Any) -> "_Response":
        asked = URL(url)
        if "watch" in asked.query:
            return _Response({}, lambda: self._stream(asked.query["resourceVersion"]))
        return _Response(self._documents[asked.path])

    async def close(self) -> None:
        self.closed = True


class _Response:
    status = 200

    def __init__(self, document: Json, chunks: Callable[[], Any] = tuple) -> None:
        self._document = document
        self._chunks = chunks
        self.content = self

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    async def json(self) -> Json:
        return self._document

    def iter_chunked(self, _: int) -> Any:
        return self._chunks()

    def close(self) -> None:
        """Does nothing, because the stream closes its own connection."""


def _discovery(collection: Collection) -> dict[str, Json]:
    """Returns the discovery documents of a server that has only this collection.

    They also list namespaces, because kopf starts no watch without that resource.
    """

    def resource(plural: str) -> Json:
        names = {"name": plural, "kind": plural, "singularName": plural}
        return names | {"namespaced": False, "verbs": ["list", "watch"]}

    group, _, version = collection.api_version.rpartition("/")
    served = {"name": group, "versions": [{"version": version}], "preferredVersion": {"version": version}}
    documents: dict[str, Json] = {
        "/api": {"versions": ["v1"]},
        "/api/v1": {"resources": [resource("namespaces")]},
        "/apis": {"groups": [served] if group else []},
    }
    root = documents.setdefault(path_of(collection.api_version), {"resources": []})
    root["resources"].append(resource(collection.plural))
    return documents
