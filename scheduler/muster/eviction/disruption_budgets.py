"""Disruption budgets, counted over a whole set of victims. The API server's dry runs don't add up."""

from collections import Counter
from collections.abc import Iterable, Sequence

from muster.framework.scheduler_view import SchedulerView
from muster.model.cluster import DisruptionBudget
from muster.model.pods import Pod, PodPhase
from muster.state.entries import Entry


class DisruptionBudgets:
    def __init__(self, view: SchedulerView) -> None:
        self._view, self._catalog = view, view.catalog
        self._matches: dict[str, list[DisruptionBudget]] = {}
        self._spent: Counter[str] = Counter()
        for entry in view.ledger.leaving.values():
            if entry.pod.deletion_timestamp is None:  # Chosen, but not evicted yet.
                self._spent.update(each.uid for each in self._of(entry.pod) if entry.pod.name not in each.counted)

    def spend(self, victims: Iterable[Entry], sign: int = 1) -> None:
        for entry in victims:
            for budget in self._of(entry.pod):
                self._spent[budget.uid] += sign

    def objection(self, victims: Sequence[Entry]) -> str:
        """Why these could not all be evicted, besides those spent already. It is empty if they could.

        A budget cannot object for a pod that its queue's policy leaves unprotected.
        """
        return self.violation([entry for entry in victims if not self._view.overrides_budget(entry)])

    def violation(self, victims: Sequence[Entry]) -> str:
        """Like `objection`, but it counts the unprotected pods too."""
        asked: Counter[str] = Counter()
        for entry in victims:
            budgets = self._of(entry.pod)
            if len(budgets) > 1:
                return "two disruption budgets cover one pod"
            for budget in budgets:
                asked[budget.uid] += 1
                if self._spent[budget.uid] + asked[budget.uid] > budget.allowed:
                    return f"its disruption budget allows {budget.allowed} evictions"
        return ""

    def _of(self, pod: Pod) -> list[DisruptionBudget]:
        if pod.uid not in self._matches:
            budgets = self._catalog.all(DisruptionBudget, pod.namespace) if pod.phase is not PodPhase.PENDING else ()
            matching = [each for each in budgets if each.selector is not None and each.selector.matches(pod.labels)]
            self._matches[pod.uid] = [
                each for each in matching if len(matching) > 1 or pod.ready or each.spares_unready
            ]
        return self._matches[pod.uid]


def is_budget_refusal(reply: str) -> bool:
    """A disruption budget refuses an eviction with 429, and two with 500. Only their words tell them from load."""
    return "disruptionbudget" in reply.lower().replace(" ", "")
