"""A model of the API server. Like the real one, it does not check that a pod fits its node."""

import itertools
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

from msgspec.structs import replace

from muster.codec.fields import Json
from muster.codec.kinds import BY_NAME
from muster.engine.events import Gone, Seen
from muster.framework.intents import Bind, Evict, Patch, PatchStatus, SetPodCondition
from muster.model.objects import Ref
from muster.sim.faults.clock import Clock, Rng
from muster.sim.faults.fault_profile import FaultProfile
from muster.sim.faults.objects import GRACE, KINDS, Budget, Pod, Stored
from muster.sim.faults.store import Store

Response = tuple[int, str]

_S = TypeVar("_S", bound=Stored)
_KIND_NAMED = {kind.KIND[1]: kind for kind in KINDS}
_OK, _NOT_FOUND = (200, ""), (404, "not found")


class WatchEvent:
    def __init__(self, before: Stored | None, after: Stored, gone: bool = False) -> None:
        self.before, self.after, self.gone = before, after, gone

    @cached_property
    def event(self) -> Seen | Gone:
        kind, body = BY_NAME[self.after.KIND], self.after.body()
        return Gone(kind.ref(body)) if self.gone else Seen(kind.decode(body))


class ApiServer(Store):
    def __init__(self, clock: Clock, rng: Rng, faults: FaultProfile) -> None:
        super().__init__()
        self.clock, self.rng, self.faults = clock, rng, faults
        self.watchers: list[Callable[[WatchEvent], None]] = []
        self.latest: dict[str, WatchEvent] = {}
        self.evicted: set[str] = set()
        self.tampered: set[str] = set()
        """The jobs whose tenant has edited them to gain something."""
        self.eviction_requested_at: dict[str, float] = {}
        """When the eviction of each pod was last asked for."""
        self.written_at = self.disturbed_at = 0.0
        self._versions = itertools.count(1)
        self._denied: dict[tuple[type, str], bool] = {}

    def create(self, obj: _S) -> _S:
        version = next(self._versions)
        obj = replace(obj, uid=f"u{version}", version=version, created=self.clock.now)
        self._notify(WatchEvent(None, obj))
        return obj

    def update(self, obj: Stored, **fields: Any) -> None:
        if any(getattr(obj, name) != value for name, value in fields.items()):
            self._notify(WatchEvent(obj, replace(obj, version=next(self._versions), **fields)))

    def remove(self, obj: Stored) -> None:
        self._notify(WatchEvent(obj, obj, gone=True))

    def delete(self, pod: Pod) -> None:
        if not pod.takes_room:
            self.remove(pod)
        elif pod.deletion_timestamp is None:
            self.update(pod, deletion_timestamp=self.clock.now + GRACE)

    def disturb(self, *what: object) -> None:
        """Records a change to the world that no plan could have foreseen."""
        self.disturbed_at = self.clock.now
        self.clock.note("!", *what)

    def find(self, target: Ref) -> Stored | None:
        return self.get(_KIND_NAMED[target.kind], target.uid)

    def bind(self, request: Bind) -> Response:
        if (pod := self.get(Pod, request.pod.uid)) is None:
            return _NOT_FOUND
        if self._refuses(request):
            return 403, "a policy denies it"
        if pod.node or pod.gated:
            return 409, "already assigned, or gated"
        if not request.dry_run:
            self.update(
                pod, node=request.node, scheduled_condition=None, annotations=pod.annotations | request.annotations
            )
        return _OK

    def evict(self, request: Evict) -> Response:
        self.eviction_requested_at[request.pod.uid] = self.clock.now
        if (pod := self.get(Pod, request.pod.uid)) is None:
            return _NOT_FOUND
        if self._refuses(request):
            return 403, "a policy denies it"
        if pod.is_live and pod.phase == "Running" and (budget := self.named(Budget, pod.job.name)):
            if not budget.allowed:
                self.disturb("the budget of", pod.name, "is spent")
                return 429, "it would violate the pod's disruption budget"
            self.update(budget, allowed=budget.allowed - 1, disrupted=(*budget.disrupted, pod.name))
        self.evicted.add(pod.uid)
        self.delete(pod)
        return _OK

    def patch(self, request: Patch | PatchStatus) -> Response:
        if (obj := self.find(request.target)) is None:
            return _NOT_FOUND
        metadata = request.body.get("metadata", {})
        if metadata.get("resourceVersion", str(obj.version)) != str(obj.version):
            return 409, "the object has been modified"
        self.update(
            obj,
            annotations=_merged(obj.annotations, metadata.get("annotations", {})),
            status=_merged(obj.status, request.body.get("status", {})),
            **({"gated": False} if "schedulingGates" in request.body.get("spec", {}) else {}),
            **({"finalizers": metadata["finalizers"]} if "finalizers" in metadata else {}),
        )
        return _OK

    def set_condition(self, report: SetPodCondition) -> None:
        if (pod := self.get(Pod, report.pod.uid)) and pod.version == report.version:
            self.update(pod, scheduled_condition=(report.reason, report.message))

    def _refuses(self, request: Bind | Evict) -> bool:
        """A policy refuses the same pod again and again, until the faults stop."""
        key, rate = (type(request), request.pod.name), self.faults.refusals
        refused = bool(rate) and self._denied.setdefault(key, self.rng.chance(rate))
        if refused:
            self.disturb("refused:", type(request).__name__, request.pod.name)
        return refused

    def _notify(self, change: WatchEvent) -> None:
        obj = change.after
        (self.discard if change.gone else self.put)(obj)
        self.latest[obj.uid], self.written_at = change, self.clock.now
        self.clock.note("-" if change.gone else "+", obj)
        for watcher in self.watchers:
            watcher(change)


def _merged(body: Json, patch: Json) -> Json:
    merged = body | {
        key: _merged(body.get(key, {}), value) if isinstance(value, dict) else value for key, value in patch.items()
    }
    return {key: value for key, value in merged.items() if value is not None}
