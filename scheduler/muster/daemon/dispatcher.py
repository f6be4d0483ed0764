"""Submits the engine's intents to the writer, and passes the replies back to the engine."""

from collections import Counter
from collections.abc import Callable
from functools import partial

import structlog

from muster.daemon import calls
from muster.engine.events import Answer
from muster.eviction.disruption_budgets import is_budget_refusal
from muster.framework.intents import (
    METRIC_LABELS,
    Bind,
    Create,
    Evict,
    Patch,
    PatchStatus,
    Read,
    RecordEvent,
    Report,
    Request,
    SetPodCondition,
)
from muster.kube.client import Json, Reply
from muster.kube.lease import Term
from muster.kube.throttled_log import warn_throttled
from muster.kube.writer import WITHDRAWN, Call, Urgency, Write, Writer, is_transient, retry_briefly
from muster.model.objects import Ref
from muster.model.pods import Pod

log = structlog.get_logger()

_WEBHOOK_TRIES = 6
_SLOW_BIND_S = 12, 34
"""Longer timeouts for a bind. They exceed an admission webhook's default timeout, and its largest possible one."""

Deliverable = Request | Report | RecordEvent


class IntentDispatcher:
    def __init__(
        self,
        writer: Writer,
        reporter: str,
        answer: Callable[[Answer], None],
        found: Callable[[Ref, Json], None],
        wants: Callable[[Request], bool],
    ) -> None:
        self.intents: Counter[str] = Counter()
        self._writer = writer
        self._reporter = reporter
        self._answer = answer
        self._found = found
        self._wants = wants
        self._timestamps = calls.UniqueTimestamps()

    def send(self, intent: Deliverable, term: Term) -> None:
        self.intents[METRIC_LABELS[type(intent)]] += 1
        self._writer.submit(self._write(intent, term))

    def _write(self, intent: Deliverable, term: Term) -> Write:
        match intent:
            case Bind(pod):
                if not intent.dry_run:
                    self._writer.withdraw((SetPodCondition, pod.uid))
                write: Write = self._request(
                    intent,
                    pod,
                    term,
                    lambda: calls.bind(intent, _bind_timeout(write)),
                    self._on_bind_reply,
                    _retry_unless_webhook_stays_down,
                )
                return write
            case RecordEvent(target):
                call = partial(calls.record_event, intent, self._timestamps.next(), self._reporter)
                return Write(Urgency.EVENTS, target.namespace, term, call, _on_report_reply)
            case SetPodCondition(pod):
                call = partial(calls.set_pod_condition, intent)
                return Write(Urgency.REASONS, pod.namespace, term, call, _on_report_reply, (SetPodCondition, pod.uid))
            case PatchStatus(target):
                call, key = partial(calls.patch, intent), (PatchStatus, target.uid, intent.subresource)
                urgency = Urgency.REASONS if intent.is_awaited else Urgency.STATUS
                return Write(urgency, target.namespace, term, call, _on_report_reply, key)
            case Evict(pod):
                return self._request(
                    intent, pod, term, partial(calls.evict, intent), self._on_reply, _should_retry_eviction
                )
            case Read(target):
                return self._request(intent, target, term, partial(calls.read, intent), self._on_read_reply)
            case Patch(target) if target.kind == Pod.KIND and not intent.subresource:
                # The engine asks again for a gate to be removed, for as long as the queue has room.
                return self._request(intent, target, term, partial(calls.patch, intent), self._on_reply, retry_briefly)
            case Patch(target, {"metadata": {"finalizers": _}}):
                call = partial(calls.patch, intent)
                return self._request(
                    intent, target, term, call, self._on_finalizer_reply, _retry_unless_webhook_stays_down
                )
            case Patch(target) | Create(target):
                call = partial(calls.patch, intent) if isinstance(intent, Patch) else partial(calls.create, intent)
                return self._request(intent, target, term, call, self._on_reply, _retry_unless_webhook_stays_down)

    def _request(
        self,
        request: Request,
        target: Ref,
        term: Term,
        call: Callable[[], Call],
        done: Callable[..., None],
        retry: Callable[[Write, Reply], bool] = is_transient,
    ) -> Write:
        done, is_wanted = partial(done, request), partial(self._is_wanted, request)
        return Write(Urgency.SCHEDULING, target.namespace, term, call, done, retry=retry, is_wanted=is_wanted)

    def _is_wanted(self, request: Request, write: Write) -> bool:
        """A bind's first try always goes, since the rest of its gang is being bound at the same moment."""
        return (isinstance(request, Bind) and not write.failures) or self._wants(request)

    def _on_reply(self, request: Request, write: Write, reply: Reply) -> None:
        message = "" if reply.ok else reply.message()
        _log_if_forbidden(message)
        withdrawn = reply is WITHDRAWN
        self._answer(Answer(request, reply.status, message, withdrawn, not withdrawn or bool(write.failures)))

    def _on_finalizer_reply(self, request: Patch, write: Write, reply: Reply) -> None:
        """Adds the finalizer in another encoding, if JSON cannot leave the object's spec as it is."""
        target, finalizer = request.target, request.body["metadata"]["finalizers"][-1]

        def on_object_read(_request: Patch, _write: Write, found: Reply) -> None:
            if found.ok and target.uid.encode() in found.content:
                call = partial(calls.add_finalizer_encoded, target, found.content, finalizer)
                self._writer.submit(self._request(request, target, write.term, call, self._on_reply))
            else:
                self._on_reply(request, write, reply)

        if reply.status == 422 and b"immutable" in reply.content:
            call = partial(calls.read_encoded, target)
            self._writer.submit(self._request(request, target, write.term, call, on_object_read))
        else:
            self._on_reply(request, write, reply)

    def _on_read_reply(self, request: Read, write: Write, reply: Reply) -> None:
        replaced = reply.ok and not self._forward_object(request.target, reply)
        self._on_reply(request, write, Reply(404) if replaced else reply)

    def _forward_object(self, target: Ref, reply: Reply) -> Json:
        """Passes an object that was read to the engine, and returns it.

        A newer object of the same name is left to the watch, because only the watch would report its deletion.
        """
        body = reply.json() if reply.ok else {}
        if not body or target.uid not in ("", body["metadata"]["uid"]):
            return {}
        self._found(target, body)
        return body

    def _on_bind_reply(self, request: Bind, write: Write, reply: Reply) -> None:
        if reply.ok or not write.failures:
            self._on_reply(request, write, reply)
            return

        def on_pod_read(_request: Read, _write: Write, pod: Reply) -> None:
            is_bound = self._forward_object(request.pod, pod).get("spec", {}).get("nodeName") == request.node
            self._on_reply(request, write, Reply(201) if is_bound else reply)

        # An earlier try may have landed unanswered, so this refusal proves nothing until the pod is read.
        read = Read(request.pod)
        self._writer.submit(self._request(read, request.pod, write.term, partial(calls.read, read), on_pod_read))


class ShadowDispatcher(IntentDispatcher):
    """Logs each write instead of making it, and tells the engine that it succeeded."""

    def send(self, intent: Deliverable, term: Term) -> None:
        if isinstance(intent, Read):
            super().send(intent, term)
            return
        self.intents[METRIC_LABELS[type(intent)]] += 1
        match intent:
            case Bind(pod, node, dry_run=False):
                log.info("would bind", pod=f"{pod.namespace}/{pod.name}", node=node)
            case Evict(pod):
                log.info("would evict", pod=f"{pod.namespace}/{pod.name}")
            case SetPodCondition(pod):
                log.info("would wait", pod=f"{pod.namespace}/{pod.name}", reason=intent.reason, why=intent.message)
            case Patch(target) | PatchStatus(target) | Create(target):
                log.debug("would patch", object=str(target), patch=intent.body)
            case RecordEvent(target):
                log.debug("would report", object=str(target), reason=intent.reason, note=intent.message)
        if isinstance(intent, Request):
            self._answer(Answer(intent, 201))


def expect_success(failure: str) -> Callable[[Write, Reply], None]:
    """Returns a `done` callback that only logs a failure. A 409 is none: someone else has made the same write."""

    def done(_: Write, reply: Reply) -> None:
        if not reply.ok and reply.status != 409:
            warn_throttled(f"{failure}: {reply.message()}")

    return done


def _bind_timeout(write: Write) -> int:
    """Returns the timeout of a bind. It grows after a try that timed out, which may have waited for a webhook."""
    usual, (slow, slowest) = calls.BIND_TIMEOUT_S, _SLOW_BIND_S
    if write.slowest < usual - 1:
        return usual
    return max(usual, int(write.term.allowed_timeout(slow if write.slowest < slow - 1 else slowest)))


def _retry_unless_webhook_stays_down(write: Write, reply: Reply) -> bool:
    """Retries transient failures, but gives up on a webhook that stays down, for which a gang would wait for ever."""
    if write.failures >= _WEBHOOK_TRIES and b"failed calling webhook" in reply.content:
        return False
    return is_transient(write, reply)


def _should_retry_eviction(write: Write, reply: Reply) -> bool:
    """Retries only briefly, because the engine may choose another victim."""
    return retry_briefly(write, reply) and not is_budget_refusal(reply.content.decode(errors="replace"))


def _on_report_reply(write: Write, reply: Reply) -> None:
    """Logs a refused report, unless the cause is only that its object has changed, gone or been replaced."""
    if reply.ok or reply.status in (404, 409, 429):
        return
    message = reply.message()
    if not _log_if_forbidden(message) and "metadata.uid" not in message and "being terminated" not in message:
        warn_throttled(f"the API server refused a report with {reply.status}", path=write.call().path, said=message)


def _log_if_forbidden(message: str) -> bool:
    """Logs a missing permission without the object's name, so that it is one line for all of them."""
    _, forbidden, what = message.partition("is forbidden: User ")
    if forbidden:
        warn_throttled(f"permission denied: User {what.partition(' in the namespace')[0]}")
    return bool(forbidden)
