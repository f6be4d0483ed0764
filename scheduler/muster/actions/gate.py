"""Removes Volcano's queue-allocation gate from pods whose queue has room for them."""

from collections.abc import Sequence

from msgspec.structs import replace

from muster.framework.attempt import Attempt, requests_of
from muster.framework.intents import Patch
from muster.framework.session import Session
from muster.model.pods import Pod
from muster.model.refusals import Change, Reason, Refusal
from muster.model.resources import Resources, Tally

_RULE = "queue-gate"
_RETRY = 5.0


def open_queue_gates(session: Session, attempt: Attempt, members: Sequence[Pod]) -> Refusal:
    """Work that has been let through, and still waits for nodes, has spoken for its part of the capability."""
    gang, asked = attempt.gang, requests_of(members)
    ahead = Tally()
    for branch in session.queues.limited(gang.queue)[-1:]:
        for other in session.account(branch.name).gangs.values():
            if (
                (wait := other.refusal)
                and other is not gang
                and (wait.reason is Reason.UNSCHEDULABLE or wait.rule == _RULE)
            ):
                ahead.add(wait.demand)
    ahead.add(session.memo((_RULE, gang.key), Tally))
    if refusal := attempt.limit(Resources({name: amount + ahead[name] for name, amount in asked.items()})):
        return replace(refusal, cured_by=refusal.cured_by | {Change.DEMAND})
    for pod in members:
        if pod.gates:
            body = {"metadata": {"resourceVersion": str(pod.version)}, "spec": {"schedulingGates": None}}
            session.decide(Patch(pod.ref, body))
    session.memo((_RULE, gang.key), Tally).add(asked)
    text = "Its queue has room, so its queue-allocation gate is being removed."
    return Refusal(rule=_RULE, reason=Reason.GANG, text=text, demand=asked, retry_at=session.now + _RETRY)
