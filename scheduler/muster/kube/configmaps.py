"""Reads the ConfigMap that holds the scheduler's configuration, and the saved copy of the last good configuration.

The daemon, `muster ui` and the commands that take a snapshot all read the two through `ConfigurationMaps`.
"""

from collections.abc import Callable, Iterator

from muster.codec.fields import Json
from muster.codec.paths import path_of
from muster.codec.volcano import configuration_in
from muster.kube.client import ApiClient
from muster.kube.collection import Collection
from muster.kube.list_differ import Identity
from muster.model.objects import Ref


class ConfigMap:
    """The latest known state of one ConfigMap. It serves as the sink of a watch on `collection`."""

    def __init__(self, namespace: str, name: str, on_change: Callable[[], None]) -> None:
        self.ref = Ref("v1", "ConfigMap", namespace, name, "")
        self.path = path_of("v1", "configmaps", namespace, name)
        self.collection = Collection("v1", "configmaps", namespace, {"fieldSelector": f"metadata.name={name}"})
        self.data: dict[str, str] | None = None
        """None if the ConfigMap does not exist."""
        self._on_change = on_change

    @property
    def text(self) -> str | None:
        """The configuration, or None if there is no ConfigMap or it has no key for one."""
        return configuration_in(self.data or {})

    def changed(self, body: Json) -> None:
        self.ref = Ref("v1", "ConfigMap", self.ref.namespace, self.ref.name, body["metadata"]["uid"])
        self.data = body.get("data") or {}
        self._on_change()

    def deleted(self, _: Identity) -> None:
        self.data = None
        self._on_change()


class ConfigurationMaps:
    """The ConfigMap that the operator edits, and the one in which the daemon saves its last good contents."""

    def __init__(self, namespace: str, name: str, on_change: Callable[[], None] = lambda: None) -> None:
        self.edited = ConfigMap(namespace, name, on_change)
        self.last_good = ConfigMap(namespace, f"{name}-last-good", on_change)

    def __iter__(self) -> Iterator[ConfigMap]:
        return iter((self.edited, self.last_good))

    @property
    def text(self) -> str:
        """The edited configuration if there is one, or else the last good one, or else "", which is the default."""
        return (self.last_good.text or "") if self.edited.text is None else self.edited.text

    @property
    def fallback_name(self) -> str:
        """Names, for a message, the configuration that `text` is when there is no edited one."""
        return "last good" if self.last_good.text else "default"

    async def read(self, api: ApiClient) -> None:
        """Reads both once, without a watch. A saved copy that cannot be read counts as absent."""
        reply = await api.send("GET", self.edited.path)
        if reply.status != 404:
            self.edited.changed(api.checked(self.edited.path, reply).json())
        reply = await api.send("GET", self.last_good.path)
        if reply.ok:
            self.last_good.changed(reply.json())
