"""Reduces a refusal for lack of room to a count, which can be compared with the room that frees up."""

from collections import Counter
from collections.abc import Sequence
from math import inf

from muster.framework.maintenance import is_planned
from muster.framework.scheduler_view import SchedulerView
from muster.framework.survey import Survey
from muster.model.pods import Pod
from muster.model.refusals import Refusal, RefusalKind
from muster.model.resources import PODS, Resources, Tally
from muster.state.gangs import Gang
from muster.state.room_counts import PodSize
from muster.state.waitlist import Need

_SHAPES_COUNTED = 8
_ANY_NUMBER = 1 << 20


def need_of(gang: Gang, pods: Sequence[Pod], refusal: Refusal, view: SchedulerView) -> Need | None:
    """The need of a gang that must start some of these pods. It is None if counting cannot tell when it may start."""
    if not pods or any(name not in view.nodes.total for pod in pods for name in pod.shape.requests):
        return None
    together = min(max(gang.short(), 1) if view.profile.tiers.all_or_nothing else 1, len(pods))
    counts, examples = Counter(pod.shape for pod in pods), {pod.shape: pod for pod in pods}
    # However the members are chosen, this many of each shape are among them.
    forced = {shape: least for shape, count in counts.items() if (least := together - len(pods) + count) > 0}
    if forced:
        largest = sorted(forced, key=lambda shape: -view.size(shape.requests) * forced[shape])[:_SHAPES_COUNTED]
        surveys = [_survey(examples[shape], gang, view) for shape in largest]
        survey = (
            min(surveys, key=lambda each: _fitting(each, view) / forced[each.pod.shape]) if surveys[1:] else surveys[0]
        )
        size, members = _size(survey), forced[survey.pod.shape]
        asked: Resources = Tally()
        for shape, count in forced.items():
            asked = asked.plus({name: amount * count for name, amount in view.ledger.charges.demand(shape).items()})
        by_rule = survey.refusal is not None or survey.is_limited_by_rule
    else:
        asked = _smallest([shape.requests for shape in counts])
        size, members, by_rule = PodSize(asked, view.nodes.usable.tobytes(), _ANY_NUMBER), together, True
    # Pods of one shape may still differ in their volumes or lengths, and so in the nodes that they can use.
    if len({(pod.volumes, is_planned(view.nodes) and pod.run_limit) for pod in pods}) > 1:
        size, by_rule = size._replace(eligible=view.nodes.usable.tobytes()), True
    limits = [gang.run_limit(pod) for pod in pods]
    lengths = [inf if limit is None else limit for limit in limits]
    return Need(
        size,
        members,
        asked,
        refusal.resource or PODS,
        only_room=len(counts) == 1 and not by_rule and refusal.kind in (RefusalKind.NO_ROOM, RefusalKind.HELD),
        length=max(lengths) if together == len(pods) else min(lengths),
        may_be_endless=inf in lengths,
        may_evict=refusal.kind.evictable and view.may_evict(gang),
    )


def _survey(pod: Pod, gang: Gang, view: SchedulerView) -> Survey:
    return Survey(pod, gang, view.nodes.usable, view)


def _fitting(survey: Survey, view: SchedulerView) -> int:
    return survey.most(view.nodes.room, survey.eligible)


def _size(survey: Survey) -> PodSize:
    alone = any(
        check.exclusive and (check.domains is None or (check.domains >= 0)[survey.eligible].all())
        for check in survey.checks
    )
    return PodSize(survey.pod.shape.requests, survey.eligible.tobytes(), 1 if alone else _ANY_NUMBER)


def _smallest(requests: Sequence[Resources]) -> Resources:
    return Resources({name: least for name in requests[0] if (least := min(each[name] for each in requests))})
