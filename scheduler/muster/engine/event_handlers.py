"""Brings what the watches see into the ledger and the catalog, and notes what each change could cure."""

from collections.abc import Callable, Hashable
from operator import attrgetter
from typing import Any, cast

from msgspec.structs import replace

from muster.engine.claims import ClaimTracker
from muster.engine.context import Context
from muster.engine.gang_membership import GangMembership
from muster.engine.moves import Moves
from muster.engine.vacancies import Vacancies
from muster.framework.intents import Log
from muster.model.cluster import Namespace, Owner, PriorityClass
from muster.model.devices import DeviceClass, ResourceClaim, ResourceSlice, device_grant
from muster.model.groups import PodGroup
from muster.model.jobs import Job
from muster.model.nodes import Node
from muster.model.objects import Object, Ref, Time
from muster.model.pods import Pod
from muster.model.queues import Queue
from muster.model.refusals import Change
from muster.model.tombstones import Tombstones
from muster.model.topology import HyperNode
from muster.state.entries import ASSUMED, BOUND, FINISHED, LEAVING, WAITING, Entry, GangKey
from muster.state.gangs import Gang
from muster.state.timers import Timers

_IGNORED_FIELDS: dict[type[Object], tuple[str, ...]] = {
    Pod: ("version", "scheduled_condition", "hold", "container_requests"),
    PodGroup: ("version", "status", "admitted", "started", "scheduled_minimum", "hold", "estimated_start", "history"),
    Node: ("version", "annotations"),
    Queue: ("version", "status"),
    HyperNode: ("version", "node_count"),
}
"""A change to these fields is no reason to try anything again. It is usually our own write coming back."""
_MEMBERSHIP = "group", "task"
_BIND_RECORDS = "bound_by_us", "placed_in", "borrows", "lent_for", "has_turn", "supersedes"
_SETTLED = {False: _MEMBERSHIP, True: _MEMBERSHIP + _BIND_RECORDS}
"""The fields of a placed pod to which an edit does nothing, before and after it has been seen on its node."""
_READ_SETTLED = {is_bound: attrgetter(*names) for is_bound, names in _SETTLED.items()}


class EventHandlers:
    def __init__(self, context: Context, is_chosen: Callable[[str], bool]) -> None:
        self._context, self._is_chosen = context, is_chosen
        self._ledger, self._catalog, self._changes = (
            context.state.ledger,
            context.state.catalog,
            context.state.changes,
        )
        self._tombstones = Tombstones()
        self.membership = GangMembership(context, self._tombstones)
        self.vacancies = Vacancies(context, lambda entry: self._put(entry.pod.uid, entry, None))
        self.moves = Moves(context, lambda uid: self._replace(uid, None))
        self.claims = ClaimTracker(context, self._replace, self._read_again)
        self.queues_changed = self.cluster_changed = True
        self.stale_queues: set[str] = set()
        self.maintenance: Timers[str] = Timers()
        """When each node's maintenance begins or ends."""

    def tick(self) -> None:
        self.moves.tick()
        for name in (*self.maintenance.due(self._context.now), *self.claims.update()):
            self._put_node(name, matters=True)

    def seen(self, obj: Object) -> None:
        if obj.uid in self._tombstones:
            return
        if isinstance(obj, Pod):
            self._pod(obj)
            return
        before = self._catalog.by_uid(obj.uid)
        if before is None or before.version <= obj.version:
            matters = before is None or _matters(before, obj)
            self._catalog.put(obj, changed=matters)
            self._settle_write(obj)
            self._object(obj, before, matters)

    def gone(self, ref: Ref) -> None:
        self._tombstones.add(ref.uid, self._context.now)
        if (entry := self._ledger.entries.get(ref.uid)) is not None:
            self._put(ref.uid, entry, None)
        elif (obj := self._catalog.remove(ref)) is not None:
            self._settle_write(obj)
            self._object(obj, obj, matters=True)
        self._regroup(ref.uid)

    def serve(self, names: frozenset[str]) -> None:
        context = self._context
        if changed := names ^ context.settings.scheduler_names:
            context.state.settings = replace(context.settings, scheduler_names=names)
            self.cluster_changed = True
            for pod in [entry.pod for entry in self._ledger.entries.values() if entry.pod.scheduler in changed]:
                self._pod(pod)

    def observe_grants(self) -> None:
        """Has the allocators of a new configuration say what the pods on nodes were granted."""
        for entry in [each for each in self._ledger.entries.values() if BOUND <= each.state <= LEAVING]:
            of_claims = device_grant(entry.grants)
            if (grants := self._observed(entry.pod) + ((of_claims,) if of_claims else ())) != entry.grants:
                self._ledger.put(entry.pod.uid, replace(entry, grants=grants))

    def _observed(self, pod: Pod) -> tuple[Hashable, ...]:
        grants: tuple[Hashable, ...] = ()
        for allocator in self._context.profile.tiers.observers:
            try:
                if (grant := allocator.observed(pod, self._catalog)) is not None:
                    grants += (grant,)
            except Exception as error:
                self._context.emit(Log("error", f"reading the grants of {pod.ref} failed", {"exception": repr(error)}))
        return grants

    def _settle_write(self, obj: Object) -> None:
        """Any new version ends the wait for a write, even one that changes nothing that we read."""
        pending = self._context.state.pending_writes
        if pending.is_settled(obj.uid):
            pending.end(obj.uid)
            self.cluster_changed |= not isinstance(obj, ResourceClaim)  # A claim's own gangs are told of it.

    def _pod(self, pod: Pod) -> None:
        before = self._ledger.entries.get(pod.uid)
        if before is not None and before.pod.version > pod.version:
            return
        if before is not None and before.gang and before.takes_room:
            pod = _as_placed(pod, before.pod, before.gang)
        if before is not None and before.pod.cards:
            pod = replace(pod, cards=before.pod.cards)  # Editing the annotation moves no pod to another card.
        self._put(pod.uid, before, self._entry(pod, before))

    def _entry(self, pod: Pod, before: Entry | None) -> Entry:
        entry = self._entry_without_claims(pod, before)
        return self.claims.resolved(entry, before) if pod.claims or pod.extended_claim else entry

    def _entry_without_claims(self, pod: Pod, before: Entry | None) -> Entry:
        gang = self.membership.key_of(pod)
        if pod.finished:
            # A kubelet writes a last phase on every terminating pod. One that exits 0 when it is told to stop has not
            # done its work, so it leaves its gang now, as it would on being removed.
            return Entry(pod, FINISHED, pod.node, gang if pod.deletion_timestamp is None else None)
        if pod.node:
            leaving = pod.deletion_timestamp is not None or self._is_chosen(pod.uid)
            return Entry(pod, LEAVING if leaving else BOUND, pod.node, gang, self._observed(pod))
        if before is not None and before.state is ASSUMED and before.gang:
            # This may be an echo from before the bind. Only its definite failure frees the room.
            return Entry(pod, ASSUMED, before.node, before.gang, before.grants)
        if pod.deletion_timestamp is not None:
            return Entry(pod, FINISHED)
        if gang is None:
            # Its scheduler cannot see our binds in time, so it counts whatever its priority.
            return Entry(pod, ASSUMED, pod.nominated_node) if pod.nominated_node else Entry(pod, FINISHED)
        if before is not None and before.holds_room and before.gang == gang:
            return Entry(pod, before.state, before.node, gang, before.grants)
        return Entry(pod, WAITING, "", gang)

    def _put(self, uid: str, before: Entry | None, entry: Entry | None) -> None:
        self._ledger.put(uid, entry)
        self.claims.follow(before, entry)
        same_place = (
            before and entry and (before.state, before.node, before.gang) == (entry.state, entry.node, entry.gang)
        )
        if before and entry and same_place and not _matters(before.pod, entry.pod):
            if entry.gang:
                self._context.stale[entry.gang] = self._ledger.gangs[entry.gang]
            return
        self._note_changes(before, entry)
        if (
            before
            and before.gang
            and before.state is BOUND
            and before.pod.started
            and not (entry and entry.state is BOUND)
        ):
            self._note_run(self._ledger.gangs[before.gang], before.pod, before.pod.started)
        self.membership.follow(before, entry)
        self.vacancies.follow(before, entry)
        self.moves.follow(before, entry)
        if before and before.node and not (entry and entry.takes_room):
            self._ledger.nodes.vacate(before.node)

    def _replace(self, uid: str, entry: Entry | None) -> None:
        self._put(uid, self._ledger.entries.get(uid), entry)

    def _read_again(self, uid: str) -> bool:
        """Makes a pod's entry anew, after a change to something that it depends on. It returns whether that differs."""
        before = self._ledger.entries[uid]
        entry = self._entry(before.pod, before)
        if is_different := self._ledger.charges.applied_to(entry) != before:
            self._put(uid, before, entry)
        return is_different

    def _note_run(self, gang: Gang, pod: Pod, started: Time) -> None:
        """Learns from a pod that has ended. One that we evict does not come here, since it is leaving already."""
        state, now = self._context.state, self._context.now
        state.run_lengths.note(gang.key, now - started, now)
        if not gang.placed:
            state.usage.lengths.note(gang, pod, max(now - started, 0.0))

    def _note_changes(self, before: Entry | None, entry: Entry | None) -> None:
        was = _presence(before)
        now = _presence(entry)
        if was != now:
            if was:
                self._changes.add(Change.ROOM)
            if now:
                self._changes.add(Change.PODS)
        if _demand(before) != _demand(entry):
            self._changes.add(Change.DEMAND)

    def _wake_holders_on(self, node: str) -> None:
        if self._context.state.holds and (slot := self._ledger.nodes.slot(node)) is not None:
            for gang in self._context.state.holds.on(slot):
                self._context.change(gang)

    def _object(self, obj: Object, before: Object | None, matters: bool) -> None:
        if isinstance(obj, PodGroup):
            key = GangKey(obj.namespace, obj.name)
            self.membership.attach(key, self._catalog.get(PodGroup, obj.name, obj.namespace), matters)
            return
        if isinstance(obj, ResourceClaim):
            self.claims.claim_changed(obj.key)
            return
        if isinstance(obj, Queue):
            self.stale_queues.add(obj.name)
        if not matters:
            return
        if isinstance(obj, Job):
            self.membership.follow_job(obj)
            return
        self.cluster_changed = True
        if isinstance(obj, Node):
            self._node(obj, before)
            return
        self._changes.add(type(obj))
        self.claims.supply_changed |= isinstance(obj, ResourceSlice | DeviceClass)
        if isinstance(obj, Queue):
            self.queues_changed = True
            self._context.changed_queues.add(obj.name)
        elif isinstance(obj, PriorityClass) or (isinstance(obj, Namespace) and (obj.queue or before)):
            self.membership.resolve_all(obj)
        elif isinstance(obj, Owner):
            self._regroup(obj.uid)

    def _node(self, node: Node, before: Object | None) -> None:
        current = self._catalog.get(Node, node.name)
        self._put_node(node.name, before is None or current is not node or _matters(before, node, "images"))

    def _put_node(self, name: str, matters: bool) -> None:
        stated = self._catalog.get(Node, name)
        node = stated and self.claims.with_devices(stated.as_of(self._context.now))
        self._ledger.nodes.put(name, node)
        self._ledger.recharge(self._ledger.nodes.entries(cast(int, self._ledger.nodes.slot(name))))
        self._ledger.nodes.vacate(name)
        self.maintenance.cancel(name)
        if node and node.maintenance:
            self.maintenance.set(name, node.maintenance.next_change)
        if matters:
            self._changes.add(Node)
            self._context.state.waitlist.counts.note_node(name)
            self._ledger.changed_nodes.add(name)
            self._wake_holders_on(name)
            self.queues_changed = self.cluster_changed = True

    def _regroup(self, owner_uid: str) -> None:
        for uid in self.membership.pods_of(owner_uid):
            if not self._read_again(uid) and (gang := self._ledger.entries[uid].gang):
                self._context.change(self._ledger.gangs[gang])


def _as_placed(pod: Pod, before: Pod, gang: GangKey) -> Pod:
    """Undoes a tenant's edits to what its placement has settled. A controller may yet name the group that it is in."""
    is_bound = bool(before.node)
    if _READ_SETTLED[is_bound](pod) == _READ_SETTLED[is_bound](before):
        return pod
    kept: dict[str, Any] = {name: getattr(before, name) for name in _SETTLED[is_bound]}
    return replace(pod, **kept | ({"group": pod.group} if GangKey(pod.namespace, pod.group) == gang else {}))


def _matters(before: Object, after: Object, *also: str) -> bool:
    kept: dict[str, Any] = {
        name: getattr(before, name) for name in (*_IGNORED_FIELDS.get(type(after), ("version",)), *also)
    }
    return replace(after, **kept) != before


def _presence(entry: Entry | None) -> tuple[object, ...] | None:
    """What other pods can tell of this one."""
    if entry is None or not WAITING < entry.state < FINISHED:
        return None
    state = BOUND if entry.state is ASSUMED else entry.state
    return state, entry.node, entry.pod.shape, entry.pod.labels, entry.gang


def _demand(entry: Entry | None) -> tuple[object, ...] | None:
    return (entry.gang, entry.pod.shape.requests) if entry and entry.gang and entry.state <= BOUND else None
