"""Keeps node autoscalers from removing the nodes on which room is held for a gang.

To an autoscaler such a node is empty, or soon will be, and no pod is asking for it.
"""

from muster.codec.annotations import SCALE_DOWN_PROTECTION
from muster.codec.scale_down import protection_patch
from muster.engine.context import Context
from muster.framework.intents import PatchStatus
from muster.model.nodes import Node
from muster.model.objects import Time
from muster.state.entries import State

REVIEW_INTERVAL = 0.5
LINGER = 5.0
"""A node stays protected this long after its hold, because holds are often planned again on the same nodes."""


class ScaleDownProtection:
    def __init__(self, context: Context) -> None:
        self.due: Time | None = None
        self._context = context
        self._reviewed = 0.0
        self._ends: dict[str, Time | None] = {}
        """The nodes to protect, and when that ends for those that are no longer held."""
        self._patched: dict[str, PatchStatus] = {}
        self._unsure: set[str] = set()
        """The nodes whose annotations may not be as they should."""

    def seen(self, node: Node) -> None:
        if node.name in self._ends or SCALE_DOWN_PROTECTION in node.annotations:
            self._unsure.add(node.name)
            self._review_soon()

    def reset(self) -> None:
        """Forgets the holds, and has the next review look for what an earlier leader left on the nodes."""
        self._ends.clear()
        self._patched.clear()
        nodes = self._context.state.catalog.all(Node)
        self._unsure = {node.name for node in nodes if SCALE_DOWN_PROTECTION in node.annotations}
        self._review_soon()

    def run(self) -> None:
        if self._context.state.holds or self._ends:
            self._review_soon()
        if self.due is not None and self.due <= self._context.now:
            self._reviewed = self._context.now
            self._follow_holds()
            self._patch_nodes()
            self.due = min((end for end in self._ends.values() if end is not None), default=None)

    def _review_soon(self) -> None:
        if self._context.settings.report:
            soon = max(self._context.now, self._reviewed + REVIEW_INTERVAL)
            self.due = soon if self.due is None else min(self.due, soon)

    def _follow_holds(self) -> None:
        now, held = self._context.now, set[str]()
        for gang in self._context.state.holds:
            held.update([entry.node for entry in gang.waiting.values()], gang.hold.recorded if gang.hold else ())
        held.discard("")
        self._unsure |= held - self._ends.keys()
        for name in self._ends.keys() - held:
            end = self._ends[name]
            if end is None or (end <= now and self._awaits_bind(name)):
                self._ends[name] = now + LINGER
            elif end <= now:
                del self._ends[name]
                self._unsure.add(name)
        self._ends |= dict.fromkeys(held)

    def _awaits_bind(self, name: str) -> bool:
        """Whether a pod has been placed on the node and is not bound yet, as while its volumes are made."""
        nodes = self._context.state.ledger.nodes
        slot = nodes.slot(name)
        return slot is not None and any(entry.state is State.ASSUMED and entry.gang for entry in nodes.entries(slot))

    def _patch_nodes(self) -> None:
        context, sent = self._context, self._patched
        self._patched = {}
        for node in filter(None, (context.state.catalog.get(Node, name) for name in sorted(self._unsure))):
            if body := protection_patch(node, node.name in self._ends, context.settings.scheduler_names):
                patch = self._patched[node.name] = PatchStatus(node.ref, body)
                if patch != sent.get(node.name):
                    context.emit(patch)
        self._unsure = set(self._patched)
