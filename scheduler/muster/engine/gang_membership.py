"""Which gang a pod belongs to, and which queue and priority a gang has."""

from collections.abc import Container

from muster.engine.context import Context
from muster.framework.intents import Read
from muster.model.cluster import Namespace, Owner, PriorityClass
from muster.model.groups import PodGroup
from muster.model.jobs import Job
from muster.model.objects import Ref
from muster.model.pods import Pod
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
        if pod.group:
            return GangKey(pod.namespace, pod.group)
        owner = self._catalog.by_uid(pod.owner.uid) if pod.owner else None
        if isinstance(owner, Owner) and owner.wants_group:
            return GangKey(pod.namespace, f"podgroup-{owner.uid}")
        return GangKey(pod.namespace, pod.name, pod.uid)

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
            self._changed(gang, resolve=not gang.accounts)

    def attach(self, key: GangKey, group: PodGroup | None, matters: bool) -> None:
        gang = self._ledger.gang(key)
        if not matters:
            gang.group = group
            self._context.stale[key] = gang
            return
        if (gang.group and gang.group.uid) != (group and group.uid):
            gang.run.revoke_admission()
            gang.run.await_restore()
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

    def resolve_queue(self, gang: Gang) -> None:
        subject = gang.group or gang.only_pod
        gang.created = subject.created if subject else gang.created
        queue = self._queue(gang)
        if gang.accounts and queue != gang.queue:
            if not gang.placed:
                gang.run.revoke_admission()
            self._context.state.changes.update((Change.ROOM, Change.DEBTS, Change.DEMAND))
            self._context.changed_queues.add(gang.queue)
        gang.queue = queue
        self._ledger.assign_queue(gang, self._context.state.queues.lineage(queue), self._priority(gang))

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
            gang.owner_wait = None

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
        named = self._named_queue(gang)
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
        if gang.group and (named := self._catalog.get(PriorityClass, gang.group.priority_class)):
            return named.value
        if gang.size:
            return max(entry.pod.priority for entry in gang.members())
        classes = (self._catalog.get(PriorityClass, each.pod.priority_class) for each in gang.templates)
        if values := [each.value for each in classes if each]:
            return max(values)
        return next((each.value for each in self._catalog.all(PriorityClass) if each.is_default), 0)
