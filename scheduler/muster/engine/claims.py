"""Keeps the ledger in step with ResourceClaims and ResourceSlices, so that devices are counted like other resources.

- A node's allocatable gains the devices that it can use, by class.
- A pod's requests gain those of its claims. Of the pods that share a claim, only one has them.
- An allocated claim that no pod on a node has gets an entry of its own. So a victim's devices are free only once its
  claim has been cleared, and until then they are awaited as a terminating pod's room is.
"""

from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from muster.devices.charges import charge, demand, supply
from muster.devices.inventory import Inventory
from muster.devices.usage import DeviceUsage
from muster.engine.context import Context
from muster.model.devices import (
    IMPLICIT_RESOURCE,
    Allocation,
    ClaimGrant,
    ClaimKey,
    ClaimSpec,
    DeviceGrant,
    Reach,
    ResourceClaim,
    device_grant,
    is_device,
    without_devices,
)
from muster.model.nodes import Node
from muster.model.objects import intern
from muster.model.pods import Pod, Shape
from muster.model.resources import NOTHING, Resources, Tally
from muster.state.entries import ASSUMED, BOUND, FINISHED, HELD, LEAVING, Entry

_TIME_TO_CLEAR = 30.0
"""The controller manager is expected to clear a claim within this many seconds of the end of its last pod."""


class ClaimTracker:
    def __init__(
        self, context: Context, put: Callable[[str, Entry | None], None], read_again: Callable[[str], object]
    ) -> None:
        """`put` replaces an entry. `read_again` makes a pod's entry anew, by way of `resolved`."""
        self._context, self._put, self._read_again = context, put, read_again
        self._ledger, self._catalog = context.state.ledger, context.state.catalog
        self._users: dict[ClaimKey, dict[str, None]] = {}
        self._payers: dict[ClaimKey, set[str]] = {}
        """For a claim that pods name, those whose requests include it."""
        self._changed: dict[ClaimKey, None] = {}
        self._in_doubt: dict[ClaimKey, Allocation] = {}
        """Allocations that were given up while their write was under way."""
        self._inventory: Inventory | None = None
        self._local: dict[str, Resources] = {}
        self._remote: dict[Reach, Resources] = {}
        self._asked: set[str] = set()
        self.supply_changed = False

    @property
    def has_work(self) -> bool:
        return self.supply_changed or bool(self._changed)

    def reconfigure(self) -> None:
        """Classes serve extended resources only if the configuration allocates claims, so every node is read again."""
        self.supply_changed |= bool(self._local or self._remote)
        self._local, self._remote = {}, {}

    def with_devices(self, node: Node) -> Node:
        reached = (amounts for reach, amounts in self._remote.items() if _reaches(reach, node))
        if not (devices := Tally.of([self._local.get(node.name, NOTHING), *reached])):
            return node
        allocates = self._context.profile.tiers.allocates_claims
        added = {
            name: n for name, n in devices.items() if not node.allocatable[name] and (allocates or is_device(name))
        }
        served = frozenset(name for name in added if not is_device(name))
        return replace(node, allocatable=intern(node.allocatable.plus(added)), served_by_classes=served)

    def resolved(self, entry: Entry, before: Entry | None) -> Entry:
        """Returns the entry of a pod that has claims, with their devices in its requests and in its grants."""
        pod = entry.pod
        if entry.state is ASSUMED and before and before.state is ASSUMED:
            return replace(entry, pod=replace(pod, shape=before.pod.shape))
        requests, needs, grants = Tally(without_devices(pod.shape.requests)), list[ClaimSpec | str](), []
        for key, is_own in _claims_of(pod) if entry.state < FINISHED else ():
            claim = self._catalog.get(ResourceClaim, key.name, key.namespace)
            pays = (is_own and not (claim and claim.owner_group)) or pod.uid in self._payers.get(key, ())
            if claim and claim.allocation and pod.node:
                requests.add(self._counted(claim, claim.allocation) if pays else NOTHING)
                grants.append(_grant(claim, claim.allocation, pays))
                needs.append(claim.spec)
            elif claim and not claim.allocation and pays and not pod.node:
                requests.add(demand(claim.spec))
                needs.append(
                    claim.spec if _is_ready_for(claim, pod) and len(self._users.get(key, ())) <= 1 else key.name
                )
            else:
                needs.append(key.name)
        self._note_asked(name for name in requests if is_device(name))
        shape = intern(replace(pod.shape, requests=Resources(requests), claims=tuple(needs[: len(pod.claims)])))
        own = (DeviceGrant(tuple(grants)),) if grants else ()
        return replace(entry, pod=replace(pod, shape=shape), grants=entry.grants + own)

    def follow(self, before: Entry | None, entry: Entry | None) -> None:
        """Takes note of a change to a pod's entry, which is in the ledger already."""
        if entry and entry.pod.container_requests:
            names = (each.resource for each in entry.pod.container_requests)
            self._note_asked(name for name in names if name.startswith(IMPLICIT_RESOURCE))
        for each, is_user in (before, False), (entry, True):
            if each and (each.pod.claims or each.pod.extended_claim):
                for key, _ in _claims_of(each.pod):
                    self._set_user(key, each.pod.uid, is_user)
        if before and before.grants and not before.pod.stands_for_claim:
            self.given_back([before])

    def given_back(self, entries: Iterable[Entry]) -> None:
        """These entries have been replaced, so their claims may have no pod on a node any more."""
        pending = self._context.state.pending_writes
        for entry in entries:
            for grant in each.claims if (each := device_grant(entry.grants)) else ():
                claim = self._claim(grant.key)
                if claim and claim.ref in pending and entry.state is ASSUMED:
                    self._in_doubt[grant.key] = grant.allocation
                self.claim_changed(grant.key, entry.node)

    def claim_changed(self, key: ClaimKey, last_node: str = "") -> None:
        """Its devices are accounted for at once, since a session may be under way. The rest can wait for `update`."""
        self._changed[key] = None
        self._update_stand_in(key, last_node)

    def update(self) -> list[str]:
        """Brings the pods up to date with their claims. It returns the nodes whose devices have changed."""
        self._changed |= dict.fromkeys(self._in_doubt)
        nodes = self._update_supply() if self.supply_changed else []
        while self._changed:
            for key in list(self._changed):
                self._review(key)
                del self._changed[key]
        return nodes + (self._update_supply() if self.supply_changed else [])

    def _claim(self, key: ClaimKey) -> ResourceClaim | None:
        return self._catalog.get(ResourceClaim, key.name, key.namespace)

    def _set_user(self, key: ClaimKey, uid: str, is_user: bool) -> None:
        self._changed[key] = None
        if is_user:
            self._users.setdefault(key, {})[uid] = None
        elif (users := self._users.get(key)) is not None:
            users.pop(uid, None)
            if not users:
                del self._users[key]

    def _note_asked(self, names: Iterable[str]) -> None:
        if new := set(names) - self._asked:
            self._asked |= new
            self.supply_changed = True

    def _update_supply(self) -> list[str]:
        self.supply_changed, self._inventory = False, Inventory.of(self._catalog)
        totals = supply(self._inventory, self._catalog, self._asked)
        local = {reach.node: amounts for reach, amounts in totals.items() if reach.node}
        remote = {reach: amounts for reach, amounts in totals.items() if not reach.node}
        names = [
            node.name
            for node in self._catalog.all(Node)
            if remote != self._remote or local.get(node.name) != self._local.get(node.name)
        ]
        self._local, self._remote, nodes = local, remote, self._ledger.nodes
        for name in names:
            for entry in nodes.entries(slot) if (slot := nodes.slot(name)) is not None else ():
                self._changed |= {each.key: None for each in (device_grant(entry.grants) or DeviceGrant(())).claims}
        return names

    def _counted(self, claim: ResourceClaim, allocation: Allocation) -> Resources:
        """A device that its driver has withdrawn is in no node's allocatable, so it is left out here too."""
        known = self._inventory
        return charge(claim.spec, (each for each in allocation.devices if not known or each.device in known.positions))

    def _review(self, key: ClaimKey) -> None:
        claim, entries = self._claim(key), self._ledger.entries
        uids = {**self._users.get(key, {}), **({claim.owner_uid: None} if claim and claim.is_extended else {})}
        users = [entries[uid] for uid in uids if uid in entries]
        if claim and users:
            self._payers[key] = _payers(claim, users)
        else:
            self._payers.pop(key, None)
        for entry in users:
            self._read_again(entry.pod.uid)
            if entry.gang and entry.state <= ASSUMED:
                self._context.change(self._ledger.gangs[entry.gang])
        self._update_stand_in(key)
        stray = self._context.state.stray_claims
        if claim and claim.allocation and any(self._has_no_use_for(claim, each) for each in users):
            stray[key] = [each.pod.uid for each in users]
        else:
            stray.pop(key, None)

    def _has_no_use_for(self, claim: ResourceClaim, user: Entry) -> bool:
        """Nobody else frees the claim of a waiting pod, or that for the extended resources of one that has ended."""
        return user.gang is not None and (user.state <= HELD or (claim.is_extended and user.state is FINISHED))

    def _update_stand_in(self, key: ClaimKey, last_node: str = "") -> None:
        claim, uid = self._claim(key), f"claim/{key.namespace}/{key.name}"
        if not (claim and claim.ref in self._context.state.pending_writes):
            self._in_doubt.pop(key, None)
        allocation, before = claim and (claim.allocation or self._in_doubt.get(key)), self._ledger.entries.get(uid)
        entry = None
        if claim and allocation and not self._ledger.index(DeviceUsage).holders(key):
            due = (before and before.pod.deletion_timestamp) or self._context.now + _TIME_TO_CLEAR
            will_be_cleared = self._will_be_cleared(claim)
            pod = Pod(
                name=key.name,
                namespace=key.namespace,
                uid=uid,
                shape=intern(Shape(Resources(self._counted(claim, allocation)))),
                stands_for_claim=True,
                restarts_always=True,
                deletion_timestamp=due if will_be_cleared else None,
            )
            node = allocation.reach.node or last_node or (before.node if before else "")
            grants = (DeviceGrant((_grant(claim, allocation, pays=False),)),)
            entry = Entry(pod, LEAVING if will_be_cleared else BOUND, node, None, grants)
        if entry != before:
            self._put(uid, entry)

    def _will_be_cleared(self, claim: ResourceClaim) -> bool:
        """Whether every consumer is a pod that has ended, or one of ours whose reservation we will take back."""
        entries = (self._ledger.entries.get(each.uid) for each in claim.consumers)
        have_gone = all(entry is None or entry.pod.finished or entry.gang for entry in entries)
        return not claim.allocation or (bool(claim.consumers) and have_gone and all(c.is_pod for c in claim.consumers))


def _claims_of(pod: Pod) -> Iterator[tuple[ClaimKey, bool]]:
    """Yields the key of each claim, and whether it was made for this pod alone."""
    for each in pod.claims:
        yield ClaimKey(pod.namespace, each.claim), each.is_generated
    if pod.extended_claim and pod.node:
        yield ClaimKey(pod.namespace, pod.extended_claim), True


def _is_ready_for(claim: ResourceClaim, pod: Pod) -> bool:
    return not (claim.is_deleting or claim.validation_error) and all(
        claim.was_made_for(pod.uid, pod.group) for each in pod.claims if each.is_generated and each.claim == claim.name
    )


def _payers(claim: ResourceClaim, users: list[Entry]) -> set[str]:
    """The oldest pod on a node pays for an allocated claim. Until then one pod of each gang must find room for it."""
    first: dict[object, str] = {}
    for entry in sorted(users, key=lambda each: (each.state is LEAVING, each.pod.created, each.pod.name)):
        if entry.state < FINISHED and bool(entry.pod.node) == bool(claim.allocation):
            first.setdefault(None if claim.allocation else entry.gang, entry.pod.uid)
    return set(first.values())


def _grant(claim: ResourceClaim, allocation: Allocation, pays: bool) -> ClaimGrant:
    return ClaimGrant(claim.key, claim.spec, allocation, charge(claim.spec, allocation.devices) if pays else NOTHING)


def _reaches(reach: Reach, node: Node) -> bool:
    return reach.terms is None or any(term.matches(node.name, node.labels) for term in reach.terms)
