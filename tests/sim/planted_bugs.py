"""The bugs that the simulation must catch. Each is planted in the real scheduler, for the length of one test."""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

import numpy as np
import pytest
from msgspec.structs import replace

from muster.actions import backfill, session
from muster.actions.wakeups import Wakeups
from muster.engine.binding import Binder
from muster.engine.claims import ClaimTracker
from muster.engine.gang_membership import GangMembership
from muster.engine.release import Release
from muster.eviction.policies.reclaim import ReclaimPolicy
from muster.eviction.victim_gang import VictimGang
from muster.eviction.victim_search import VictimSearch
from muster.eviction.victims import Victims
from muster.framework.equivalence import gang_likeness
from muster.reservation import lending
from muster.sim.faults import Size
from muster.sim.faults.configuration import Configuration
from muster.state.entries import Entry, State
from muster.state.tree import QueueTree
from muster.state.waitlist import Waitlist
from muster_plugins.devices.allocator import DeviceAllocator

DEFAULT, PREEMPT, RECLAIM = Configuration(), Configuration(("preempt",)), Configuration(("reclaim",))
DEVICES = Configuration(devices=True)


class PlantedBug(NamedTuple):
    plant: Callable[[pytest.MonkeyPatch], None]
    invariant: str
    """The check that must name it."""
    size: Size
    configuration: Configuration
    faults: dict[str, float]
    """The runs have only the actions and the faults that the bug needs, so that an early seed shows it."""


PLANTED_BUGS: list[PlantedBug] = []


def caught_by(invariant, size, configuration=DEFAULT, **faults):
    def add(plant):
        PLANTED_BUGS.append(PlantedBug(plant, invariant, size, configuration, faults))
        return plant

    return add


@caught_by("no node is overfilled", Size.SMALL)
def room_is_freed_when_a_bind_is_sent(patch):
    send = Binder._bind

    def send_and_forget(binder, commit, entries, annotations, dry_run):
        send(binder, commit, entries, annotations, dry_run)
        if not dry_run:
            binder._ledger.put_all(Entry(each.pod, State.FINISHED, "", each.gang) for each in entries)

    patch.setattr(Binder, "_bind", send_and_forget)


@caught_by("all or nothing", Size.SMALL)
def there_are_no_gangs(patch):
    tiers = DEFAULT.profile().tiers
    patch.setattr(tiers, "quorums", [])
    patch.setattr(tiers, "all_or_nothing", False)


@caught_by("no half-bound gang is left", Size.SMALL, rejections=0.3)
def no_gang_is_released(patch):
    patch.setattr(Release, "_limit", lambda *_: None)


@caught_by("never idle for no reason", Size.SMALL)
def no_change_wakes_a_line(patch):
    patch.setattr(Waitlist, "note", lambda *_: None)


@caught_by("higher priority goes first", Size.MEDIUM)
def lines_ignore_priority(patch):
    def likeness(gang, view):
        if (key := gang_likeness(gang, view)) is gang.key:
            return key
        (namespace, queue, _priority, unadmitted), needs, options, *members = key
        return namespace, queue, unadmitted, needs, options and options[:-1], *members

    patch.setattr(session, "gang_likeness", likeness)


@caught_by("every queue gets its share", Size.MEDIUM)
def weights_are_ignored(patch):
    _edit_queues(patch, weight=1)


@caught_by("every queue gets its share", Size.SMALL)
def no_room_is_reserved(patch):
    patch.setattr(session.Session, "may_reserve_at", lambda *_: inf)


@caught_by("backfill delays no reservation", Size.MEDIUM)
def backfill_ignores_the_start(patch):
    def lends(gang, members, _holder, view):
        return all(lending._can_be_evicted(pod, gang, view) for pod in members)

    patch.setattr(Wakeups, "_may_take", lambda _self, rows, holders, _: np.ones((len(holders), len(rows)), np.bool_))
    patch.setattr(backfill, "may_borrow", lends)


@caught_by("only rightful victims", Size.MEDIUM, RECLAIM)
def reclaimable_is_ignored(patch):
    _edit_queues(patch, reclaimable=True)


@caught_by("only rightful victims", Size.MEDIUM, RECLAIM)
def reclaim_ignores_the_share_of_the_victim(patch):
    patch.setattr(ReclaimPolicy, "_excess", lambda *_: 1 << 40)


@caught_by("no gang is left broken by an eviction", Size.SMALL, PREEMPT)
def members_are_evicted_one_by_one(patch):
    patch.setattr(VictimGang, "_is_surplus", lambda *_: True)


@caught_by("no needless victim", Size.MEDIUM, PREEMPT)
def a_node_is_cleared_of_all_candidates(patch):
    def offer_all(search, _survey, slot):
        left = [entry for entry in search._candidates.on(slot) if entry.pod.uid in search._ledger.entries]
        return search._gather(left, slot, None)

    patch.setattr(VictimSearch, "_offer", offer_all)
    patch.setattr(VictimSearch, "restore_unneeded", lambda *_: None)


@caught_by("no dearer victim", Size.MEDIUM, PREEMPT)
def victims_of_higher_priority_go_first(patch):
    unit_of = Victims._unit

    def reversed_unit(victims, entry, besides):
        unit = unit_of(victims, entry, besides)
        return unit and unit._replace(cost=((unit.cost[0][0], *(-each for each in unit.cost[0][1:])), unit.cost[1]))

    patch.setattr(Victims, "_unit", reversed_unit)


@caught_by("editing its objects gets a tenant nothing", Size.SMALL, tampering=4)
def running_work_follows_an_edit_of_its_queue(patch):
    patch.setattr(GangMembership, "_queue", lambda self, gang: self._or_default(self._named_queue(gang), gang))


@caught_by("no device is in two claims", Size.SMALL, DEVICES)
def a_device_is_free_as_soon_as_its_pod_has_ended(patch):
    patch.setattr(ClaimTracker, "_update_stand_in", lambda *_: None)


@caught_by("no device is left allocated", Size.SMALL, DEVICES, races=0.4, churn=8)
def nothing_is_rolled_back(patch):
    patch.setattr(DeviceAllocator, "rollback", lambda *_: ())
    patch.setattr("muster.sim.faults.simulation.check_at_rest", lambda *_: None)
    patch.setattr("muster.sim.faults.simulation.check_when_idle", lambda *_: None)


def _edit_queues(patch, **fields):
    build = QueueTree.__init__

    def build_from_edited(tree, queues=(), *rest):
        build(tree, [replace(queue, **fields) for queue in queues], *rest)

    patch.setattr(QueueTree, "__init__", build_from_edited)
