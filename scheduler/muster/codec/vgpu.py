"""Decodes the resources and the annotations of Volcano's vGPU."""

import re
from collections.abc import Mapping

from muster.codec.fields import Json
from muster.codec.requests import effective_requests
from muster.model.errors import InputError
from muster.model.limits import CARDS_ON_A_NODE
from muster.model.objects import intern
from muster.model.resources import Resources, Tally
from muster.model.vgpu import (
    ALL_CORES,
    ASSIGNED_CARDS,
    BIND_PHASE,
    HAMI_CORE,
    VGPU_CORES,
    VGPU_MEMORY,
    VGPU_NUMBER,
    VGPU_PERCENTAGE,
    Card,
    CardFilter,
    CardRequest,
    VgpuAssignment,
    VgpuRequest,
)

RESOURCES = frozenset({VGPU_NUMBER, VGPU_MEMORY, VGPU_PERCENTAGE, VGPU_CORES})

REGISTER = "volcano.sh/node-vgpu-register"
_MODELS, _EXCLUDED_MODELS = "nvidia.com/use-gputype", "nvidia.com/nouse-gputype"
_UUIDS, _EXCLUDED_UUIDS = "volcano.sh/vgpu-use-gpuuuid", "volcano.sh/vgpu-nouse-gpuuuid"
_MODE = "volcano.sh/vgpu-mode"
_GROUP_POLICY = "volcano.sh/vgpu-podgroup-policy"
ANNOTATIONS = (
    REGISTER, _MODELS, _EXCLUDED_MODELS, _UUIDS, _EXCLUDED_UUIDS, _MODE, _GROUP_POLICY,
    ASSIGNED_CARDS, BIND_PHASE,
)  # fmt: skip

_CARD = re.compile(r"([^,;]+),([0-9]{1,9}),([0-9]{1,9}),([^,]*),([^,]*)(?:,([^,]*))?")
_MOST = {VGPU_NUMBER: CARDS_ON_A_NODE, VGPU_MEMORY: 10**9 - 1, VGPU_PERCENTAGE: 100, VGPU_CORES: ALL_CORES}


def decode_cards(annotations: Json) -> tuple[Card, ...]:
    """Returns the cards that the device plugin has registered on a node. A record that cannot be read is left out."""
    cards = {}
    for record in filter(None, map(_CARD.fullmatch, annotations.get(REGISTER, "").split(":"))):
        uuid, slots, memory, model, healthy, mode = record.groups()
        usable = healthy.lower() == "true" and (mode or HAMI_CORE) == HAMI_CORE
        cards[uuid] = Card(uuid, int(slots), int(memory), model, usable)
    return tuple(cards.values())[:CARDS_ON_A_NODE]


def decode_request(spec: Json, annotations: Json) -> VgpuRequest | None:
    containers = tuple(map(_card_request, spec.get("containers") or ()))
    if not any(each.cards for each in containers):
        return None
    models, excluded_models, uuids, excluded_uuids = (
        [item.strip() for item in annotations.get(key, "").split(",") if item.strip()]
        for key in (_MODELS, _EXCLUDED_MODELS, _UUIDS, _EXCLUDED_UUIDS)
    )
    accepted = CardFilter(
        tuple(map(str.upper, models)),
        tuple(map(str.upper, excluded_models)),
        frozenset(uuids),
        frozenset(excluded_uuids),
    )
    return intern(VgpuRequest(containers, accepted, spreads=annotations.get(_GROUP_POLICY) == "spread"))


def _card_request(container: Json) -> CardRequest:
    asked = effective_requests({"containers": [container]})
    for name, most in _MOST.items():
        if asked[name] > most:
            raise InputError(
                f"container {container.get('name')} asks for {asked[name]} {name}, and the limit is {most}"
            )
    cards, memory, percentage = asked[VGPU_NUMBER], asked[VGPU_MEMORY], asked[VGPU_PERCENTAGE]
    if not (cards or memory or percentage):
        return CardRequest(0)
    if percentage or not memory:
        return CardRequest(cards or 1, 0, percentage or 100, asked[VGPU_CORES])
    return CardRequest(cards or 1, memory, 0, asked[VGPU_CORES])


def on_all_cards(requests: Resources, vgpu: VgpuRequest | None) -> Resources:
    """Returns a pod's requests, with the memory and the cores counted for each of its cards.

    The percentage is left out, since no node has it to allocate.
    """
    total = Tally.of(
        {VGPU_NUMBER: each.cards, VGPU_MEMORY: each.cards * each.memory, VGPU_CORES: each.cards * each.cores}
        for each in (vgpu.containers if vgpu else ())
    )
    names = [name for name in requests | total if name != VGPU_PERCENTAGE]
    return Resources({name: max(requests[name], total[name]) for name in names})


def unsupported(spec: Json, annotations: Json) -> str:
    """Returns what muster lacks for a pod that asks for a vGPU, or an empty string."""
    if not RESOURCES.isdisjoint(effective_requests({"containers": spec.get("initContainers")})):
        return "asks for a vGPU in an init container, which the device plugin does not serve"
    if (mode := annotations.get(_MODE) or HAMI_CORE) != HAMI_CORE:
        return f"asks for the vGPU mode {mode:.40}, and muster shares GPUs only in the mode {HAMI_CORE}"
    return ""


def decode_assignment(annotations: Mapping[str, str], request: VgpuRequest) -> VgpuAssignment | None:
    """Returns the cards that a scheduler has given to a pod, but no more than it asks for.

    Volcano writes no list for a container without a card, so only the order of the lists is read.
    """
    lists = filter(None, annotations.get(ASSIGNED_CARDS, "").split(";"))
    named = ([record.partition(",")[0] for record in each.split(":") if record] for each in lists)
    uuids = tuple(tuple(next(named, [])[: each.cards]) if each.cards else () for each in request.containers)
    return VgpuAssignment(uuids) if any(uuids) else None


def decode_assigned(annotations: Json, status: Json, request: VgpuRequest) -> Json:
    """Returns the fields of a pod that is bound with a vGPU. The kubelet gives it a start time once it is served."""
    is_served = annotations.get(BIND_PHASE) == "success" or bool(status.get("startTime"))
    return {"cards": decode_assignment(annotations, request), "allocating": not is_served}
