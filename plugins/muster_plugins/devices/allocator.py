"""Chooses a pod's devices, and follows its claims until they are ready for the bind."""

import uuid
from collections.abc import Iterator, Sequence

import msgspec

from muster.devices.charges import charge
from muster.devices.inventory import Inventory
from muster.devices.search import Pick
from muster.devices.usage import DeviceUsage
from muster.framework import Allocator, Create, Entry, Patch, State, View
from muster.model.devices import (
    FINALIZER,
    AllocatedDevice,
    Allocation,
    ClaimGrant,
    Device,
    DeviceGrant,
    Reach,
    ResourceClaim,
    device_grant,
)
from muster.model.pods import Pod
from muster.model.refusals import Reason, Refusal
from muster.model.resources import NOTHING
from muster.model.selectors import NodeTerm, Selector
from muster_plugins.devices import extended, writes
from muster_plugins.devices.claims import Wanted, claim_at, waiting, wanted_by
from muster_plugins.devices.fit import Requests
from muster_plugins.devices.rules import needs_devices


class DeviceAllocator(Allocator):
    reason = Reason.DEVICE

    def grant(self, pod: Pod, slot: int, view: View) -> DeviceGrant | None:
        node, wanted = view.nodes.at(slot), wanted_by(pod, view) if needs_devices(pod, view) else None
        if node is None or not isinstance(wanted, list):
            return None
        if requests := extended.requests_on(pod, node.served_by_classes):
            wanted.append(extended.claim_for(pod, requests, view))
        allocations = _choose([each for each in wanted if not each.allocation], slot, view)
        usage, grants = view.index(DeviceUsage), []
        for each in wanted:
            allocation = each.allocation or next(allocations)
            paid = NOTHING if usage.grant(each.key) else charge(each.spec, allocation.devices)
            grants.append(ClaimGrant(each.key, each.spec, allocation, paid))
        return DeviceGrant(tuple(grants), requests) if grants or pod.extended_claim else None

    def prepare(self, entry: Entry, view: View) -> Iterator[Patch | Create]:
        if (grant := device_grant(entry.grants)) is None:
            return
        for each in grant.claims:
            if (claim := claim_at(each.key, view)) is None:
                yield writes.create_extended_claim(entry.pod, each)
            elif view.is_being_written(claim.ref):
                continue
            elif FINALIZER not in claim.finalizers:
                yield writes.add_finalizer(claim)
            elif not _is_reserved_for(claim, entry.pod):
                yield writes.allocate_and_reserve(claim, each.allocation, view)
        if entry.pod.extended_claim != _extended_claim(grant):
            yield writes.name_extended_claim(entry.pod, grant)

    def unready(self, entry: Entry, view: View) -> Refusal | None:
        if (grant := device_grant(entry.grants)) is None:
            return None
        waits = [wait for each in grant.claims if (wait := _awaited(each, grant, entry.pod, view))]
        if entry.pod.extended_claim != _extended_claim(grant):
            waits.append(waiting("Waiting for the pod's status to name the claim for its extended resources."))
        return min(waits, key=lambda wait: bool(wait.cured_by), default=None)

    def rollback(self, view: View) -> Iterator[Patch]:
        for key, uids in view.stray_claims().items():
            if (claim := claim_at(key, view)) and claim.allocation:
                users = (entry for entry in map(view.ledger.entries.get, uids) if entry and entry.gang)
                idle = {each.pod.uid for each in users if _is_idle(each, claim)}
                kept = [each for each in claim.consumers if each.uid not in idle]
                clears = not kept and not view.index(DeviceUsage).holders(key)
                if idle and (clears or len(kept) < len(claim.consumers)):
                    yield writes.release(claim, kept, clears)


def _is_idle(user: Entry, claim: ResourceClaim) -> bool:
    return user.state <= State.HELD or (claim.is_extended and user.state is State.FINISHED)


def _extended_claim(grant: DeviceGrant) -> str:
    return grant.claims[-1].key.name if grant.extended else ""


def _is_reserved_for(claim: ResourceClaim, pod: Pod) -> bool:
    return any(each.uid == pod.uid for each in claim.consumers)


def _awaited(wanted: ClaimGrant, grant: DeviceGrant, pod: Pod, view: View) -> Refusal | None:
    claim, subject = claim_at(wanted.key, view), f'resourceclaim "{wanted.key.name}"'
    if claim is None and wanted.key.name == _extended_claim(grant):
        return waiting(f"Waiting for {subject} to be created.")
    if claim is None or (error := _why_abandoned(claim, wanted, view)):
        return waiting(f"{subject} {error if claim else 'was deleted'}.", cured_by=frozenset())
    if view.is_being_written(claim.ref) or FINALIZER not in claim.finalizers or not _is_reserved_for(claim, pod):
        return waiting(f"Waiting for {subject} to be allocated.")
    for each in wanted.allocation.devices:
        if unmet := [name for name in each.binding_conditions if (each.device, name) not in claim.conditions]:
            return waiting(f"Waiting for device {each.device} of {subject} to report {unmet[0]}.", rule="binding")
    return None


def _why_abandoned(claim: ResourceClaim, wanted: ClaimGrant, view: View) -> str:
    devices = wanted.allocation.devices
    if claim.is_deleting:
        return "is being deleted"
    if claim.allocation and _taken(claim.allocation) != _taken(wanted.allocation):
        return "was allocated by someone else"
    if not claim.allocation:
        known, usage = Inventory.of(view.catalog).positions, view.index(DeviceUsage)
        for each in devices:
            if claim.spec.option(each.request) != wanted.spec.option(each.request):
                return "was replaced"
            if each.device not in known or usage.is_contested(each):
                return f"cannot have device {each.device} any more"
    failed = ((each.device, name) for each in devices for name in each.failure_conditions)
    return next(
        (f"has device {device}, which reports {name}" for device, name in failed if (device, name) in claim.conditions),
        "",
    )


def _taken(allocation: Allocation) -> list[tuple[object, ...]]:
    return [(each.request, each.device) for each in allocation.devices]


def _choose(wanted: Sequence[Wanted], slot: int, view: View) -> Iterator[Allocation]:
    """Yields an allocation for each of these claims. The checks have found that the node has one."""
    requests = Requests.of(tuple(each.spec for each in wanted), view)
    if (picks := requests.choose(slot, view)) is None:
        raise LookupError(f"node {view.nodes.name(slot)} has no devices for claim {wanted[0].key.name} after all")
    for number, each in enumerate(wanted):
        own = [(pick, requests.inventory.devices[pick.device]) for pick in picks if pick.option.claim == number]
        claim = claim_at(each.key, view)
        seed = f"{each.key}/{claim.uid if claim else ''}/{view.now}"
        devices = (_allocated(pick, device, f"{seed}/{index}") for index, (pick, device) in enumerate(own))
        yield Allocation(tuple(devices), _common_reach([device for _, device in own], view.nodes.name(slot)))


def _allocated(pick: Pick, device: Device, seed: str) -> AllocatedDevice:
    option, share = pick.option.stated, "" if pick.consumed is None else str(uuid.uuid5(uuid.NAMESPACE_URL, seed))
    conditions = device.binding_conditions, device.failure_conditions
    return AllocatedDevice(option.name, device.id, option.is_admin, pick.consumed, share, *conditions)


def _common_reach(devices: Sequence[Device], node: str) -> Reach:
    """The nodes that can use all of the devices. A slice's selector has one term, so the terms can be joined."""
    if any(device.reach.node or device.binds_to_node for device in devices):
        return Reach(node)
    if not (reaches := list(dict.fromkeys(device.reach for device in devices if device.reach.terms))):
        return Reach()
    terms = [term for reach in reaches for term in reach.terms or ()]
    labels = Selector(tuple(each for term in terms for each in term.labels.requirements))
    stated = [term for reach in reaches for term in msgspec.json.decode(reach.selector)["nodeSelectorTerms"]]
    joined = {
        part: [each for term in stated for each in term.get(part, ())] for part in ("matchExpressions", "matchFields")
    }
    selector = msgspec.json.encode({"nodeSelectorTerms": [joined]})
    return Reach("", (NodeTerm(labels, tuple(each for term in terms for each in term.names)),), selector)
