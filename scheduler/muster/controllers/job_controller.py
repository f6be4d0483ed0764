"""Writes to each Job's status what the state machine decides, and then makes the cluster match that status."""

import re

import msgspec
from msgspec.structs import replace

from muster.codec.fields import Json
from muster.controllers import api, children, state_machine
from muster.controllers.api import POD, PRIORITY_CLASS, BlockedError, RetryError, Steps
from muster.controllers.job_history import keep_history
from muster.controllers.names import FREE_RESTARTS
from muster.controllers.object_cache import ObjectCache
from muster.controllers.policies import Trigger, is_current, matching
from muster.controllers.queue_controller import QueueController
from muster.controllers.records import Group, Record, Records
from muster.controllers.render import PodMaker, pod_group, select_keys
from muster.controllers.runner import Runner, Work
from muster.controllers.spec import Action, Job, PolicyEvent
from muster.controllers.state_machine import Decision, JobObservation
from muster.controllers.status import ACTIVE, JobPod, Phase, Status
from muster.model.objects import Ref, Time

_PAUSE_PER_POD = 50e-6
"""Each pod adds this many seconds between passes. A pass reads every pod, so a large Job handles changes in bulk."""
_COUNTS_EVERY = 1.0
_SAME_EVICTION = 60.0
_NUMBER = re.compile(r"[0-9.]+[A-Za-z]*")
_SCALED = ("minMember", "minTaskMember", "minResources", "priorityClassName", "subGroupPolicy")
_FIXED = ("queue", "networkTopology")


class JobController:
    def __init__(self, runner: Runner, cache: ObjectCache, queues: QueueController) -> None:
        self._runner, self._cache, self._queues = runner, cache, queues
        self._records = Records(cache, self._wake)
        self._priorities: dict[str, tuple[str, int]] = {}
        cache.subscribe(PRIORITY_CLASS, self._observe_priority, self._forget_priority)

    def resume(self) -> None:
        for record in self._records.by_key.values():
            record.take_over()
            self._wake(record)

    def command(self, job: Ref, action: Action, cause: str, free: bool = False) -> None:
        if record := self._records.by_key.get(api.owner_key(job.namespace, job.uid)):
            record.commands.append(Trigger(action, cause, free=free))
            self._wake(record)

    def _observe_priority(self, body: Json) -> bool:
        self._priorities[body["metadata"]["uid"]] = body["metadata"]["name"], body.get("value") or 0
        return True

    def _forget_priority(self, uid: str) -> None:
        del self._priorities[uid]

    def _work(self, record: Record) -> Work:
        return self._reconcile, record.ref.namespace, record.key

    def _wake(self, record: Record) -> None:
        self._runner.wake(self._work(record), is_new=record.status.phase is Phase.NEW)

    def _reconcile(self, key: str) -> Steps[Time | None]:
        record = self._records.by_key.get(key)
        if record is None or not record.version or record.deleting:
            return None
        if (job := record.job) is None:
            yield from self._reconcile_invalid(record)
            return None
        if self._runner.now < record.next_pass:
            return record.next_pass
        record.next_pass = self._runner.now + _PAUSE_PER_POD * max(len(record.pods) - 20, 0)
        if record.taken_over:
            yield from self._find_missed_evictions(record, job)
        self._report_preemption(record)
        decision = self._decide(record, job, record.status)
        if decision.status.phase is not (record.status.phase or Phase.PENDING):
            yield from self._commit(record, decision)
        yield from keep_history(self._cache, record, job)
        return (yield from self._carry_out(record, job))

    def _carry_out(self, record: Record, job: Job) -> Steps[Time | None]:
        observed, retry_error = self._observe(record, job, record.status), None
        resources = observed.status.controlled_resources
        try:
            resources = yield from (
                self._create_children if observed.status.phase in ACTIVE else self._delete_children
            )(record, observed)
        except RetryError as error:
            retry_error = error
        if _stage(record.status) != _stage(observed.status) or record.job is not job:
            return self._runner.now  # The Job changed while we waited for replies, so it needs another pass.
        decision = self._decide(record, job, replace(record.status, controlled_resources=resources))
        decision = decision._replace(status=self._with_error(record, decision.status, retry_error))
        counts_at = yield from self._commit(record, decision)
        if retry_error:
            raise retry_error
        expiry = yield from self._expire(record, job)
        return min(filter(None, (decision.wake_at, counts_at, expiry)), default=None)

    def _observe(self, record: Record, job: Job, status: Status) -> JobObservation:
        replaced = state_machine.restart_scopes(status)
        record.evicted = {
            slot: pod
            for slot, pod in record.evicted.items()
            if is_current(job, status, pod) and not state_machine.is_replaced(job, status, replaced, pod)
        }
        while record.commands and not state_machine.allows(status.phase, record.commands[0].action):
            command = record.commands.popleft()
            message = f"{command.cause}: {command.action} has no effect on a Job that is {status.phase or 'new'}"
            self._runner.report(record.ref, "CommandIgnored", message)
        return JobObservation(
            job,
            status,
            tuple(record.pods.values()),
            tuple(record.evicted.values()),
            record.group and record.group.phase,
            record.commands[0] if record.commands else None,
            record.waiting_since,
            record.group.time_limit if record.group else "",
        )

    def _decide(self, record: Record, job: Job, status: Status) -> Decision:
        decision = state_machine.decide(self._observe(record, job, status), self._runner.now)
        record.waiting_since = decision.waiting_since
        return decision

    def _commit(self, record: Record, decision: Decision) -> Steps[Time | None]:
        """Writes the status. If only counts have changed, it may instead return when to write them."""
        before, status, now = record.status, decision.status, self._runner.now
        if status == before:
            return None
        if _without_counts(status) == _without_counts(before) and now < record.next_counts:
            return record.next_counts
        record.written = status
        reply = yield from api.send(api.replace_status(record.ref, record.version, msgspec.to_builtins(status)))
        if reply.conflict or reply.missing:
            yield from self._cache.read(record.ref)
        try:
            self._cache.update_from_reply(reply.expect("status"))
        except BlockedError as error:
            self._report_once(record, "StatusNotWritten", str(error), before)
            raise
        record.next_counts = now + _COUNTS_EVERY
        if record.commands and decision.acted is record.commands[0]:
            record.commands.popleft()
        self._record_events(record, before, decision)
        return None

    def _record_events(self, record: Record, before: Status, decision: Decision) -> None:
        state = decision.status.state
        if decision.acted:
            message = f"{decision.acted.action}, because of {decision.acted.cause}"
            self._runner.report(record.ref, "ExecuteAction", message, warning=False)
        elif state.message and state.message != before.state.message:
            self._runner.report(record.ref, state.reason, state.message)
        if before.phase is Phase.NEW and record.job:
            for warning in record.job.warnings[:10]:
                self._runner.report(record.ref, "SpecWarning", warning)

    def _report_preemption(self, record: Record) -> None:
        """Says for whom the Job's pods are evicted. The pods of one eviction share an Event."""
        if pod := record.last_preempted:
            record.last_preempted, why = None, pod.preempted_because
            occasion = why, pod.attempt, self._runner.now // _SAME_EVICTION
            self._report_once(record, "Evicted", f"Pod {pod.ref.name} is evicted, because {why}", occasion)

    def _report_wait(self, record: Record, group: Group) -> None:
        """Repeats on the Job why its PodGroup waits. A message that differs only in its numbers is not repeated."""
        reason = "PodGroupPending" if group.phase in ("", "Pending") else "Unschedulable"
        if group.wait_message:
            cause = group.wait_reason, _NUMBER.sub("", group.wait_message)
            self._report_once(record, reason, group.wait_message, (group.ref.uid, record.status.attempt, cause))
        else:
            record.reported.pop(reason, None)

    def _with_error(self, record: Record, status: Status, retry_error: RetryError | None) -> Status:
        error = record.validation_error or retry_error
        if not isinstance(error, BlockedError):
            return status.with_message("", "") if error is None and status.phase in ACTIVE else status
        if status.phase in ACTIVE:
            return status.with_message(error.reason, str(error))
        self._report_once(record, error.reason, str(error), str(error))
        return status

    def _report_once(self, record: Record, reason: str, message: str, occasion: object) -> None:
        if record.reported.get(reason) != occasion:
            record.reported[reason] = occasion
            self._runner.report(record.ref, reason, message)

    def _reconcile_invalid(self, record: Record) -> Steps[None]:
        """Reports why a Job's spec cannot be used. Nothing is created for it, and its pods are left alone."""
        while record.commands:
            self._runner.report(
                record.ref, "CommandIgnored", f"{record.commands.popleft().cause}: {record.validation_error}"
            )
        if record.group and not record.pods:
            yield from self._cache.delete(record.group.ref)
        status = record.status if record.status.phase else record.status.enter(Phase.PENDING, self._runner.now)
        yield from self._commit(record, Decision(self._with_error(record, status, None)))

    def _find_missed_evictions(self, record: Record, job: Job) -> Steps[None]:
        """Records as evicted the pods that the status counts but that are gone, as happens while no controller runs."""
        status, taken = record.status, {(pod.task, pod.index) for pod in record.pods.values()}
        for task in job.spec.tasks if status.phase in ACTIVE else ():
            counted = range(min(status.count(task.name), task.replicas))
            if matching((*task.policies, *job.spec.policies), PolicyEvent.POD_EVICTED):
                absent = [index for index in range(task.replicas) if (task.name, index) not in taken]
                for index in absent[: max(len(counted) - (task.replicas - len(absent)), 0)]:
                    ref = Ref(*POD, job.ref.namespace, job.pod_name(task, index), "")
                    if (yield from self._cache.read(ref)) is None:
                        record.evicted[task.name, index] = JobPod(ref, task.name, index, status.version)
        record.taken_over = False

    def _create_children(self, record: Record, observed: JobObservation) -> Steps[dict[str, str]]:
        """Creates what an active Job lacks, deletes its unwanted pods, and returns its `controlledResources`."""
        job, status = observed.job, observed.status
        yield from children.delete_pods(self._cache, record, state_machine.unwanted(observed))
        followed = record.followed
        if record.set_up_for != (job.spec, followed, *record.groups) or not record.group:
            yield from self._set_up(record, job)
            record.set_up_for = (job.spec, followed, *record.groups)
        if group := record.group:
            self._report_wait(record, group)
            maker = PodMaker(job, group.ref.name, status.version, status.retry_count, status.free_restarts)
            yield from children.create_pods(self._cache, job, maker, state_machine.missing(observed))
        claims = {f"volume-pvc-{each.volume_claim_name}": each.volume_claim_name for each in job.spec.volumes}
        counted = select_keys(status.controlled_resources, [FREE_RESTARTS])
        return {f"plugin-{name}": name for name in job.spec.plugins} | claims | counted

    def _set_up(self, record: Record, job: Job) -> Steps[None]:
        """Creates or updates the Job's claims, its PodGroup and the objects of its plugins.

        The PodGroup is created before the plugins' objects and deleted after them, so a Job that has no PodGroup is
        known to have none of them either.
        """
        if not record.pods:
            if not record.group:
                self._queues.require_usable(job.spec.queue, self._work(record))
            if len(job.tasks) > 1:
                yield from children.dry_run_templates(job)
        yield from children.ensure_volume_claims(self._cache, record, job)
        wanted = pod_group(job, dict(self._priorities.values()))
        if record.group:
            annotations = wanted["metadata"]["annotations"]
            fields = _SCALED if record.pods else _SCALED + _FIXED
            yield from children.update_group(self._cache, record.group, wanted["spec"], fields, annotations)
        else:
            yield from children.create_group(self._cache, job.ref, wanted)
        yield from children.ensure_plugin_objects(job)

    def _delete_children(self, record: Record, observed: JobObservation) -> Steps[dict[str, str]]:
        """Deletes what a stopping or restarting Job no longer needs, and returns its `controlledResources`."""
        resources = observed.status.controlled_resources
        yield from children.delete_pods(self._cache, record, state_machine.unwanted(observed))
        if not state_machine.should_have_no_group(observed):
            return resources
        record.set_up_for = None
        if record.group or state_machine.has_plugins(observed.status):
            yield from children.delete_plugin_objects(observed.job)
        for group in list(record.groups.values()):
            yield from self._cache.delete(group.ref)
        return {key: value for key, value in resources.items() if not key.startswith("plugin-")}

    def _expire(self, record: Record, job: Job) -> Steps[Time | None]:
        expiry = state_machine.expires_at(job, record.status)
        if expiry is None or expiry > self._runner.now:
            return expiry
        request = api.delete(record.ref, resourceVersion=str(record.version))
        api.expect_gone((yield from api.send(request)), record.ref)
        return None


def _stage(status: Status) -> tuple[Phase, int, int]:
    return status.phase, status.version, status.attempt


def _without_counts(status: Status) -> Status:
    return status.with_counts(())
