"""Makes HyperNodes from the labels of nodes, as Volcano's controller ConfigMap asks."""

import hashlib
import re
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from muster.codec.cluster import NODE
from muster.codec.fields import EMPTY, Json
from muster.codec.topology import HYPER_NODE
from muster.codec.yaml_documents import load
from muster.controllers import api
from muster.controllers.api import BlockedError, Steps
from muster.controllers.conversion import convert
from muster.controllers.object_cache import ObjectCache
from muster.controllers.runner import Runner
from muster.model.errors import InputError
from muster.model.objects import Ref

CONFIGMAP = "volcano-controller-configmap"
_KEY = "volcano-controller.conf"
_SOURCE = "volcano.sh/network-topology-source"
_HOSTNAME = "kubernetes.io/hostname"

Topologies = dict[str, list[str]]
"""For each kind of network, its label keys from the lowest tier up."""


class _Level(Struct, rename="camel"):
    node_label: str


class _Settings(Struct, rename="camel"):
    network_topology_types: dict[str, list[_Level]] = {}


class _Source(Struct):
    source: str
    enabled: bool = False
    config: _Settings | None = None


class _Configuration(Struct, rename="camel"):
    network_topology_discovery: list[_Source] | None = None


class DiscoveryController:
    def __init__(self, runner: Runner, cache: ObjectCache) -> None:
        self._runner, self._cache = runner, cache
        self._configmap: Ref | None = None
        self._topologies: Topologies = {}
        self._problems: list[str] = []
        self._nodes: dict[str, tuple[str, Json]] = {}
        self._made: dict[str, Json] = {}
        cache.subscribe(NODE.key, self._observe_node, self._forget)
        cache.subscribe(HYPER_NODE.key, self._observe_hypernode, self._forget)

    def configure(self, configmap: Ref, data: dict[str, str]) -> None:
        """Without a readable configuration that enables the source `label`, the HyperNodes are left as they are."""
        self._configmap = configmap
        try:
            sources = _enabled_sources(data.get(_KEY, ""))
        except InputError as error:
            sources, self._problems = [], [f"{error.line()}; no HyperNode is discovered"]
        else:
            others = (each.source for each in sources if each.source != "label")
            self._problems = [f"The source {name!r:.60} is not implemented, and has no effect." for name in others]
        self._topologies = {
            kind: list(dict.fromkeys(each.node_label for each in reversed(levels) if each.node_label != _HOSTNAME))
            for source in sources
            if source.source == "label" and source.config
            for kind, levels in source.config.network_topology_types.items()
        }
        self.resume()

    def resume(self) -> None:
        if self._topologies or self._problems:
            self._runner.wake((self._reconcile, "", ""))

    def _observe_node(self, body: Json) -> bool:
        meta = body["metadata"]
        if self._nodes.get(meta["uid"]) != (seen := (meta["name"], meta.get("labels") or EMPTY)):
            self._nodes[meta["uid"]] = seen
            self.resume()
        return True

    def _observe_hypernode(self, body: Json) -> bool:
        meta = body["metadata"]
        if (meta.get("labels") or EMPTY).get(_SOURCE) != "label":
            self._forget(meta["uid"])
            return False
        self._made[meta["uid"]] = body | {"apiVersion": HYPER_NODE.api_version, "kind": HYPER_NODE.name}
        self.resume()
        return True

    def _forget(self, uid: str) -> None:
        if self._nodes.pop(uid, None) or self._made.pop(uid, None):
            self.resume()

    def _reconcile(self, _: str) -> Steps[None]:
        while self._configmap and self._problems:
            self._runner.report(self._configmap, "UnsupportedConfiguration", self._problems.pop())
        if not self._topologies:
            return
        nodes = dict(self._nodes.values())
        wanted = {name: spec for each in self._topologies.items() for name, spec in _hypernodes(*each, nodes)}
        made = {body["metadata"]["name"]: body for body in self._made.values()}
        for name in made.keys() - wanted.keys():
            yield from self._cache.delete(api.ref_of(made[name]))
        writes = [_write(name, spec, made.get(name)) for name, spec in wanted.items()]
        try:
            for reply in (yield from api.send_all(filter(None, writes))):
                self._cache.update_from_reply(reply.expect("writing a HyperNode"))
        except BlockedError as error:
            self._problems.append(str(error))
            raise


def _enabled_sources(text: str) -> list[_Source]:
    try:
        document = load(text) or {}
    except InputError as error:
        raise InputError(f"{_KEY}: {error}") from None
    return [each for each in convert(_KEY, document, _Configuration).network_topology_discovery or () if each.enabled]


def _hypernodes(kind: str, keys: list[str], nodes: dict[str, Json]) -> Iterator[tuple[str, Json]]:
    """Yields the name and the spec of each. A node counts up to the first tier whose label it lacks."""
    members: dict[tuple[int, str], set[str]] = {}
    for node, labels in nodes.items():
        member = node
        for tier, key in enumerate(keys, 1):
            if key not in labels:
                break
            name = _name(kind, tier, labels[key])
            members.setdefault((tier, name), set()).add(member)
            member = name
    for (tier, name), names in members.items():
        member_type = "Node" if tier == 1 else "HyperNode"
        listed = [{"type": member_type, "selector": {"exactMatch": {"name": each}}} for each in sorted(names)]
        yield name, {"tier": tier, "tierName": keys[tier - 1], "members": listed}


def _name(kind: str, tier: int, value: str) -> str:
    """It depends on nothing else, so that a new leader makes no HyperNode twice."""
    readable = re.sub("[^a-z0-9]+", "-", f"{kind:.60}-tier{tier}-{value}".lower()).strip("-")
    return f"hypernode-{readable}-{hashlib.sha256(msgspec.json.encode([kind, value])).hexdigest()[:5]}"


def _write(name: str, spec: Json, made: Json | None) -> api.Request | None:
    if made is None:
        head = {"apiVersion": HYPER_NODE.api_version, "kind": HYPER_NODE.name}
        return api.create(head | {"metadata": {"name": name, "labels": {_SOURCE: "label"}}, "spec": spec})
    return None if made["spec"]["members"] == spec["members"] else api.patch(api.ref_of(made), {"spec": spec})
