"""Opens and closes Queues, together with their descendants."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass

from muster.codec.fields import EMPTY, Json
from muster.controllers import api
from muster.controllers.api import POD_GROUP, QUEUE, BlockedError, RetryError, Steps
from muster.controllers.names import CLOSED_BY_PARENT
from muster.controllers.object_cache import ObjectCache
from muster.controllers.runner import Runner, Work
from muster.model.objects import Ref
from muster.model.queues import OPEN, ROOT

OPEN_QUEUE, CLOSE_QUEUE = "OpenQueue", "CloseQueue"
_CLOSING, _CLOSED = "Closing", "Closed"


@dataclass(frozen=True)
class _Queue:
    ref: Ref
    parent: str
    state: str
    closed_by_parent: bool
    unopened_at: str
    """The Queue's resourceVersion while it has no state, and otherwise empty."""

    @property
    def closed(self) -> bool:
        return self.state in (_CLOSING, _CLOSED)


class QueueController:
    def __init__(self, runner: Runner, cache: ObjectCache, default_queue: str, opens_new: bool) -> None:
        self._runner, self._cache, self._opens_new = runner, cache, opens_new
        self._default_queue = default_queue
        self._queues: dict[str, _Queue] = {}
        self._names: dict[str, str] = {}
        self._children: dict[str, set[str]] = defaultdict(set)
        self._queue_of_group: dict[str, str] = {}
        self._groups: Counter[str] = Counter()
        self._waiting: dict[str, dict[Work, None]] = defaultdict(dict)
        self._commands: deque[tuple[str, str]] = deque()
        self._changed: dict[str, None] = {}
        cache.subscribe(QUEUE, self._observe_queue, self._forget_queue)
        cache.subscribe(POD_GROUP, self._observe_group, self._forget_group)

    def resume(self) -> None:
        self._commands.clear()
        for name in self._queues:
            self._wake(name)

    def command(self, name: str, action: str) -> None:
        self._commands.append((name, action))
        self._wake(name)

    def require_usable(self, name: str, waiter: Work) -> None:
        """Raises `BlockedError` unless the queue takes new Jobs. If it raises, `waiter` runs when the queue changes."""
        name = self._resolve(name)
        queue = self._queues.get(name)
        if name == ROOT or self._children.get(name):
            cause = "is not a leaf of the tree, and only leaves run Jobs"
        elif queue is None and name != self._default_queue:  # The scheduler is about to make that one.
            cause = "does not exist"
        elif queue and queue.closed:
            cause = "is closed"
        else:
            return
        self._waiting[name][waiter] = None
        raise BlockedError("WaitingForQueue", f"spec.queue: the queue {name} {cause}")

    def _resolve(self, name: str | None) -> str:
        """Returns the queue that `spec.queue` stands for. The CRDs write `default` where none was named."""
        return name if name and name != "default" else self._default_queue

    def _wake(self, name: str) -> None:
        if name in self._queues:
            self._changed[name] = None
            self._runner.wake((self._reconcile, "", ""))

    def _observe_queue(self, body: Json) -> bool:
        meta = body["metadata"]
        name, before = meta["name"], self._queues.get(meta["name"])
        state = (body.get("status") or EMPTY).get("state") or ""
        queue = _Queue(
            Ref(*QUEUE, "", name, meta["uid"]),
            "" if name == ROOT else (body.get("spec") or EMPTY).get("parent") or ROOT,
            state,
            (meta.get("annotations") or EMPTY).get(CLOSED_BY_PARENT) == "true",
            "" if state else meta["resourceVersion"],
        )
        if queue != before:
            if before:
                self._unlink(before)
            self._queues[name], self._names[meta["uid"]] = queue, name
            self._children[queue.parent].add(name)
            self._wake_around(name)
        return True

    def _forget_queue(self, uid: str) -> None:
        queue = self._queues.get(self._names.pop(uid))
        if queue and queue.ref.uid == uid:
            del self._queues[queue.ref.name]
            self._unlink(queue)

    def _unlink(self, queue: _Queue) -> None:
        siblings = self._children[queue.parent]
        siblings.discard(queue.ref.name)
        if not siblings:
            del self._children[queue.parent]
            self._wake_around(queue.parent)

    def _wake_around(self, name: str) -> None:
        for each in (name, *self._children.get(name, ())):
            self._wake(each)
        for waiter in self._waiting.pop(name, ()):
            self._runner.wake(waiter)

    def _observe_group(self, body: Json) -> bool:
        uid, queue = body["metadata"]["uid"], self._resolve((body.get("spec") or EMPTY).get("queue"))
        if self._queue_of_group.get(uid) != queue:
            self._forget_group(uid)
            self._queue_of_group[uid] = queue
            self._groups[queue] += 1
        return True

    def _forget_group(self, uid: str) -> None:
        if queue := self._queue_of_group.pop(uid, None):
            self._groups[queue] -= 1
            if not self._groups[queue]:
                del self._groups[queue]
                self._wake(queue)

    def _reconcile(self, _: str) -> Steps[None]:
        """Brings each changed Queue to its right state, and then carries out the next Command.

        One reconciler serves the whole tree, so that each Command sees the full effect of the one before it.
        """
        while self._changed or self._commands:
            name, action = (next(iter(self._changed)), "") if self._changed else self._commands[0]
            self._changed.pop(name, None)
            try:
                if queue := self._queues.get(name):
                    yield from self._run_command(queue, action) if action else self._reconcile_state(queue)
            except RetryError as error:
                if not (queue and isinstance(error, BlockedError) and error.reason == api.REFUSED):
                    self._changed[name] = None
                    raise
                self._runner.report(queue.ref, error.reason, str(error))  # One refused Queue must not block the others.
            if action:
                self._commands.popleft()

    def _reconcile_state(self, queue: _Queue) -> Steps[None]:
        parent = self._queues.get(queue.parent)
        if parent and parent.closed and not queue.closed:
            yield from self._close(queue, by_parent=True)
        elif parent and not parent.closed and queue.closed_by_parent:
            yield from self._open(queue)
        elif queue.state == _CLOSING:
            yield from self._close(queue, by_parent=queue.closed_by_parent)
        elif queue.unopened_at and self._opens_new:
            # Volcano's webhook takes no Job for a queue without a state, and its scheduler writes none.
            reply = yield from api.send(_write_state(queue, OPEN, resourceVersion=queue.unopened_at))
            if not (reply.conflict or reply.missing):
                self._cache.update_from_reply(reply.expect(str(queue.ref)))

    def _run_command(self, queue: _Queue, action: str) -> Steps[None]:
        parent = self._queues.get(queue.parent)
        if action == CLOSE_QUEUE and queue.ref.name == ROOT:
            self._runner.report(queue.ref, action, "the root queue cannot be closed")
        elif action == OPEN_QUEUE and parent and parent.closed:
            self._runner.report(queue.ref, action, f"its parent {queue.parent} is closed, and must be opened first")
        else:
            yield from self._open(queue) if action == OPEN_QUEUE else self._close(queue, by_parent=False)

    def _open(self, queue: _Queue) -> Steps[None]:
        # The annotation is removed last, so that after a crash in between the next leader still opens the Queue.
        yield from self._set_state(queue, OPEN)
        yield from self._annotate_closed_by_parent(queue, by_parent=False)

    def _close(self, queue: _Queue, *, by_parent: bool) -> Steps[None]:
        yield from self._annotate_closed_by_parent(queue, by_parent=by_parent)
        occupied = queue.ref.name in self._groups and queue.state != _CLOSED
        yield from self._set_state(queue, _CLOSING if occupied else _CLOSED)

    def _annotate_closed_by_parent(self, queue: _Queue, *, by_parent: bool) -> Steps[None]:
        if queue.closed_by_parent != by_parent:
            reply = yield from api.send(api.annotate(queue.ref, CLOSED_BY_PARENT, str(by_parent).lower()))
            self._cache.update_from_reply(reply.expect(str(queue.ref)))

    def _set_state(self, queue: _Queue, state: str) -> Steps[None]:
        if queue.state != state:
            reply = yield from api.send(_write_state(queue, state))
            self._cache.update_from_reply(reply.expect(str(queue.ref)))
            reason = OPEN_QUEUE if state == OPEN else CLOSE_QUEUE
            self._runner.report(queue.ref, reason, f"the queue is {state}", warning=False)


def _write_state(queue: _Queue, state: str, **metadata: str) -> api.Request:
    # Older CRDs require `allocated`, and merging an empty one leaves its value as it is.
    status = {"state": state, "allocated": {}}
    return api.patch(queue.ref, {"metadata": metadata, "status": status}, "/status")
