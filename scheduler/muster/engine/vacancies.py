"""Keeps the room of a gang's lost members while its controller makes them again.

A hold is for pods that exist, and a Job's new pod takes the name of the old one, so it cannot exist until that has
gone. In between, a vacancy stands in the ledger: a copy of the lost member that counts as still terminating.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from muster.engine.context import Context
from muster.model.groups import HoldRecord, Replaces
from muster.model.objects import Time
from muster.model.pods import PodPhase
from muster.state.entries import LEAVING, Entry, GangKey
from muster.state.gangs import Gang, HoldSource

REPLACEMENT_LIMIT = 15.0
"""The room is given up once no member has gone or been made for this many seconds, and none is still due to go."""

_SUFFIX = "/vacancy"


@dataclass
class _Kept:
    last_progress: Time
    entries: list[Entry] = field(default_factory=list)


class Vacancies:
    def __init__(self, context: Context, remove: Callable[[Entry], None]) -> None:
        self._context, self._ledger, self._remove = context, context.state.ledger, remove
        self._kept: dict[GangKey, _Kept] = {}
        self._evicted: set[str] = set()
        """The terminating pods that we evicted. Their room is meant for others."""
        self._leading = False

    def lead(self, leading: bool) -> None:
        """Only a leader keeps room, because only a leader ever gives it up."""
        self._leading = leading
        self._evicted.clear()
        for key in list(self._kept):
            self._give_up(key)

    def follow(self, before: Entry | None, entry: Entry | None) -> None:
        """Keeps up with a change that an event has made to a pod's entry."""
        if before is None and entry and entry.gang in self._kept:
            self._kept[entry.gang].last_progress = self._context.now
        if not (self._leading and before and before.gang and before.takes_room) or before.pod.uid.endswith(_SUFFIX):
            return
        if before.state is LEAVING and before.pod.deletion_timestamp is None:
            self._evicted.add(before.pod.uid)
        if entry and entry.takes_room:
            if entry.pod.deletion_timestamp is None:
                self._evicted.discard(before.pod.uid)  # Its eviction may yet be refused.
        elif before.pod.uid in self._evicted:
            self._evicted.remove(before.pod.uid)
        elif _will_be_replaced(self._ledger.gangs.get(before.gang), entry):
            self._keep(before.gang, before)

    def review(self, key: GangKey) -> None:
        """Hands the room to the replacements if they exist, and gives it up if they are not needed or overdue."""
        if (kept := self._kept.get(key)) is None:
            return
        context, gang = self._context, self._ledger.gangs[key]
        short = gang.short()
        leaving = [entry for entry in gang.ended.values() if entry.state is LEAVING]
        deadline = (
            max(kept.last_progress, *(each.pod.deletion_timestamp or 0.0 for each in leaving)) + REPLACEMENT_LIMIT
        )
        if not (gang.replaces and short) or deadline <= context.now:
            self._give_up(key)
        elif _replacements_exist(gang) and len(kept.entries) >= min(short, len(leaving)):
            self._give_up(key)
            self._hold(gang, kept.entries)
        else:
            context.timers.set(key, deadline)

    def _keep(self, key: GangKey, lost: Entry) -> None:
        now = self._context.now
        pod = replace(
            lost.pod, uid=lost.pod.uid + _SUFFIX, phase=PodPhase.UNKNOWN, has_run=False, deletion_timestamp=now
        )
        kept = self._kept.setdefault(key, _Kept(now))
        kept.last_progress = now
        kept.entries.append(Entry(pod, LEAVING, lost.node, key))
        self._ledger.put(pod.uid, kept.entries[-1])

    def _give_up(self, key: GangKey) -> None:
        for entry in self._kept.pop(key).entries:
            self._remove(entry)

    def _hold(self, gang: Gang, vacancies: list[Entry]) -> None:
        """Has the next session plan this gang before any other: on its old nodes if they will do, or else on any.

        A gang that still has members on nodes goes first anyway. One that has had the room for as long as its queue's
        time limit waits its turn, or it could keep the room for ever by restarting.
        """
        now = self._context.now
        if gang.placed or gang.hold or (gang.run.first_began or now) + gang.policy.max_run_time <= now:
            return
        nodes = self._ledger.nodes
        names = tuple(sorted({entry.node for entry in vacancies}))
        will_do = len(vacancies) >= gang.short() and all((node := nodes.get(n)) and not node.cordoned for n in names)
        self._context.state.holds.restore(gang, HoldRecord("eviction", names if will_do else ()), HoldSource.VACANCY)


def _will_be_replaced(gang: Gang | None, entry: Entry | None) -> bool:
    """Whether the gang's controller will make a pod again that has just left its node, and now has this entry."""
    if not (gang and gang.replaces):
        return False
    if entry is None or entry.pod.deletion_timestamp is not None:
        return True
    return entry.pod.phase is PodPhase.FAILED and (gang.replaces is Replaces.FAILED or not entry.pod.has_run)


def _replacements_exist(gang: Gang) -> bool:
    waiting = Counter(entry.pod.task for entry in gang.waiting.values())
    return waiting.total() >= gang.short() and waiting >= Counter(gang.short_tasks())
