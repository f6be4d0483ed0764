"""Shares GPUs as Volcano's vGPU does in the mode `hami-core`."""

from collections.abc import Iterator

import numpy as np

from muster.framework import Arguments, Check, Gang, Load, Mask, Plugin, Preference, Scores, View
from muster.model import Change, InputError, Node, Pod, Reason, Refusal, Shape
from muster.model.vgpu import VGPU_NUMBER, VgpuRequest
from muster_plugins.deviceshare.allocator import CardAllocator, room_for
from muster_plugins.deviceshare.cards import (
    CardOrder,
    Inventory,
    accepted_by,
    choose,
    emptiest_first,
    fullest_first,
    pods_that_fit,
)
from muster_plugins.deviceshare.fragmentation import least_loss_first, packing_scores

_POLICIES: dict[str, CardOrder] = {"binpack": fullest_first, "spread": emptiest_first}


class DeviceShare(Plugin):
    def __init__(self, arguments: Arguments) -> None:
        self._enabled = arguments.flag("deviceshare.VGPUEnable", False)
        policy = ",".join(arguments.names("deviceshare.SchedulePolicy"))
        if policy and policy not in _POLICIES:
            raise InputError(f"deviceshare.SchedulePolicy: {policy!r:.60} is neither binpack nor spread")
        self._policy = _POLICIES.get(policy)
        self._weight = arguments.number("deviceshare.ScheduleWeight", 0)
        self.allocators = [CardAllocator(lambda view: self._policy or least_loss_first(view))] * self._enabled

    def particular(self, pod: Pod, gang: Gang, view: View) -> bool:
        return pod.shape.vgpu is not None

    def checks(self, pod: Pod, gang: Gang, view: View) -> list[Check | Refusal]:
        if (vgpu := pod.shape.vgpu) is None:
            return []
        if not self._enabled:
            text = f"Pod {pod.name} asks for {VGPU_NUMBER}, and deviceshare.VGPUEnable is not set in the configuration."
            return [Refusal(rule="unsupported", reason=Reason.UNSUPPORTED, text=text, member=pod)]
        copies = pods_that_fit(room_for(vgpu, gang, view), vgpu)
        return [
            view.nodes.cached((DeviceShare, vgpu), lambda: _when_empty(vgpu, view)),
            Check(
                "node(s) had no card with room for the vGPU",
                copies > 0,
                frozenset({Node, Change.ROOM}),
                late=True,
                copies=copies,
            ),
        ]

    def preferences(self, pod: Pod, gang: Gang, feasible: Mask, view: View) -> Iterator[Preference]:
        """Under one of Volcano's policies, scores each node by how full the pod's cards would be there."""
        if (vgpu := pod.shape.vgpu) and self._policy and self._weight:
            choice = choose(room_for(vgpu, gang, view), vgpu, self._policy)
            chosen = np.logical_or.reduce(list(choice.chosen.values()))
            free = (choice.after.free * chosen).sum(axis=1) / np.maximum(chosen.sum(axis=1), 1)
            yield Preference(self._weight * np.floor(100 * (free if self._policy is emptiest_first else 1 - free)))

    def packs(self, feasible: Mask, view: View) -> bool:
        if self._policy or not (self._enabled and view.nodes.total[VGPU_NUMBER]):
            return False
        return bool(Inventory.of(view.nodes).empty.slots[feasible].any())

    def packing(self, shape: Shape, load: Load) -> Scores:
        return packing_scores(shape, load)


def _when_empty(vgpu: VgpuRequest, view: View) -> Check:
    copies = pods_that_fit(Inventory.of(view.nodes).empty.only(accepted_by(vgpu.filter, view.nodes)), vgpu)
    return Check("node(s) had too few healthy cards of the vGPU's size and type", copies > 0, copies=copies)
