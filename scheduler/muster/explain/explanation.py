"""Explains why a pod, a PodGroup or an owner of pods waits. The structs here are the JSON that `muster why` prints."""

from math import inf
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from muster.codec.fields import format_time
from muster.codec.history import decode_history
from muster.codec.policy import encode_policy
from muster.engine.engine import Engine
from muster.engine.lifecycle import is_complete
from muster.explain.forecast import GangForecast, Prediction, gang_forecasts, what_if
from muster.explain.loading import LoadedEngine
from muster.explain.pruning import JOB
from muster.explain.remedies import Remedy, RemedySearch
from muster.explain.shortfall import find_shortfall
from muster.explain.snapshot import Snapshot
from muster.explain.starts import Start, find_starts
from muster.explain.subjects import GROUPS, Subject, has_fixed_size, owned_by, pods_below, subjects
from muster.framework.plugin import suggestion
from muster.model.groups import PodGroup
from muster.model.history import STARTED, HistoryEntry, merged
from muster.model.objects import Time
from muster.model.pods import Pod
from muster.model.queues import Queue
from muster.model.refusals import Reason, Refusal, RefusalKind
from muster.model.resources import format_average, format_quantity
from muster.quota.eligibility import member_refusal
from muster.state.entries import Entry, GangKey
from muster.state.gangs import Gang

PLACED, FINISHED, NO_PODS, OTHER_SCHEDULER = "placed", "finished", "no-pods", "other-scheduler"
SHORT, HELD, PARTLY_PLACED = "short", "held", "partly-placed"

_START_BUDGET_S = 3.0
_ENDED_JOBS = ("Completed", "Failed", "Terminated")
SUSPENDED_JOBS = ("Aborting", "Aborted")
_PREDICTION_MESSAGES = {
    Prediction.PLACED: "Nothing blocks it: muster would place it now.",
    Prediction.ADMITTED: "muster would admit it now. Its controller would then make its pods, which still need room.",
    Prediction.EVICTS: "muster would evict other work to make room for it.",
}


class GangSummary(Struct):
    name: str
    queue: str
    priority: int
    minimum: int
    bound: int
    waiting: int
    since: str
    policy: dict[str, str]
    """That of its queue, by annotation."""
    deadline: str | None
    """When its queue's time limit will stop it."""


class ShortageHolder(Struct, rename="camel", omit_defaults=True):
    namespace: str
    name: str
    queue: str
    amount: str
    hypothetical: bool = field(name="supposed")
    """It does not use this much yet, but it would be placed or admitted first."""
    nominated_by: str = ""
    """For a pod that is not bound yet, the other scheduler that has nominated it for a node."""


class Shortage(Struct):
    resource: str
    asked: str
    free: str
    holders: list[ShortageHolder]


class RecentUse(Struct, rename="camel"):
    """What a gang's queue has used lately, where the configuration has a `usage-half-life`."""

    amounts: dict[str, str]
    times_its_due: float


class PastEvent(Struct):
    time: str
    what: str
    message: str


class QueuePosition(Struct):
    place: int
    length: int


class Explanation(Struct, kw_only=True, rename="camel"):
    kind: str
    namespace: str
    name: str
    time: str
    source: Literal["engine", "cluster"]
    state: str = Prediction.WAITS
    rule: str | None = None
    reason: str | None = None
    message: str = ""
    gang: GangSummary | None = None
    shortage: Shortage | None = None
    line: QueuePosition | None = None
    recent_use: RecentUse | None = None
    reserved_nodes: list[str] = []
    estimated_start: str | None = None
    expected_start: Start | None = None
    suggestions: list[Remedy] = []
    history: list[PastEvent] = []
    recorded: str | None = None
    notes: list[str] = []


def explain(subject: Subject, snapshot: Snapshot, loaded: LoadedEngine, whole_cluster: bool = True) -> Explanation:
    """Explains the subject by running the engine on the snapshot.

    The engine needs the whole cluster. Without that, the explanation repeats what the scheduler last wrote.
    """
    ref, engine = subject.ref, loaded.engine
    explanation = Explanation(
        kind=ref.kind,
        namespace=ref.namespace,
        name=ref.name,
        time=format_time(snapshot.time),
        source="engine" if whole_cluster else "cluster",
        notes=loaded.notes,
    )
    entry, gang = _locate(subject, snapshot, engine)
    if gang:
        explanation.gang = _gang_summary(gang)
    written = recorded_condition(entry, gang)
    job = (subject.body.get("status") or {}).get("state") or {} if (ref.api_version, ref.kind) == JOB else {}
    explanation.recorded = written[1] if written else job.get("message") or None
    if error := next((text for each, text in loaded.unreadable if each.uid == ref.uid), ""):
        explanation.rule, explanation.message = "invalid", f"It {error}."
    elif job.get("phase") in _ENDED_JOBS:
        explanation.state, explanation.message = FINISHED, f"The Job is {job['phase']}."
    elif job.get("phase") in SUSPENDED_JOBS or (gang and gang.is_held):
        explanation.state, explanation.reason = HELD, Reason.HELD
        explanation.message = f"It is held, and reserves nothing. `{_release_command(subject, gang)}` lets it go."
        explanation.recorded = None
    elif settled := _state_unless_waiting(entry, gang):
        explanation.state, explanation.message = settled
    elif gang is None:
        explanation.state, explanation.message = NO_PODS, _no_pods_message(subject, engine, whole_cluster)
    elif whole_cluster:
        _run_engine(explanation, entry.pod if entry else None, gang, engine, snapshot)
    else:
        explanation.reason, explanation.message = written or (None, "The scheduler has written nothing about it yet.")
        explanation.estimated_start = _optional_time(gang.group.estimated_start if gang.group else None)
    if gang and whole_cluster and job.get("phase") not in _ENDED_JOBS and explanation.state != HELD:
        _add_shortfall(explanation, gang, engine, snapshot.time)
        explanation.recent_use = _recent_use(gang, engine, snapshot.time)
    if explanation.state is Prediction.WAITS and ref.kind != "Pod":
        _add_what_runs(explanation, subject, gang, snapshot, engine)
    explanation.history = _history(subject, gang, snapshot)
    return explanation


def _release_command(subject: Subject, gang: Gang | None) -> str:
    ref = subject.ref
    if (ref.api_version, ref.kind) == JOB or gang is None:
        return f"muster release {ref.name} -n {ref.namespace}"
    return f"muster release {'pod' if gang.key.pod_uid else 'podgroup'}/{gang.key.name} -n {ref.namespace}"


def _add_what_runs(
    explanation: Explanation, subject: Subject, gang: Gang | None, snapshot: Snapshot, engine: Engine
) -> None:
    """Says so if only some pods wait: the members above a minimum, or some of an owner's separate pods."""
    if gang and gang.group and gang.placed and not gang.short():
        pods = [entry.pod for entry in (*gang.placed.values(), *gang.waiting.values())]
    elif gang and gang.group:
        return
    else:
        entries = (engine.ledger.entries.get(each.ref.uid) for each in pods_below(subject.ref, snapshot))
        pods = [each.pod for each in entries if each and not (each.pod.finished or each.pod.deletion_timestamp)]
    if bound := sum(bool(pod.node) for pod in pods):
        explanation.state = PARTLY_PLACED
        explanation.message = f"{bound} of {len(pods)} pods have nodes. For the rest: {explanation.message}"


def _history(subject: Subject, gang: Gang | None, snapshot: Snapshot) -> list[PastEvent]:
    group = gang.group if gang else None
    uids = subject.ref.uid, group.job if group else ""
    jobs = (each.body["metadata"] for each in subjects(snapshot, [JOB]) if each.ref.uid in uids)
    entries = merged(group.history if group else (), *(decode_history(each.get("annotations") or {}) for each in jobs))
    if entries and group and group.started:
        entries = merged(entries, [HistoryEntry(group.started, STARTED)])
    return [PastEvent(format_time(each.time), each.what, each.message) for each in entries]


def _locate(subject: Subject, snapshot: Snapshot, engine: Engine) -> tuple[Entry | None, Gang | None]:
    """Returns the pod that stands for the subject, if one does, and the subject's gang."""
    ref, ledger = subject.ref, engine.ledger
    if ref.kind == "PodGroup":
        return None, ledger.gangs.get(GangKey(ref.namespace, ref.name))
    if (ref.api_version, ref.kind) == JOB:
        owned = (each.ref.name for each in owned_by(ref, snapshot, GROUPS))
        return None, ledger.gangs.get(GangKey(ref.namespace, next(owned, f"{ref.name}-{ref.uid}")))
    pods = [subject] if ref.kind == "Pod" else pods_below(ref, snapshot)
    entries = filter(None, (ledger.entries.get(each.ref.uid) for each in pods))
    entry = min(entries, key=lambda each: (each.pod.finished, bool(each.pod.node), each.pod.name), default=None)
    return entry, ledger.gangs[entry.gang] if entry and entry.gang else None


def _gang_summary(gang: Gang) -> GangSummary:
    bound, since = len(gang.placed) + gang.succeeded, format_time(gang.waiting_since)
    began = min((entry.pod.started or inf for entry in gang.placed.values()), default=inf)
    deadline = began + gang.policy.max_run_time
    limits = encode_policy(gang.policy), format_time(deadline) if deadline < inf else None
    return GangSummary(
        gang.key.name, gang.queue, gang.priority, gang.min_member, bound, len(gang.waiting), since, *limits
    )


def _recent_use(gang: Gang, engine: Engine, now: Time) -> RecentUse | None:
    if not engine.profile.tiers.fair_over_time:
        return None
    view = engine.view(now)
    amounts = {name: format_average(name, each) for name, each in sorted(view.recent_use(gang.queue).items())}
    return RecentUse(amounts, round(view.past_fullness(gang.queue), 2))


def recorded_condition(entry: Entry | None, gang: Gang | None) -> tuple[str, str] | None:
    """Returns the reason and the message that the cluster's scheduler has written on the pods or the group."""
    entries = [entry] if entry else gang.waiting.values() if gang else []
    if of_pod := next((each.pod.scheduled_condition for each in entries if each.pod.scheduled_condition), None):
        return of_pod
    condition = gang.group.status.condition if gang and gang.group else None
    return (condition.reason, condition.message) if condition and condition.type == "Unschedulable" else None


def _state_unless_waiting(entry: Entry | None, gang: Gang | None) -> tuple[str, str] | None:
    """Returns the state and the message of a subject that is not waiting for muster, and otherwise None."""
    if entry:
        pod = entry.pod
        if pod.finished or pod.deletion_timestamp is not None:
            return (
                FINISHED,
                f"Pod {pod.name} {f'has {pod.phase.lower()}' if pod.finished else 'is terminating'}.",
            )
        if pod.node:
            return PLACED, f"Pod {pod.name} is on the node {pod.node}, and is {pod.phase}."
        if gang is None:
            return (
                OTHER_SCHEDULER,
                f"Pod {pod.name} names the scheduler {pod.scheduler}, which muster does not serve.",
            )
    if gang is None or gang.waiting:
        return None
    if is_complete(gang):
        return FINISHED, "All its pods have finished."
    if gang.placed and not gang.short():
        return PLACED, "Every one of its pods has a node."
    return None


def _no_pods_message(subject: Subject, engine: Engine, whole_cluster: bool) -> str:
    if (subject.ref.api_version, subject.ref.kind) != JOB:
        return "Its controller has made no pod for it, so there is nothing to schedule."
    text = "Its controller has made no PodGroup for it, so there is nothing to schedule."
    queue = (subject.body.get("spec") or {}).get("queue") or "default"
    queues = [each.name for each in engine.catalog.all(Queue)]
    if whole_cluster and queue not in queues:
        text += f" Queue {queue} does not exist.{suggestion(queue, queues)}"
    return text


def _run_engine(explanation: Explanation, pod: Pod | None, gang: Gang, engine: Engine, snapshot: Snapshot) -> None:
    now = snapshot.time
    search = RemedySearch(engine, gang, now, fixed_size=bool(gang.group and has_fixed_size(gang.group, snapshot)))
    with what_if(engine, now):
        predicted, result = gang_forecasts(engine.view(now), only={gang.key}).get(gang.key), search.current_result()
    if predicted is None:
        exist = len(gang.placed) + gang.succeeded
        explanation.state = NO_PODS
        explanation.message = f"It is admitted, and waits for its controller: {exist} of {gang.min_member} pods exist."
        return
    own = member_refusal(pod) if pod else None
    refusal = own or predicted.refusal
    prediction = Prediction.PLACED if pod and pod.name in predicted.placement else predicted.prediction
    explanation.state = Prediction.WAITS if own else prediction
    if refusal is None or explanation.state is not Prediction.WAITS:
        explanation.message = _PREDICTION_MESSAGES[prediction]
        return
    explanation.rule, explanation.reason = refusal.rule, refusal.reason
    explanation.message = replace(refusal, holders=()).message() + name_hint(refusal, gang, engine)
    if predicted.placement:
        explanation.message = (
            f"{len(predicted.placement)} of its pods would be placed now. For the rest: {explanation.message}"
        )
    if not own:
        _add_numbers(explanation, predicted, refusal)
        explanation.suggestions = search.remedies(result)
        if not refusal.kind.needs_other_nodes:
            starts, notes = find_starts(engine, now, _START_BUDGET_S, only={gang.key})
            explanation.expected_start, explanation.notes = starts.get(gang.key), [*explanation.notes, *notes]


def _add_shortfall(explanation: Explanation, gang: Gang, engine: Engine, now: Time) -> None:
    if (shortfall := find_shortfall(gang, engine, now)) is None:
        return
    explanation.suggestions = [*explanation.suggestions, *shortfall.remedies]
    if explanation.state in (PLACED, NO_PODS) and explanation.kind != "Pod":
        explanation.state, explanation.message = SHORT, shortfall.text
    else:
        explanation.message = f"{shortfall.text} {explanation.message}"


def _add_numbers(explanation: Explanation, predicted: GangForecast, refusal: Refusal) -> None:
    if refusal.resource and (refusal.asked or predicted.holders):
        name = refusal.resource
        holders = [
            ShortageHolder(
                *(each.gang or ("", ""))[:2],
                each.queue,
                format_quantity(name, each.amount),
                each.hypothetical,
                each.nominated_by,
            )
            for each in predicted.holders
        ]
        explanation.shortage = Shortage(
            name, format_quantity(name, refusal.asked), format_quantity(name, refusal.free), holders
        )
    if predicted.ahead is not None:
        explanation.line = QueuePosition(predicted.ahead + 1, predicted.line)
    explanation.reserved_nodes = sorted(set(predicted.reserved))
    explanation.estimated_start = _optional_time(predicted.estimated_start)


def name_hint(refusal: Refusal, gang: Gang, engine: Engine) -> str:
    """Returns a "Did you mean" sentence for a queue or a PodGroup that does not exist, or else an empty string."""
    catalog = engine.catalog
    if refusal.kind is RefusalKind.NO_QUEUE:
        return suggestion(gang.queue, (each.name for each in catalog.all(Queue)))
    if refusal.kind is RefusalKind.NO_GROUP:
        return suggestion(gang.key.name, (each.name for each in catalog.all(PodGroup, gang.key.namespace)))
    return ""


def _optional_time(time: Time | None) -> str | None:
    return None if time is None else format_time(time)
