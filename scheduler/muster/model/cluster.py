"""Priority classes, namespaces, owners, disruption budgets and quotas, as far as scheduling reads them."""

from typing import ClassVar

from muster.model.objects import NO_LABELS, Labels, Object, Ref
from muster.model.resources import NOTHING, Resources
from muster.model.selectors import Selector


class PriorityClass(Object, frozen=True, kw_only=True, gc=False):
    API_VERSION: ClassVar[str] = "scheduling.k8s.io/v1"
    KIND: ClassVar[str] = "PriorityClass"

    value: int = 0
    is_default: bool = False
    may_evict: bool = True


class Namespace(Object, frozen=True, kw_only=True, gc=False):
    KIND: ClassVar[str] = "Namespace"

    labels: Labels = NO_LABELS
    queue: str = ""


class Owner(Object, frozen=True, kw_only=True, gc=False):
    """A controller of pods that can ask for an automatic PodGroup."""

    KIND: ClassVar[str] = "Owner"
    KINDS: ClassVar[frozenset[tuple[str, str]]] = frozenset(
        {("apps/v1", "ReplicaSet"), ("apps/v1", "StatefulSet"), ("apps/v1", "DaemonSet"), ("batch/v1", "Job")}
    )

    api_version: str
    kind: str
    wants_group: bool = False
    queue: str = ""

    @property
    def ref(self) -> Ref:
        return Ref(self.api_version, self.kind, self.namespace, self.name, self.uid)


class DisruptionBudget(Object, frozen=True, kw_only=True, gc=False):
    API_VERSION: ClassVar[str] = "policy/v1"
    KIND: ClassVar[str] = "PodDisruptionBudget"

    selector: Selector | None = None
    allowed: int = 0
    counted: frozenset[str] = frozenset()
    """Pods whose eviction `allowed` already takes into account."""
    spares_unready: bool = False
    """Whether a running pod that is not ready is protected too."""


class Quota(Object, frozen=True, kw_only=True, gc=False):
    KIND: ClassVar[str] = "ResourceQuota"

    hard: Resources = NOTHING
    """Requests are under the resource's own name. `limits.cpu`, `count/pods` and the like keep their prefix."""
    used: Resources = NOTHING
