"""Decodes the placement rules in a pod's spec: selectors, affinity, spread, tolerations, host ports and disks."""

import functools
import math
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from muster.codec.fields import EMPTY, Json
from muster.codec.selectors import decode_node_term, decode_node_terms, decode_selector, equalities
from muster.model.errors import InputError
from muster.model.limits import POD_TERMS
from muster.model.objects import intern
from muster.model.rules import HostResource, NodeChoice, PodTerm, Rules, Spread, Toleration
from muster.model.selectors import Selector

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_LISTS_OF_TERMS = ("matchLabels", "matchExpressions", "matchFields", "matchLabelKeys")
_DISKS = frozenset({"awsElasticBlockStore", "gcePersistentDisk", "iscsi", "rbd"})


def decode_rules(body: Json) -> Rules:
    """Decodes a pod's rules. The limit on their number spares a bound pod, because its rules bear on other pods."""
    spec = body["spec"]
    images, ports = [], []
    for container in spec.get("containers") or ():
        images.append(container.get("image") or "")
        if "ports" in container:
            ports += _host_ports(container)
    for container in spec.get("initContainers") or ():
        images.append(container.get("image") or "")
        if container.get("restartPolicy") == "Always":
            ports += _host_ports(container)
    disks = [disk for volume in spec.get("volumes") or () if not _DISKS.isdisjoint(volume) for disk in _disks(volume)]
    tolerations = [
        (
            each.get("key"),
            None if each.get("operator") == "Exists" else each.get("value") or "",
            each.get("effect"),
            each["operator"] if each.get("operator") in ("Gt", "Lt") else "",
        )
        for each in spec.get("tolerations") or ()
    ]
    selects = _selecting_parts(body)
    count = len(tolerations) + len(ports) + (_count_selecting(selects) if selects else 0)
    if count > POD_TERMS and not spec.get("nodeName"):
        raise InputError(
            f"has {count} selector requirements, affinity terms, tolerations, spread constraints "
            f"and host ports, and the limit is {POD_TERMS}"
        )
    rules = _common(tuple(images), tuple(tolerations))
    if not spec.get("nodeName") and (features := frozenset(_features(spec))):
        rules = intern(replace(rules, features=features))
    if not (selects or ports or disks):
        return rules
    host_ports = tuple(each for port in ports for each in _port_resources(port))
    return intern(replace(rules, ports=host_ports, disks=tuple(disks), **(_selecting(selects) if selects else EMPTY)))


@functools.lru_cache(maxsize=4096)
def _common(images: tuple[str, ...], tolerations: tuple[tuple[str | None, str | None, str | None, str], ...]) -> Rules:
    """Returns the rules that every pod has. They are cached, because most pods have no others."""
    return Rules(
        images=tuple(image if image.rfind(":") > image.rfind("/") else f"{image}:latest" for image in images),
        tolerations=tuple(Toleration(key or "", value, effect or "", how) for key, value, effect, how in tolerations),
    )


def _features(spec: Json) -> Iterator[str]:
    """Yields the features for whose lack a kubelet would reject the pod."""
    if spec.get("hostUsers") is False and spec.get("hostNetwork"):
        yield "UserNamespacesHostNetworkSupport"
    for container in *(spec.get("containers") or ()), *(spec.get("initContainers") or ()):
        for rule in container.get("restartPolicyRules") or ():
            if rule.get("action") == "RestartAllContainers":
                yield "RestartAllContainersOnContainerExits"
        for mount in container.get("volumeMounts") or ():
            if mount.get("bindMountOptions"):
                yield "VolumeBindMountOptions"


def _host_ports(container: Json) -> list[Json]:
    return [port for port in container.get("ports") or () if port.get("hostPort")]


def _port_resources(port: Json) -> tuple[HostResource, ...]:
    """Returns what a host port takes. Two addresses can use the same port, unless one of them is `0.0.0.0`."""
    number, address = f"{port.get('protocol') or 'TCP'}/{port['hostPort']}", port.get("hostIP") or "0.0.0.0"
    return (
        (HostResource(number),)
        if address == "0.0.0.0"
        else (HostResource(number, shared=True), HostResource(f"{number}@{address}"))
    )


def _disks(volume: Json) -> Iterator[HostResource]:
    if disk := volume.get("awsElasticBlockStore"):
        yield HostResource(f"ebs/{disk['volumeID']}")
    if disk := volume.get("gcePersistentDisk"):
        yield HostResource(f"gce/{disk['pdName']}", bool(disk.get("readOnly")))
    if disk := volume.get("iscsi"):
        yield HostResource(f"iscsi/{disk['iqn']}", bool(disk.get("readOnly")))
    if disk := volume.get("rbd"):
        for monitor in disk["monitors"]:
            yield HostResource(f"rbd/{monitor}/{disk.get('pool')}/{disk['image']}", bool(disk.get("readOnly")))


def _selecting_parts(body: Json) -> bytes:
    """Encodes all that a pod's selectors, affinity and spread depend on, so that a gang's are decoded only once."""
    meta, spec = body["metadata"], body["spec"]
    selector, affinity, spread = map(spec.get, ("nodeSelector", "affinity", "topologySpreadConstraints"))
    if not (selector or affinity or spread):
        return b""
    labels = meta.get("labels") or EMPTY
    own = {key: labels[key] for each in spread or () for key in each.get("matchLabelKeys") or () if key in labels}
    return msgspec.json.encode((selector or EMPTY, affinity or EMPTY, spread or (), meta.get("namespace", ""), own))


@functools.lru_cache(maxsize=256)
def _count_selecting(parts: bytes) -> int:
    selector, affinity, spread, *_ = msgspec.json.decode(parts)
    return len(selector) + _count_terms(affinity) + _count_terms(spread)


def _count_terms(part: object) -> int:
    """Counts the requirements in a part of the spec. A term that has none counts as one."""
    if isinstance(part, list):
        return sum(max(_count_terms(each), 1) for each in part if isinstance(each, dict))
    if isinstance(part, dict):
        return sum(len(each or ()) if key in _LISTS_OF_TERMS else _count_terms(each) for key, each in part.items())
    return 0


@functools.lru_cache(maxsize=256)
def _selecting(parts: bytes) -> Json:
    selector, affinity, spread, namespace, labels = msgspec.json.decode(parts)
    near, apart = affinity.get("podAffinity") or EMPTY, affinity.get("podAntiAffinity") or EMPTY
    hard: list[Spread] = []
    soft: list[Spread] = []
    for each in spread:
        is_soft = each.get("whenUnsatisfiable") == "ScheduleAnyway"
        (soft if is_soft else hard).append(_spread(each, labels))
    return _of_nodes(selector, affinity.get("nodeAffinity") or EMPTY) | {
        "affinity": tuple(_pod_term(term, namespace) for term in near.get(_REQUIRED) or ()),
        "anti_affinity": tuple(_pod_term(term, namespace) for term in apart.get(_REQUIRED) or ()),
        "preferred_pods": tuple(
            _pod_term(each["podAffinityTerm"], namespace, sign * each["weight"])
            for sign, side in ((1, near), (-1, apart))
            for each in side.get(_PREFERRED) or ()
        ),
        "spread": tuple(hard),
        "preferred_spread": tuple(soft),
    }


def _of_nodes(labels: Json, affinity: Json) -> Json:
    field = "spec.affinity.nodeAffinity"
    terms = decode_node_terms(field, affinity.get(_REQUIRED))
    return {
        "nodes": NodeChoice(Selector(equalities(labels)), terms) if labels or terms is not None else None,
        "preferred_nodes": tuple(
            (each["weight"], decode_node_term(field, each.get("preference") or EMPTY))
            for each in affinity.get(_PREFERRED) or ()
        ),
    }


def _selector(field: str, selector: Json | None) -> Selector:
    return decode_selector(field, selector, limit=math.inf)  # The limit was checked for the pod as a whole.


def _pod_term(term: Json, namespace: str, weight: int = 0) -> PodTerm:
    """Decodes an affinity term. The API server has already merged `matchLabelKeys` and `mismatchLabelKeys` into it."""
    named, spaces = term.get("namespaces"), term.get("namespaceSelector")
    return PodTerm(
        _selector("spec.affinity: labelSelector", term.get("labelSelector")),
        term["topologyKey"],
        frozenset(named or ((namespace,) if spaces is None else ())),
        None if spaces is None else _selector("spec.affinity: namespaceSelector", spaces),
        weight,
    )


def _spread(constraint: Json, labels: Json) -> Spread:
    selector = _selector("spec.topologySpreadConstraints: labelSelector", constraint.get("labelSelector"))
    own = equalities({key: labels[key] for key in constraint.get("matchLabelKeys") or () if key in labels})
    return Spread(
        Selector(tuple(dict.fromkeys((*selector.requirements, *own)))),
        constraint["topologyKey"],
        constraint["maxSkew"],
        constraint.get("minDomains") or 1,
        honours_affinity=constraint.get("nodeAffinityPolicy") != "Ignore",
        honours_taints=constraint.get("nodeTaintsPolicy") == "Honor",
    )
