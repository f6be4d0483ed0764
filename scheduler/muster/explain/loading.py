"""Loads a snapshot into an engine that is on standby."""

from typing import NamedTuple

from muster.engine.engine import Engine
from muster.engine.events import Configured, Gone, Seen, Synced, UsageRestored
from muster.explain.configuration import runnable_profile
from muster.explain.snapshot import Snapshot
from muster.model.objects import Ref
from muster.model.pods import Pod
from muster.model.queues import Queue
from muster.state.settings import Settings


class LoadedEngine(NamedTuple):
    engine: Engine
    notes: list[str]
    """These say where its decisions may differ from those of the cluster's own scheduler."""
    unreadable: list[tuple[Ref, str]]
    """These objects could not be decoded. Each comes with the error."""


def load_engine(snapshot: Snapshot, settings: Settings | None = None) -> LoadedEngine:
    engine, now = Engine(settings), snapshot.time
    profile, notes = runnable_profile(snapshot.configuration, snapshot.last_good_configuration)
    engine.apply(Configured(profile), now)
    unreadable: list[tuple[Ref, str]] = []
    owners: set[Ref] = set()
    for obj in snapshot.objects(unreadable):
        engine.apply(Seen(obj), now)
        if isinstance(obj, Pod) and obj.owner:
            owners.add(obj.owner)
    catalog, default = engine.catalog, engine.settings.default_queue
    for owner in owners:
        if not catalog.by_uid(owner.uid):  # Otherwise its pods would wait for it to be read.
            engine.apply(Gone(owner), now)
    if not catalog.get(Queue, default):  # Both muster and Volcano create it when they start.
        engine.apply(Seen(Queue(name=default, uid=f"queue/{default}")), now)
    if snapshot.usage:
        engine.apply(UsageRestored(snapshot.usage), now)
    engine.apply(Synced(True), now)
    engine.view(now)  # This builds the tree of queues, from which each gang gets its policy.
    return LoadedEngine(engine, [*snapshot.notes, *notes], unreadable)
