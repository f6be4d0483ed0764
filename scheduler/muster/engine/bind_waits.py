"""Keeps a gang out of the sessions while its minimum is being prepared, while it backs off, and during a dry run."""

from msgspec.structs import replace

from muster.actions.decisions import DryRun
from muster.codec.annotations import PLACED_IN
from muster.engine.bind_queue import BindQueue
from muster.engine.context import Context
from muster.engine.events import Answer
from muster.framework.intents import BOUND_BY_MUSTER, Bind
from muster.model.objects import Labels
from muster.model.refusals import Reason, Refusal
from muster.state.entries import GangKey
from muster.state.gangs import Gang

FIRST_BACKOFF = 5.0
LONGEST_BACKOFF = 300.0

AWAITING_DRY_RUN = Refusal(
    rule="dry-run", reason=Reason.GANG, text="A bind was refused before, so a dry run goes first."
)


class BindWaits:
    def __init__(self, context: Context, queue: BindQueue) -> None:
        self._context, self._queue = context, queue
        self._failures: dict[GangKey, int] = {}
        self._dry_runs: dict[str, tuple[Gang, set[str]]] = {}
        """For each pod in a dry run that has not been answered, its gang and all such pods of that gang."""

    def begin(self, gang: Gang, why: Refusal) -> None:
        """Has the gang wait until `end` is called."""
        gang.bind_wait = replace(why, cured_by=frozenset(), retry_at=None)

    def end(self, gang: Gang) -> None:
        if gang.bind_wait:
            gang.bind_wait = None
            self._context.change(gang)

    def note_refused(self, gang: Gang) -> None:
        gang.needs_dry_run = True

    def note_sent(self, gang: Gang) -> None:
        """Its real binds have been sent, so its earlier failures no longer count."""
        gang.needs_dry_run = False
        self.forget(gang.key)

    def back_off(self, gang: Gang, why: Refusal) -> None:
        if not (gang.bind_wait and gang.bind_wait.retry_at):
            failures = self._failures[gang.key] = self._failures.get(gang.key, 0) + 1
            backoff = min(FIRST_BACKOFF * 2 ** min(failures - 1, 16), LONGEST_BACKOFF)
            gang.bind_wait = replace(why, cured_by=frozenset(), retry_at=self._context.now + backoff)

    def review(self, gang: Gang) -> None:
        """Lets the gang be placed again if its back-off is over, and otherwise sets a timer for then."""
        if gang.bind_wait and (until := gang.bind_wait.retry_at) is not None:
            if until <= self._context.now:
                gang.bind_wait = None
            else:
                self._context.timers.set(gang.key, until)

    def start_dry_run(self, decision: DryRun) -> None:
        """Asks whether the binds of an eviction's plan would be accepted. The API server does not look at the room."""
        gang, unanswered = decision.gang, {entry.pod.uid for entry in decision.placement}
        if gang.bind_wait:
            return
        gang.bind_wait = AWAITING_DRY_RUN
        self._context.change(gang)
        self._dry_runs |= dict.fromkeys(unanswered, (gang, unanswered))
        annotations = Labels(BOUND_BY_MUSTER | {PLACED_IN: gang.queue})
        for entry in decision.placement:
            self._queue.send(Bind(entry.pod.ref, entry.node, dry_run=True, annotations=annotations), entry)

    def answer(self, bind: Bind, answer: Answer) -> None:
        if bind.pod.uid not in self._dry_runs:
            return
        gang, unanswered = self._dry_runs.pop(bind.pod.uid)
        unanswered.remove(bind.pod.uid)
        if gang.bind_wait is not AWAITING_DRY_RUN or self._context.state.ledger.gangs.get(gang.key) is not gang:
            return
        if not answer.ok:
            self.back_off(gang, bind_refusal(bind, answer))
        elif unanswered:
            return
        else:
            gang.bind_wait, gang.needs_dry_run = None, False
        self._context.change(gang)

    def forget(self, key: GangKey) -> None:
        self._failures.pop(key, None)

    def reset(self) -> None:
        self._failures.clear()
        self._dry_runs.clear()
        for gang in self._context.state.ledger.gangs.values():
            gang.bind_wait, gang.needs_dry_run = None, False


def bind_refusal(bind: Bind, answer: Answer) -> Refusal:
    text = f"The API server refused to bind pod {bind.pod.name} to node {bind.node}: {answer.message}"
    return Refusal(rule="bind", reason=Reason.BIND_REFUSED, text=text)
