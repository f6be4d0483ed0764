"""Gives a pod its cards, and tells the device plugin of them in annotations on the bind."""

from collections.abc import Callable, Mapping

import numpy as np

from muster.framework import Allocator, Catalog, Entry, Gang, View
from muster.model.pods import Pod
from muster.model.refusals import Reason, Refusal
from muster.model.vgpu import ASSIGNED_CARDS, BIND_PHASE, VgpuAssignment, VgpuRequest
from muster_plugins.deviceshare.cards import CardOrder, Cards, Inventory, accepted_by, choose
from muster_plugins.deviceshare.usage import CardUsage, assignment_of


def room_for(vgpu: VgpuRequest, gang: Gang | None, view: View) -> Cards:
    """What is free on the cards that such a member of the gang may use."""
    allowed = accepted_by(vgpu.filter, view.nodes)
    if vgpu.spreads and gang:
        allowed, registered = allowed.copy(), Inventory.of(view.nodes).registered
        for entry in gang.placed.values():
            if (assignment := assignment_of(entry)) and (slot := view.nodes.slot(entry.node)) is not None:
                taken = {uuid for uuids in assignment.uuids for uuid in uuids}
                allowed[slot, [column for column, card in enumerate(registered[slot]) if card.uuid in taken]] = False
    return view.index(CardUsage).room(view.nodes).only(allowed)


class CardAllocator(Allocator):
    def __init__(self, order: Callable[[View], CardOrder]) -> None:
        self._order = order

    def grant(self, pod: Pod, slot: int, view: View) -> VgpuAssignment | None:
        if (vgpu := pod.shape.vgpu) is None:
            return None
        entry = view.ledger.entries.get(pod.uid)
        cards = room_for(vgpu, view.gang_of(entry) if entry else None, view).at(np.array([slot]))
        chosen, registered = choose(cards, vgpu, self._order(view)).chosen, Inventory.of(view.nodes).registered[slot]
        columns = (np.flatnonzero(chosen.get(position, ())).tolist() for position in range(len(vgpu.containers)))
        return VgpuAssignment(tuple(tuple(registered[column].uuid for column in each) for each in columns))

    def observed(self, pod: Pod, catalog: Catalog) -> VgpuAssignment | None:
        return pod.cards

    def unready(self, entry: Entry, view: View) -> Refusal | None:
        """A card may fail while the pod's gang waits for its volumes."""
        assignment, node = assignment_of(entry), view.nodes.get(entry.node)
        usable = {card.uuid for card in node.cards if card.usable} if node else set()
        if assignment is None or all(map(usable.issuperset, assignment.uuids)):
            return None
        text = f"A card that was chosen for pod {entry.pod.name} on node {entry.node} is no longer healthy."
        return Refusal(rule="vgpu", reason=Reason.UNSCHEDULABLE, text=text)

    def bind_annotations(self, entry: Entry, view: View) -> Mapping[str, str]:
        vgpu, assignment, node = entry.pod.shape.vgpu, assignment_of(entry), view.nodes.get(entry.node)
        if not (vgpu and assignment and node):
            return {}
        sizes = {card.uuid: card.memory for card in node.cards}
        # The device plugin takes a list's position for its container's, so a container with no card has an empty one.
        lists = ";".join(
            "".join(f"{uuid},NVIDIA,{request.memory_on(sizes[uuid])},{request.cores}:" for uuid in uuids)
            for request, uuids in zip(vgpu.containers, assignment.uuids, strict=True)
        )
        now = str(int(view.now))
        return {
            ASSIGNED_CARDS: lists,
            "volcano.sh/devices-to-allocate": lists,
            "volcano.sh/vgpu-node": entry.node,
            "volcano.sh/vgpu-time": now,
            BIND_PHASE: "allocating",
            "volcano.sh/bind-time": now,
        }

    def starts_alone(self, entry: Entry) -> bool:
        """The kubelet does not tell the device plugin which pod it is serving, so two could get each other's cards."""
        return assignment_of(entry) is not None and (entry.pod.allocating or not entry.pod.node)
