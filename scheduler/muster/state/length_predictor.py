"""Predicts how long a gang will run, from the last few runs of work that was like it."""

from collections.abc import Iterable, Sequence
from math import inf
from statistics import median

from muster.model.objects import Time
from muster.model.pods import Pod
from muster.state.gangs import Gang

_RUNS_KEPT = 5
_KINDS_KEPT = 4096


class LengthPredictor:
    def __init__(self) -> None:
        self.runs: dict[str, tuple[float, ...]] = {}
        """The seconds of the latest runs of each kind of work. The kind that last ended a run comes last."""

    def note(self, gang: Gang, pod: Pod, length: float) -> None:
        """Learns from a gang whose last member was this pod."""
        for kind in _kinds(gang, pod):
            self.runs[kind] = (*self.runs.pop(kind, ())[1 - _RUNS_KEPT :], round(length, 0))
        while len(self.runs) > _KINDS_KEPT:
            del self.runs[next(iter(self.runs))]

    def predict(self, gang: Gang, pods: Iterable[Pod], now: Time, least_runs: int = 1) -> float | None:
        """Returns the whole length of the members' run, which is never more than a limit that they state.

        Runs that were shorter than this one is already say nothing of it. If all were, it is taken to be halfway.
        It takes `least_runs` runs of work that stated another length to overrule a stated one.
        """
        examples = {(pod.shape, pod.run_limit): pod for pod in pods}.values()
        age = max((now - pod.started for pod in examples if pod.started), default=0.0)
        stated = gang.run_length(examples)
        levels = zip(*(_kinds(gang, pod) for pod in examples), strict=True)
        known = [[length for kind in kinds for length in self.runs.get(kind, ())] for kinds in levels]
        if stated < inf and known and len(known[-1]) < least_runs:
            known.pop()
        if not (runs := next(filter(None, known), None)):
            return stated if age < stated < inf else None
        predicted = median([length for length in runs if length > age] or [2 * age])
        return min(predicted, stated) if age < stated else predicted


def _kinds(gang: Gang, pod: Pod) -> Sequence[str]:
    """From the most alike to the least. Work learns only from its own namespace, so no tenant can mislead another."""
    namespace, limit = gang.key.namespace, gang.run_limit(pod)
    with_limit = f"{namespace} {'-' if limit is None else round(limit)}"
    size = ",".join(f"{name}={amount}" for name, amount in sorted(pod.shape.requests.items()))
    return f"{with_limit} {gang.min_member} {size}", with_limit, namespace
