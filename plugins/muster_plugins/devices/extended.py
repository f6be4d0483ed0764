"""Serves requests for an extended resource, such as `nvidia.com/gpu`, with a claim on nodes that have only a driver."""

import zlib
from collections.abc import Iterator
from functools import partial

import numpy as np

from muster.devices.charges import serving_classes
from muster.framework import Mask, Nodes, View
from muster.model.devices import ClaimKey, ClaimSpec, ContainerRequest, DeviceOption
from muster.model.nodes import Node
from muster.model.pods import Pod
from muster_plugins.devices.claims import Wanted

Requests = tuple[ContainerRequest, ...]


def _served(nodes: Nodes) -> dict[frozenset[str], Mask]:
    """The nodes, by the resources that classes serve on them."""

    def has(served: frozenset[str], node: Node) -> bool:
        return node.served_by_classes == served

    def compute() -> dict[frozenset[str], Mask]:
        return {each: nodes.where(partial(has, each)) for each in {node.served_by_classes for _, node in nodes} if each}

    return nodes.cached(_served, compute)


def may_need_claim(pod: Pod, nodes: Nodes) -> bool:
    return any(each.resource in served for served in _served(nodes) for each in pod.container_requests)


def requests_on(pod: Pod, served: frozenset[str]) -> Requests:
    return tuple(each for each in pod.container_requests if each.resource in served)


def variants(pod: Pod, nodes: Nodes) -> Iterator[tuple[Requests, Mask]]:
    """Divides the nodes by the requests of the pod that need a claim there."""
    rest = np.ones(nodes.width, np.bool_)
    for served, among in _served(nodes).items():
        if requests := requests_on(pod, served):
            rest = rest & ~among
            yield requests, among
    yield (), rest


def claim_for(pod: Pod, requests: Requests, view: View) -> Wanted:
    """The name follows from the pod and the requests, so that a later attempt or leader uses the same claim."""
    classes = serving_classes(view.catalog)
    options = (
        DeviceOption(name=f"request-{index}", device_class=classes[each.resource].name, count=each.amount)
        for index, each in enumerate(requests)
    )
    spec = ClaimSpec(tuple((each,) for each in options))
    digest = zlib.crc32(repr((pod.uid, [(each.device_class, each.count) for [each] in spec.requests])).encode())
    return Wanted(ClaimKey(pod.namespace, f"{pod.name[:200].rstrip('.')}-extended-resources-{digest:08x}"), spec)
