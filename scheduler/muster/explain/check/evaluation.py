"""Runs the checks on some files, or on the objects in a cluster."""

from collections.abc import Iterator

from msgspec.structs import replace

from muster.codec.fields import Json
from muster.controllers import read_job
from muster.engine.events import Seen
from muster.engine.lifecycle import is_complete
from muster.explain.check.inspection import Inspector, target_of
from muster.explain.check.proposal import CONFIGURATION, Proposal, check_configuration
from muster.explain.check.report import Diagnostic, Target, error_on, warning_on
from muster.explain.loading import LoadedEngine, load_engine
from muster.explain.pruning import JOB
from muster.explain.snapshot import Snapshot
from muster.explain.subjects import subjects
from muster.framework.plugin import suggestion
from muster.model.errors import InputError
from muster.model.nodes import Node
from muster.model.objects import Time
from muster.model.queues import ROOT, Queue
from muster.model.resources import Resources
from muster.state.gangs import Gang
from muster.state.nodes import LARGEST
from muster.state.settings import Settings

ENDED = ("Completed", "Failed", "Terminated")
_OFFLINE_CONFIGURATION = """
actions: enqueue, allocate, backfill
tiers:
- plugins: [{name: gang}, {name: predicates}, {name: capacity, enableHierarchy: true},
            {name: network-topology-aware}]
"""
"""This is used offline if the files have no configuration. It turns on the checks of the queue hierarchy."""


def check_files(proposal: Proposal, cluster: Snapshot, settings: Settings) -> Iterator[Diagnostic]:
    """Checks the files against a cluster, including what they would do to the queues that exist already."""
    yield from proposal.findings
    before = set(Inspector(load_engine(cluster, settings).engine, cluster.time).check_queues())
    loaded = load_engine(proposal.over(cluster), settings)
    yield from _check_proposed(proposal, loaded, Inspector(loaded.engine, cluster.time), before)


def check_files_offline(proposal: Proposal, now: Time, settings: Settings) -> Iterator[Diagnostic]:
    yield from proposal.findings
    loaded = load_engine(proposal.over(Snapshot(now, configuration=_OFFLINE_CONFIGURATION)), settings)
    queues = {each.name: each for each in loaded.engine.catalog.all(Queue)}
    for queue in queues.values():
        if queue.parent not in ("", ROOT, *queues):
            loaded.engine.apply(Seen(Queue(name=queue.parent, uid=f"queue/{queue.parent}")), now)
            if hint := suggestion(queue.parent, queues.keys() - {queue.name}):
                target, file = proposal.origins[target_of(queue.ref)]
                yield replace(warning_on(target, f"Its parent {queue.parent} is not in these files.{hint}"), file=file)
    unlimited = Resources({name: LARGEST - 1 for queue in queues.values() for name in queue.guarantee})
    loaded.engine.apply(Seen(Node(name="any", uid="node/any", allocatable=unlimited)), now)
    yield from _check_proposed(proposal, loaded, Inspector(loaded.engine, now, offline=True), set())


def _check_proposed(
    proposal: Proposal, loaded: LoadedEngine, inspector: Inspector, known: set[Diagnostic]
) -> Iterator[Diagnostic]:
    for each in inspector.check_queues():
        if origin := proposal.origins.get(each.object):
            yield replace(each, file=origin[1])
        elif each.object == CONFIGURATION:
            yield from () if each in known else [each]
        elif each not in known:
            yield replace(each, message=f"Once this is applied: {each.message}")
    for gang in list(loaded.engine.ledger.gangs.values()):
        parts = (gang.group, *(entry.pod for entry in gang.waiting.values()))
        origins = (proposal.origins.get(target_of(each.ref)) for each in parts if each)
        if origin := next(filter(None, origins), None):
            yield from (replace(each, file=origin[1]) for each in inspector.check_gang(gang, origin[0], is_new=True))


def check_cluster(cluster: Snapshot, jobs: list[Json], settings: Settings) -> Iterator[Diagnostic]:
    """Checks the objects in a cluster. `jobs` are its Volcano Jobs, which are pruned if they come from a snapshot."""
    yield from check_configuration(CONFIGURATION, cluster.configuration)
    loaded = load_engine(cluster, settings)
    yield from (error_on(target_of(ref), f"It {text}") for ref, text in loaded.unreadable)
    inspector = Inspector(loaded.engine, cluster.time)
    yield from inspector.check_queues()
    for body in filter(is_live, jobs):
        target = Target.of(body | {"kind": JOB[1]})
        try:
            yield from (warning_on(target, text) for text in read_job(body).warnings)
        except InputError as error:
            yield error_on(target, str(error))
    for gang in list(loaded.engine.ledger.gangs.values()):
        if gang.waiting or (gang.group and (gang.group.validation_error or not (gang.placed or is_complete(gang)))):
            yield from inspector.check_gang(gang, _target(gang), is_new=False)
        elif gang.placed:
            yield from inspector.check_running(gang, _target(gang))


def count(cluster: Snapshot, namespace: str | None = None) -> int:
    """Counts the objects that `check_cluster` checks."""
    kinds = [kind for kind in cluster.bodies if kind[1] in ("Queue", "PodGroup", "Pod", "HyperNode") or kind == JOB]
    return sum(namespace in (None, each.ref.namespace) for each in subjects(cluster, kinds))


def is_live(job: Json) -> bool:
    return ((job.get("status") or {}).get("state") or {}).get("phase") not in ENDED


def _target(gang: Gang) -> Target:
    return target_of(gang.ref or next(gang.members()).pod.ref)
