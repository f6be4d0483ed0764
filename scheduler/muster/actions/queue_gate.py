"""Removes Volcano's queue-allocation gate from pods whose queue has room for them."""

from collections.abc import Sequence

from msgspec.structs import replace

from muster.actions.session import Session
from muster.framework.intents import Patch
from muster.model.pods import Pod
from muster.model.queues import Queue
from muster.model.refusals import Change, Reason, Refusal, RefusalKind
from muster.model.resources import Resources, Tally
from muster.placement.attempt import Attempt
from muster.quota.pending import PendingDemand, outermost_limit
from muster.reservation.rank import order_in_queue
from muster.state.gangs import Gang

_RETRY = 5.0


def open_queue_gates(session: Session, attempt: Attempt, members: Sequence[Pod]) -> Refusal:
    """Removes the gate from these members if their queue has room, and says why they wait meanwhile.

    Earlier gangs whose gates are gone, and that still wait for nodes, count against the capability. Otherwise an
    autoscaler would buy nodes for more work than the queue may run.
    """
    gang, asked = attempt.gang, session.demand_of(members)
    attempt.lift(gang.held_entries())  # The room that is held for these members would otherwise count against them.
    if refusal := attempt.limit(asked) or _beyond_pending_demand(session, gang, asked):
        return refusal
    for pod in members:
        if pod.gates:
            body = {"metadata": {"resourceVersion": str(pod.version)}, "spec": {"schedulingGates": None}}
            session.decide(Patch(pod.ref, body))
    session.memo((RefusalKind.QUEUE_GATE, gang.key), Tally).add(asked)
    text = "Its queue has room, so its queue-allocation gate is being removed."
    return Refusal(
        rule=RefusalKind.QUEUE_GATE, reason=Reason.GANG, text=text, demand=asked, retry_at=session.now + _RETRY
    )


def _beyond_pending_demand(session: Session, gang: Gang, asked: Resources) -> Refusal | None:
    if (top := outermost_limit(gang.queue, session)) is None:
        return None
    pending, others = PendingDemand(session), session.account(top.name).gangs.values()
    earlier = (
        other for other in others if other.refusal and order_in_queue(other, session) < order_in_queue(gang, session)
    )
    for other in sorted(earlier, key=lambda each: order_in_queue(each, session)):
        if (wait := other.refusal) and (wait.reason is Reason.UNSCHEDULABLE or wait.kind is RefusalKind.QUEUE_GATE):
            pending.add(other.queue, wait.demand)
    pending.add(gang.queue, session.memo((RefusalKind.QUEUE_GATE, gang.key), Tally))
    refusal = pending.add(gang.queue, asked)
    return refusal and replace(
        refusal,
        text=f"{refusal.text} So its queue-allocation gate stays.",
        cured_by=frozenset({Queue, Change.ROOM, Change.PODS, Change.DEMAND}),
    )
