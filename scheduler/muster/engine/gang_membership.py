"""Which gang a pod belongs to, and which queue and priority a gang has."""

from collections.abc import Container, Iterator
from itertools import chain

from muster.engine.context import Context
from muster.framework.intents import Read
from muster.model.cluster import Namespace, Owner, PriorityClass
from muster.model.groups import PodGroup
from muster.model.jobs import Job
from muster.model.objects import Ref
from muster.model.pods import SYSTEM_CLASSES, Pod
from muster.model.refusals import Change, Reason, Refusal
from muster.state.entries import HELD, Entry, GangKey
from muster.state.gangs import Gang


class GangMembership:
    def __init__(self, context: Context, deleted: Container[str]) -> None:
        self._context, self._deleted = context, deleted
        self._ledger, self._catalog = context.state.ledger, context.state.catalog
        self._owned: dict[str, set[str]] = {}
        self._asked_for: set[str] = set()

    def key_of(self, pod: Pod) -> GangKey | None:
        if pod.scheduler not in self._context.settings.scheduler_names:
            return None
        name = pod.group
        if not name and pod.owner and isinstance(owner := self._catalog.by_uid(pod.owner.uid), Owner):
            name = f"podgroup-{owner.uid}" if owner.wants_group else ""
        if name and self._may_join(pod, key := GangKey(pod.namespace, name)):
            return key
        return GangKey(pod.namespace, pod.name, pod.uid)

    def _may_join(self, pod: Pod, key: GangKey) -> bool:
        """A pod that we have bound stays a gang of its own rather than join one that runs in another queue."""
        gang = self._ledger.gangs.get(key) if pod.placed_in else None
        return gang is None or pod.uid in gang.placed or _placed_in(gang) in ("", pod.placed_in)

    def pods_of(self, owner_uid: str) -> list[str]:
        """The pods whose gang depends on that owner."""
        return sorted(self._owned.get(owner_uid, ()))

    def follow(self, before: Entry | None, entry: Entry | None) -> None:
        """Keeps up with a change that an event has made to a pod's entry."""
        if before and before.pod.owner:
            self._disown(before.pod.owner.uid, before.pod.uid)
        if entry and entry.gang and entry.pod.owner and not entry.pod.group:
            self._owned.setdefault(entry.pod.owner.uid, set()).add(entry.pod.uid)
        for key in dict.fromkeys(each.gang for each in (before, entry) if each and each.gang):
            gang = self._ledger.gangs[key]
            if any(each and each.state <= HELD for each in (before, entry)):
                gang.revision += 1
            if before and (entry is None or entry.gang is None or before.state <= HELD):
                gang.run.note_activity(self._context.now)
            elif before is None:
                gang.run.note_arrival(self._context.now)
            self._changed(gang, resolve=not gang.accounts)

    def attach(self, key: GangKey, group: PodGroup | None, matters: bool) -> None:
        gang = self._ledger.gang(key)
        if not matters:
            gang.group = group
            self._context.stale[key] = gang
            return
        if gang.placed and not gang.short():
            gang.run.note_scheduled(gang.group)  # Its binds may be so recent that it has not been reviewed since.
        if (gang.group and gang.group.uid) != (group and group.uid):
            gang.run.revoke_admission()
            gang.run.await_restore()
            gang.run.note_arrival(self._context.now)
        gang.group = group
        self._read_spec(gang)

    def follow_job(self, job: Job) -> None:
        """A Job's PodGroup is named after the Job and its uid, or by older controllers after the Job alone."""
        for name in f"{job.name}-{job.uid}", job.name:
            gang = self._ledger.gangs.get(GangKey(job.namespace, name))
            if gang and gang.group and gang.group.job == job.uid:
                self._read_spec(gang)

    def _read_spec(self, gang: Gang) -> None:
        job = self._catalog.by_uid(gang.group.job) if gang.group and gang.group.job else None
        gang.templates = job.templates if isinstance(job, Job) else ()
        gang.revision += 1
        self._changed(gang, resolve=True)

    def resolve_all(self, cause: PriorityClass | Namespace) -> None:
        for gang in self._ledger.gangs.values():
            if isinstance(cause, PriorityClass) or gang.key.namespace == cause.name:
                before = gang.queue, gang.priority
                self.resolve_queue(gang)
                if before != (gang.queue, gang.priority):
                    self._context.change(gang)

    def charge(self, gang: Gang) -> None:
        """Resolves the gang's queue, and keeps it for as long as the gang has members on nodes."""
        self.resolve_queue(gang)
        gang.is_charged = gang.is_charged or bool(gang.placed and (gang.group or gang.key.pod_uid))

    def resolve_queue(self, gang: Gang) -> None:
        gang.is_charged = gang.is_charged and any(_on_nodes(gang))
        subject = gang.group or gang.only_pod
        gang.created = subject.created if subject else gang.created
        queue = self._queue(gang)
        if gang.accounts and queue != gang.queue:
            if not gang.placed:
                gang.run.revoke_admission()
            self._context.state.holds.drop(gang)
            self._context.state.turns.withdraw(gang)
            self._context.state.changes.update((Change.ROOM, Change.DEBTS, Change.DEMAND))
            self._context.changed_queues.add(gang.queue)
        gang.queue, queues = queue, self._context.state.queues
        if (policy := queues.policy(queue)) != gang.policy:
            gang.policy = policy
            if gang.placed:
                self._ledger.note_policy(gang)
                self._context.state.changes.update((Change.PODS, Change.HOLDS))
        self._ledger.assign_queue(gang, queues.lineage(queue), min(self._priority(gang), policy.max_priority))

    def review_owner(self, gang: Gang) -> None:
        gang.owner_wait = None if gang.bind_wait else self._owner_refusal(gang)

    def _owner_refusal(self, gang: Gang) -> Refusal | None:
        """Makes a pod wait until its owner has been read, because the owner may ask for a PodGroup."""
        pod = gang.only_pod if gang.waiting else None
        owner = pod.owner if pod else None
        if owner is None or self._catalog.by_uid(owner.uid) or owner.uid in self._deleted:
            return None
        if owner.uid not in self._asked_for:
            self._asked_for.add(owner.uid)
            self._context.emit(Read(owner))
        return Refusal(
            rule="owner",
            reason=Reason.GANG,
            text=f"Its owner, {owner.kind} {owner.name}, has not been read yet.",
        )

    def is_owner_missing(self, target: Ref) -> bool:
        """Called with the answer to a `Read`: if the owner was not seen by then, it does not exist."""
        asked = target.uid in self._asked_for
        self._asked_for.discard(target.uid)
        return asked and self._catalog.by_uid(target.uid) is None

    def reset(self) -> None:
        self._asked_for.clear()
        for gang in self._ledger.gangs.values():
            gang.owner_wait, gang.is_charged = None, False

    def _disown(self, owner_uid: str, pod_uid: str) -> None:
        pods = self._owned.get(owner_uid, set())
        pods.discard(pod_uid)
        if not pods:
            self._owned.pop(owner_uid, None)

    def _changed(self, gang: Gang, resolve: bool) -> None:
        context = self._context
        if gang.size or gang.group:
            if resolve:
                self.resolve_queue(gang)
            context.change(gang)
            return
        if gang.owed:
            context.state.changes.add(Change.DEBTS)
        context.changed_queues.add(gang.queue)
        context.state.waitlist.remove(gang)
        context.timers.cancel(gang.key)
        context.changed.pop(gang.key, None)
        context.stale.pop(gang.key, None)
        self._ledger.forget(gang)
        context.on_forget(gang)

    def _queue(self, gang: Gang) -> str:
        if gang.is_charged:
            return gang.queue
        queue = _placed_in(gang) or self._or_default(self._named_queue(gang), gang)
        return self._or_default("", gang) if self._is_intruder(gang, queue) else queue

    def _is_intruder(self, gang: Gang, queue: str) -> bool:
        """Whether its pods were put on nodes without us, and name a queue that does not allow their namespace."""
        if not gang.placed or (gang.run.inherited and all(e.pod.bound_by_us for e in gang.placed.values())):
            return False
        branch = self._context.state.queues.get(queue)
        return branch is not None and not all(each.queue.allows(gang.key.namespace) for each in branch.lineage())

    def _or_default(self, named: str, gang: Gang) -> str:
        if named and named != "default":
            return named
        namespace = self._catalog.get(Namespace, gang.key.namespace)
        return (namespace and namespace.queue) or named or self._context.settings.default_queue

    def _named_queue(self, gang: Gang) -> str:
        if gang.group:
            # The CRD writes `default` into a PodGroup that names no queue, so the two cannot be told apart.
            return "" if gang.group.queue == "default" else gang.group.queue
        if pod := gang.only_pod:
            owner = self._catalog.by_uid(pod.owner.uid) if pod.owner else None
            return pod.queue or (owner.queue if isinstance(owner, Owner) else "")
        # Pods whose PodGroup is gone go on counting against the queue in which they ran.
        return gang.queue or next((entry.pod.queue for entry in gang.members()), "")

    def _priority(self, gang: Gang) -> int:
        """The priority of the group's class, or else of its highest member or template, or else the default class."""
        named = self._catalog.get(PriorityClass, gang.group.priority_class) if gang.group else None
        if named and not claims_system_class(gang):
            return named.value
        if gang.size:
            return max(entry.pod.priority for entry in gang.members())
        classes = (self._catalog.get(PriorityClass, each.pod.priority_class) for each in gang.templates)
        if values := [each.value for each in classes if each]:
            return max(values)
        return next((each.value for each in self._catalog.all(PriorityClass) if each.is_default), 0)


def claims_system_class(gang: Gang) -> bool:
    """Whether its PodGroup names a system class. A ResourceQuota can keep only pods from those, so only pods count."""
    return gang.group is not None and gang.group.priority_class in SYSTEM_CLASSES


def _on_nodes(gang: Gang) -> Iterator[Entry]:
    return (entry for entry in chain(gang.placed.values(), gang.ended.values()) if entry.takes_room)


def _placed_in(gang: Gang) -> str:
    """The queue in which the gang's members on nodes were placed, if that is known."""
    recorded = (entry.pod.placed_in for entry in _on_nodes(gang) if entry.pod.placed_in)
    return gang.queue if gang.is_charged else next(recorded, "")
