"""Dynamic resource allocation: the devices that drivers offer, the claims on them, and what a pod is granted.

Capacities and counters are in thousandths.
"""

from collections.abc import Hashable, Iterable, Mapping
from typing import ClassVar, NamedTuple

from msgspec import Struct

from muster.model.nodes import Taint
from muster.model.objects import Object, Time
from muster.model.resources import NOTHING, Resources
from muster.model.rules import Toleration
from muster.model.selectors import NodeTerms

DRA = "resource.k8s.io/v1"
FINALIZER = "resource.kubernetes.io/delete-protection"
EXTENDED_CLAIM = "resource.kubernetes.io/extended-resource-claim"
IMPLICIT_RESOURCE = "deviceclass.resource.kubernetes.io/"
"""With a class's name after it, this is an extended resource that the class always serves."""

MOST_DEVICES = 32
"""The API server allows no more in one claim."""
MOST_CONSUMERS = 256
"""The API server allows a claim to be reserved for no more pods."""

_MARK = "deviceclass/"

Amounts = tuple[tuple[str, int], ...]
"""Capacities by name, in the order of their names."""


def count_name(device_class: str) -> str:
    """The resource under which the devices of a class are counted. It is Volcano's name."""
    return _MARK + device_class


def capacity_name(capacity: str, device_class: str) -> str:
    return f"{capacity.rpartition('/')[2]}.{_MARK}{device_class}"


def is_device(resource: str) -> bool:
    """Whether the resource is a count or a capacity of devices."""
    return _MARK in resource


def without_devices(amounts: Resources) -> Resources:
    return Resources({name: amount for name, amount in amounts.items() if not is_device(name)})


def qualified(name: str, driver: str) -> str:
    """The name of an attribute or a capacity with its domain, which is the driver's unless it is given."""
    return name if "/" in name else f"{driver}/{name}"


class DeviceId(NamedTuple):
    driver: str
    pool: str
    name: str

    def __str__(self) -> str:
        return "/".join(self)


class Attribute(NamedTuple):
    type: str
    """`bool`, `int`, `string` or `version`."""
    value: bool | int | str


class Capacity(Struct, frozen=True, gc=False):
    """An amount that a device has, and the policy by which a shared device rounds requests for it."""

    total: int
    default: int | None = None
    valid_values: tuple[int, ...] = ()
    least: int = 0
    most: int | None = None
    step: int = 0

    def consumed_by(self, asked: int | None) -> int | None:
        """Returns what a request takes, or None if the policy does not allow it."""
        if asked is None:
            return self.total if self.default is None else self.default
        if self.valid_values:
            return min((each for each in self.valid_values if each >= asked), default=None)
        above = max(asked - self.least, 0)
        amount = self.least + (-(-above // self.step) * self.step if self.step else above)
        return amount if self.most is None or amount <= self.most else None


class Reach(Struct, frozen=True, cache_hash=True, gc=False):
    """The nodes from which devices can be used: one node, those that a selector matches, or else all."""

    node: str = ""
    terms: NodeTerms | None = None
    selector: bytes = b""
    """The JSON that `terms` was read from."""


class Device(Struct, frozen=True, kw_only=True, gc=False):
    id: DeviceId
    reach: Reach
    attributes: Mapping[str, Attribute] = {}
    """By qualified name."""
    capacities: Mapping[str, Capacity] = {}
    """By the name that the slice gives."""
    is_shared: bool = False
    taints: tuple[Taint, ...] = ()
    consumes: tuple[tuple[str, str, int], ...] = ()
    """For a partition: a counter set of its pool, a counter in that set, and an amount."""
    binds_to_node: bool = False
    binding_conditions: tuple[str, ...] = ()
    failure_conditions: tuple[str, ...] = ()


class ResourceSlice(Object, frozen=True, kw_only=True, gc=False):
    API_VERSION: ClassVar[str] = DRA
    KIND: ClassVar[str] = "ResourceSlice"

    driver: str
    pool: str
    generation: int
    slices_in_pool: int
    devices: tuple[Device, ...] = ()
    """Those that cannot be understood are left out, and `validation_error` names one."""
    counters: tuple[tuple[str, str, int], ...] = ()


class DeviceClass(Object, frozen=True, kw_only=True, gc=False):
    API_VERSION: ClassVar[str] = DRA
    KIND: ClassVar[str] = "DeviceClass"

    selectors: tuple[str, ...] = ()
    config: tuple[bytes, ...] = ()
    """The JSON of each entry."""
    extended_resource: str = ""


class DeviceTaintRule(Object, frozen=True, kw_only=True, gc=False):
    API_VERSION: ClassVar[str] = DRA
    KIND: ClassVar[str] = "DeviceTaintRule"

    taint: Taint
    selector: DeviceId | None
    """An empty part matches every device. Without a selector the rule matches none."""

    def applies_to(self, device: DeviceId) -> bool:
        parts = zip(self.selector or (), device, strict=False)
        return self.selector is not None and all(wanted in ("", actual) for wanted, actual in parts)


class DeviceOption(Struct, frozen=True, cache_hash=True, kw_only=True, gc=False):
    """One way to satisfy a request."""

    name: str
    """That of the request, followed by a slash and its own if it is one of several."""
    device_class: str
    selectors: tuple[str, ...] = ()
    count: int | None = 1
    """None asks for all that match on the node."""
    is_admin: bool = False
    capacity: Amounts = ()
    tolerations: tuple[Toleration, ...] = ()
    stated_tolerations: bytes = b""
    """The JSON of the tolerations, which an allocation repeats."""

    def is_named_by(self, requests: Iterable[str]) -> bool:
        """Whether a constraint or a configuration that lists these requests applies. An empty list names all."""
        names = set(requests)
        return not names or not names.isdisjoint((self.name, self.name.partition("/")[0]))


class Constraint(NamedTuple):
    attribute: str
    is_distinct: bool
    """Whether the devices' values must all differ. Otherwise they must all be equal."""
    requests: tuple[str, ...]


class ClaimSpec(Struct, frozen=True, cache_hash=True, gc=False):
    """What a claim asks for. It is interned, so the claims of one template have one."""

    requests: tuple[tuple[DeviceOption, ...], ...] = ()
    """The options of each request, the preferred one first."""
    constraints: tuple[Constraint, ...] = ()

    def option(self, name: str) -> DeviceOption | None:
        return next((each for options in self.requests for each in options if each.name == name), None)


class AllocatedDevice(Struct, frozen=True, gc=False):
    request: str
    device: DeviceId
    is_admin: bool = False
    consumed: Amounts | None = None
    """None if it has the whole device."""
    share: str = ""
    binding_conditions: tuple[str, ...] = ()
    failure_conditions: tuple[str, ...] = ()


class Allocation(Struct, frozen=True, cache_hash=True, gc=False):
    devices: tuple[AllocatedDevice, ...]
    reach: Reach


class Consumer(NamedTuple):
    group: str
    resource: str
    name: str
    uid: str

    @property
    def is_pod(self) -> bool:
        return (self.group, self.resource) == ("", "pods")


class ClaimKey(NamedTuple):
    namespace: str
    name: str


class ResourceClaim(Object, frozen=True, kw_only=True, gc=False):
    API_VERSION: ClassVar[str] = DRA
    KIND: ClassVar[str] = "ResourceClaim"

    spec: ClaimSpec = ClaimSpec()
    config: tuple[bytes, ...] = ()
    owner_uid: str = ""
    owner_group: str = ""
    """The native PodGroup for which it was made from a template. The group's pods share it."""
    is_extended: bool = False
    """Whether a scheduler has made it for its owner's extended resources."""
    is_deleting: bool = False
    finalizers: tuple[str, ...] = ()
    allocation: Allocation | None = None
    allocated_at: Time | None = None
    consumers: tuple[Consumer, ...] = ()
    conditions: frozenset[tuple[DeviceId, str]] = frozenset()
    """The conditions that drivers have reported as true."""

    @property
    def key(self) -> ClaimKey:
        return ClaimKey(self.namespace, self.name)

    def was_made_for(self, pod_uid: str, group: str) -> bool:
        return self.owner_group == group if self.owner_group else self.owner_uid == pod_uid


class PodClaim(NamedTuple):
    """One of a pod's `resourceClaims`."""

    entry: str
    claim: str
    """It is empty until the claim has been made from its template."""
    is_generated: bool


class ContainerRequest(NamedTuple):
    """A container's request for an extended resource, which a class may serve."""

    container: str
    resource: str
    amount: int


class ClaimGrant(Struct, frozen=True, gc=False):
    key: ClaimKey
    spec: ClaimSpec
    allocation: Allocation
    charge: Resources = NOTHING
    """It is empty for all but one of the pods that share a claim."""


class DeviceGrant(Struct, frozen=True, gc=False):
    """The claims of a pod, with their devices."""

    claims: tuple[ClaimGrant, ...]
    extended: tuple[ContainerRequest, ...] = ()
    """The requests that the last of the claims serves, in the order of that claim's own."""


def device_grant(grants: Iterable[Hashable]) -> DeviceGrant | None:
    return next((grant for grant in grants if isinstance(grant, DeviceGrant)), None)
