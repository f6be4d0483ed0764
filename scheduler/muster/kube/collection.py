"""Names a set of objects that can be listed and watched."""

from dataclasses import dataclass, field

from muster.codec.paths import path_of


@dataclass(frozen=True)
class Collection:
    """The objects of one kind, optionally narrowed to a namespace or by selectors."""

    api_version: str
    plural: str
    namespace: str = ""
    selectors: dict[str, str] = field(default_factory=dict)
    """Query parameters, such as `labelSelector` and `fieldSelector`."""

    @property
    def path(self) -> str:
        return path_of(self.api_version, self.plural, self.namespace)
