"""How much each queue's work could use, which is the most that its share can be."""

from muster.framework.view import View
from muster.model.charges import SCOPE_MARK, is_model
from muster.model.queues import OPEN
from muster.model.resources import GPU
from muster.state.tree import Branch

_A_MODEL = GPU + SCOPE_MARK


def demand(branch: Branch, resource: str, view: View) -> int:
    """What the queue's work takes and waits for, and what its groups will ask for once they have pods.

    Work that is left in a queue with children is nobody's demand, and nor is work that waits in a queue that starts
    nothing.
    """
    if branch.children:
        return sum([demand(child, resource, view) for child in branch.children])
    account = view.ledger.accounts[branch.name]
    taken = account.used.get(resource, 0) + account.held.get(resource, 0)
    if branch.problem or branch.queue.state not in ("", OPEN):
        return taken
    waiting = account.waiting.get(resource, 0)
    if resource.startswith(_A_MODEL):
        # Work that names no model could use any.
        named = sum(amount for name, amount in account.waiting.items() if is_model(name))
        return taken + waiting + demand(branch, GPU, view) - account.against_share(GPU) - named
    if account.owed:
        waiting = max(waiting, account.owes(resource))
    return taken + waiting + account.unadmitted.get(resource, 0)
