"""From the text of a configuration to a `Profile`.

A word that Volcano knows and we do not implement is a warning. A word that neither knows is a mistake.
"""

import functools
from collections.abc import Collection
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from muster.actions import table
from muster.codec.yaml_documents import load
from muster.framework.plugin import Arguments, Plugin, suggestion
from muster.framework.profile import ConfiguredPlugin, Profile, Tiers
from muster.model.errors import InputError
from muster.profile import vocabulary as words

ENTRY_POINTS = "muster.plugins"

DEFAULT = """\
actions: "enqueue, allocate, backfill"
tiers:
- plugins:
  - name: priority
  - name: gang
    enablePreemptable: false
  - name: conformance
- plugins:
  - name: overcommit
  - name: drf
    enablePreemptable: false
  - name: predicates
  - name: proportion
  - name: nodeorder
  - name: binpack
  - name: gpupack
"""


def parse(text: str) -> Profile:
    """A text that says nothing means the default."""
    document = load(text)
    return _Parser().profile(load(DEFAULT) if document is None else document)


def parse_with_vgpu(text: str) -> Profile:
    """Adds the plugin deviceshare, with vGPUs turned on, unless the configuration lists that plugin."""
    if (profile := parse(text)).tiers.has("deviceshare"):
        return profile
    document = load(text) or load(DEFAULT)
    tier = {"plugins": [{"name": "deviceshare", "arguments": {"deviceshare.VGPUEnable": True}}]}
    return _Parser().profile(document | {"tiers": [*(document.get("tiers") or ()), tier]})


@functools.cache
def installed() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group=ENTRY_POINTS)}


class _Parser:
    def __init__(self) -> None:
        self._warnings: list[str] = []
        self._listed_plugins: set[str] = set()

    def profile(self, document: object) -> Profile:
        fields = self._mapping("the configuration", document, words.KEYS, words.UNIMPLEMENTED_KEYS)
        actions = self._actions(fields.get("actions"))
        tiers = Tiers([self._tier(f"tiers[{i}]", tier) for i, tier in enumerate(_listed("tiers", fields.get("tiers")))])
        if tiers.has("proportion") and tiers.has("capacity"):
            self._warnings.append("proportion and capacity are both configured, and the first of them sets the shares.")
        for name, consequence in words.CONSEQUENCES_OF_ABSENCE.items():
            if not tiers.has(name):
                self._warnings.append(f"The plugin {name} is not configured, so {consequence}.")
        return Profile(actions, tiers, tuple(self._warnings))

    def _actions(self, value: object) -> tuple[str, ...]:
        if not isinstance(value, str | list):
            raise InputError('actions: must be a string such as "enqueue, allocate, backfill"')
        names = [
            name for each in (value.split(",") if isinstance(value, str) else value) if (name := str(each).strip())
        ]
        known = [
            name for name in names if self._knows("actions", "action", name, table.NAMES, words.UNIMPLEMENTED_ACTIONS)
        ]
        if "allocate" not in known:
            raise InputError("actions: must include allocate, without which nothing would be bound")
        return tuple(dict.fromkeys(table.NAMES[name] for name in known))

    def _tier(self, where: str, tier: object) -> list[ConfiguredPlugin]:
        listed = _listed(f"{where}.plugins", self._mapping(where, tier, {"plugins"}, ()).get("plugins"))
        plugins = (self._configured_plugin(f"{where}.plugins[{i}]", each) for i, each in enumerate(listed))
        return [each for each in plugins if each]

    def _configured_plugin(self, where: str, entry: object) -> ConfiguredPlugin | None:
        if not isinstance(entry, dict) or not isinstance(name := entry.get("name"), str):
            raise InputError(f"{where}: must be a mapping with a name")
        if not self._knows(where, "plugin", name := name.strip(), installed(), words.UNIMPLEMENTED_PLUGINS):
            return None
        if name in self._listed_plugins:
            self._warnings.append(f"{where}: the plugin {name} is listed again, and only the first has an effect.")
            return None
        self._listed_plugins.add(name)
        where = f"plugin {name}"
        switches = self._mapping(where, entry, words.SWITCHES | {"name", "arguments"}, words.UNIMPLEMENTED_SWITCHES)
        arguments = switches.pop("arguments", None) or {}
        del switches["name"]
        for switch, value in switches.items():
            if not isinstance(value, bool):
                raise InputError(f"{where}: {switch}: {value!r:.60} is neither true nor false")
        if switches.get("enableHierarchy") and name not in ("capacity", "drf", "nodegroup"):
            self._warnings.append(
                f"{where}: enableHierarchy is implemented only for capacity, drf and nodegroup, and has no effect here."
            )
        self._warnings += (
            f"{where}: {switch}: {str(value).lower()} does not do what it does in Volcano. {difference}"
            for switch, value in switches.items()
            if (difference := words.DIFFERENT_SWITCHES.get((name, switch, value)))
        )
        return ConfiguredPlugin(name, self._plugin(where, installed()[name], arguments), switches)

    def _plugin(self, where: str, point: EntryPoint, values: object) -> Plugin:
        if not isinstance(values, dict):
            raise InputError(f"{where}: arguments: must be a mapping")
        arguments = Arguments({str(key): value for key, value in values.items()})
        try:
            plugin: Plugin = point.load()(arguments)
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        except Exception as error:
            raise InputError(f"{where}: cannot be loaded: {type(error).__name__}: {error}") from error
        self._warnings += (f"{where}: {warning}" for warning in arguments.warnings())
        return plugin

    def _mapping(
        self, where: str, value: object, known: Collection[str], unimplemented: Collection[str]
    ) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise InputError(f"{where}: must be a mapping")
        return {key: each for key, each in value.items() if self._knows(where, "key", str(key), known, unimplemented)}

    def _knows(self, where: str, what: str, word: str, known: Collection[str], unimplemented: Collection[str]) -> bool:
        if word in known:
            return True
        if word not in unimplemented:
            raise InputError(f"{where}: there is no {what} {word!r:.80}.{suggestion(word, [*known, *unimplemented])}")
        self._warnings.append(f"{where}: the {what} {word} is not implemented, and has no effect.")
        return False


def _listed(where: str, value: object) -> list[object]:
    if value is not None and not isinstance(value, list):
        raise InputError(f"{where}: must be a list")
    return value or []
