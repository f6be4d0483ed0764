"""Chooses, among all the lines of the waitlist at once, the few that are worth an attempt.

Each test here is a condition without which the attempt must fail: enough room by count, headroom in the capability, or
somebody to evict. A line that passes none is still tried again in the end, at a limited rate, so that its reason stays
true. A search for victims that has failed is repeated in that way too.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import partial, reduce
from math import inf

import numpy as np

from muster.framework.scheduler_view import SchedulerView
from muster.model.charges import unscoped
from muster.model.resources import GPU, NOTHING
from muster.quota.headroom import headroom
from muster.reservation.lending import Surplus
from muster.reservation.rank import order_in_queue, standings
from muster.state.entries import ASSUMED, BOUND, State
from muster.state.gangs import Gang, HoldTerms
from muster.state.nodes import Amounts, Mask, Slots

_ALWAYS_REFRESHED = 8
"""If no more lines than this are stale, they are all tried at once."""
_REFRESH_BATCH = 4
_SECONDS_PER_REFRESH = 2.0
_SEARCH_URGENCY = 10
"""A line that has somebody to evict is refreshed this many times as often as one that has not."""
_PASSED_OVER = {False: "no_use", True: "no_use_borrowing"}


class Wakeups:
    def __init__(self, view: SchedulerView) -> None:
        self._view, self._waitlist = view, view.state.waitlist
        self._lines, self._counts = self._waitlist.lines, self._waitlist.counts
        self._promising: dict[bool, tuple[tuple[int, int], Slots]] = {}

    def wake_stale(self) -> None:
        """Wakes the stale lines whose need is unknown, and those whose refresh is due."""
        waitlist, lines, now = self._waitlist, self._lines, self._view.now
        if not waitlist.has_stale:
            return
        self._wake(np.flatnonzero(lines["stale"] & (lines["members"] == 0)))
        rows = np.flatnonzero(lines["stale"])
        if not self._view.settings.report:
            rows = rows[lines["searched"][rows]]  # Nobody reads the reasons of the others.
        if len(rows) > _ALWAYS_REFRESHED:
            if now >= waitlist.refresh_from:
                urgency = (now - lines["tried"][rows] + 1) * np.where(self._has_victims(rows), _SEARCH_URGENCY, 1)
                waitlist.refresh_from = now + _REFRESH_BATCH * _SECONDS_PER_REFRESH
                self._wake(rows[np.argsort(-urgency, kind="stable")[:_REFRESH_BATCH]])
            waitlist.resume_at(waitlist.refresh_from)
        else:
            self._wake(rows)

    def promising(self, borrowing: bool = False) -> Slots:
        """The rows of the stale lines that might start, or evict, as things stand now.

        Placing a gang shrinks this set, unless the gang leaves room that was held for it. Whatever else makes it grow
        also causes another session.
        """
        version = self._view.ledger.version, self._view.holds.version
        known, rows = self._promising.get(borrowing, (None, None))
        if rows is None or known is None or known[1] != version[1]:
            rows = self._unscreened(borrowing)
        rows = rows[self._lines["stale"][rows]]
        if len(rows) and known != version:
            self._lines[_PASSED_OVER[borrowing]][rows] = True
            rows = self._screen(rows, borrowing)
            self._lines[_PASSED_OVER[borrowing]][rows] = False
        self._promising[borrowing] = version, rows
        return rows

    def take(self, row: int) -> Gang:
        """Wakes the first gang of that line."""
        self._lines["stale"][row] = False
        self._waitlist.wake(gang := self._waitlist.first_at(row))
        return gang

    def overdue(self, holders: Mapping[str, Gang]) -> Iterable[Gang]:
        """The first gangs of the lines that may reserve room, and do not come after their queue's holder."""
        view, lines, queues = self._view, self._lines, self._waitlist.queues
        rows = np.flatnonzero(lines["live"] & (lines["due"] <= self._view.now))
        if not len(rows):
            return ()
        serials = np.zeros(len(queues), np.int64)
        for name in holders.keys() & queues.keys():
            serials[queues[name]] = self._view.holds.room_of(holders[name]).serial
        serials = serials[lines["queue"][rows]]
        is_undecided = (serials > 0) & (serials != lines["behind"][rows])
        for row, serial in zip(rows[is_undecided].tolist(), serials[is_undecided].tolist(), strict=True):
            first = self._waitlist.first_at(row)
            if first.queue in holders and order_in_queue(first, view) >= order_in_queue(holders[first.queue], view):
                lines["behind"][row] = serial
        rows = rows[(serials == 0) | (serials != lines["behind"][rows])]
        return map(self._waitlist.first_at, rows[self._within_capability(rows)].tolist())

    def parked(self, rows: Slots, unseen_room: bool) -> None:
        """Records how much room these lines were refused with. With `unseen_room`, more may have come since."""
        lines = self._lines
        rows = rows[lines["members"][rows] > 0]
        if len(rows):
            lines["searched"][rows] = self._has_victims(rows)
            lines["fitted"][rows] = -1 if unseen_room else self._fitting(rows, borrowing=False)
            lines["lent"][rows] = -1 if unseen_room else self._fitting(rows, borrowing=True)
            lines["gains"][rows] = self._counts.sizes["gains"][lines["size"][rows]]

    def forget_refusals(self) -> None:
        """Has every stale line tried again that has enough room by count, even if it was refused with as much."""
        self._lines["fitted"][:] = -1
        self._waitlist.screen_again()

    def finish(self) -> None:
        """A session that was cut short leaves promising lines. One of them is woken, which causes another session."""
        for _, rows in self._promising.values():
            self._wake(rows[self._lines["stale"][rows]][:1])

    def _wake(self, rows: Slots) -> None:
        for row in rows.tolist():
            self.take(row)

    def _unscreened(self, borrowing: bool) -> Slots:
        """The stale lines, but for those that an earlier session has passed over with everything as it is now."""
        view, lines = self._view, self._lines
        if not self._waitlist.has_stale:
            return np.zeros(0, np.intp)
        versions = view.ledger.version, view.holds.version, view.nodes.version
        if (basis := (*versions, view.state.turns.claimant, view.shares)) != self._waitlist.screened_on:
            self._waitlist.screen_again(basis)
        return np.flatnonzero(lines["stale"] & ~lines[_PASSED_OVER[borrowing]])

    def _screen(self, rows: Slots, borrowing: bool) -> Slots:
        self._counts.update()
        lines, sizes = self._lines, self._counts.sizes
        untried = rows[lines["may_evict"][rows] & ~lines["searched"][rows]]
        untried = untried[:0] if borrowing else untried[self._has_victims(untried)]
        roomy = sizes["in_free"][lines["size"][rows]] >= lines["members"][rows]
        lines["fitted"][rows[~roomy]] = lines["lent"][rows[~roomy]] = -1
        rows = rows[roomy & (lines["length"][rows] < inf)] if borrowing else rows[roomy]
        fitting, fitted = self._fitting(rows, borrowing), lines["fitted"][rows]
        if borrowing:
            improved = (fitting > self._fitting(rows, borrowing=False)) & (fitting > lines["lent"][rows])
            lines["lent"][rows] = np.minimum(lines["lent"][rows], fitting)
        else:
            has_gained = sizes["gains"][lines["size"][rows]] > lines["gains"][rows]
            improved = (fitting > fitted) | has_gained | ~lines["only_room"][rows]
            lines["fitted"][rows] = np.minimum(fitted, fitting)
        rows = rows[improved & (fitting >= lines["members"][rows])]
        return np.union1d(rows[self._within_capability(rows)], untried)

    def _fitting(self, rows: Slots, borrowing: bool) -> Amounts:
        """At most how many pods of each line's size fit, with the held room that the line may take."""
        lines = self._lines
        sizes = lines["size"][rows]
        fitting: Amounts = self._counts.sizes["in_room"][sizes]
        contested = np.flatnonzero(self._counts.sizes["in_free"][sizes] > fitting)
        if not len(contested):
            return fitting
        slots, more = self._counts.held()
        holders: dict[Gang, list[int]] = {}
        for position, slot in enumerate(slots.tolist()):
            for holder in self._view.holds.on(slot):
                holders.setdefault(holder, []).append(position)
        if holders:
            gains = np.stack([more[:, positions].sum(axis=1) for positions in holders.values()])
            allowed = self._may_take(rows[contested], list(holders), borrowing)
            lends_surplus = borrowing and not self._view.profile.tiers.precedence
            for position, (holder, positions) in enumerate(holders.items() if lends_surplus else ()):
                allowed[position] |= self._within_surplus(rows[contested], holder, slots[positions])
            fitting[contested] += (gains[:, sizes[contested]] * allowed).sum(axis=0)
        return fitting

    def _within_surplus(self, rows: Slots, holder: Gang, slots: Slots) -> Mask:
        """The lines that might leave the holder enough on one of these nodes."""
        lines, start = self._lines, holder.hold.start if holder.hold else None
        within: Mask = (lines["length"][rows] < inf) & (start is not None)
        if start is not None and within.any():
            surplus = Surplus(slots, start, self._view)
            for resource in filter(self._view.nodes.total.__contains__, lines.resources):
                within &= lines.amounts(resource)[rows] <= max(surplus.of(resource).max(), 0)
        return within

    def _may_take(self, rows: Slots, holders: list[Gang], borrowing: bool) -> Mask:
        """For each holder and each line, whether `outranks`, `may_borrow` or `yielding_to_eviction` could agree."""
        view, lines, codes = self._view, self._lines, self._waitlist.queues
        queues, holds = standings(view), [holder.hold for holder in holders if holder.hold]
        positions = np.array([queues.positions.get(name, 0) for name in codes])
        queue, length = lines["queue"][rows], lines["length"][rows]

        def column(values: Iterable[object]) -> Amounts:
            return np.array(list(values))[:, None]

        takers = np.stack([queues.takers(holder) for holder in holders])[:, positions] | self._has_guarantee_left()
        is_same_queue = queue == column(codes.get(holder.queue, -1) for holder in holders)
        priorities = column(holder.priority for holder in holders)
        is_stronger = lines["priority"][rows] > priorities
        if view.profile.tiers.precedence:
            precedes = lines["precedence"][rows] < column(view.precedence(holder).value for holder in holders)
            is_stronger |= precedes & (lines["priority"][rows] == priorities)
        is_stronger &= np.array([[queues.yields_in_queue(holder)] for holder in holders])
        by_eviction = column(map(queues.is_beyond_share, holders)) & lines["searched"][rows]
        allowed = np.where(is_same_queue, is_stronger, takers[:, queue] | by_eviction) | lines["incomplete"][rows]
        allowed |= column(hold.terms is HoldTerms.DISTANT for hold in holds) & lines["may_be_endless"][rows]
        if borrowing:
            allowed |= view.now + length <= column(hold.start or 0 for hold in holds)
        allowed &= column(hold.state is State.RESERVED for hold in holds)
        return allowed | column(hold.terms is HoldTerms.OPEN for hold in holds)  # type: ignore[no-any-return]

    def _has_guarantee_left(self) -> Mask:
        view, codes = self._view, self._waitlist.queues
        if not view.queues.guaranteed_resources:
            return np.zeros(len(codes), np.bool_)
        unused = {
            each.name
            for each in view.queues
            if any(view.account(each.name).against_share(name) < amount for name, amount in each.guarantee.items())
        }
        return np.array([not unused.isdisjoint(view.queues.lineage(name)) for name in codes])

    def _within_capability(self, rows: Slots) -> Mask:
        view, lines, names = self._view, self._lines, list(self._waitlist.queues)
        within, queue = np.ones(len(rows), np.bool_), lines["queue"][rows]
        left: dict[str, Amounts] = {}
        for code in np.flatnonzero(np.bincount(queue)).tolist() if view.profile.tiers.enforces_capabilities else ():
            for branch in view.queues.limited(names[code]) if view.queues.get(names[code]) else ():
                for resource in branch.queue.capability:
                    if resource not in left:
                        left[resource] = np.full(len(names), np.iinfo(np.int64).max)
                    left[resource][code] = min(left[resource][code], headroom(branch, resource, view))
        for resource, amounts in left.items():
            within &= lines.amounts(resource)[rows] <= amounts[queue]
        return within

    def _has_victims(self, rows: Slots) -> Mask:
        lines, view = self._lines, self._view
        has_victims = np.zeros(len(rows), np.bool_)
        if len(rows) and view.has_action("preempt"):
            # A member above its gang's minimum counts as half a step lower than its priority.
            weakest = self._of_usage("weakest", self._weakest_running)[lines["queue"][rows]]
            has_victims |= weakest < 2 * lines["priority"][rows] + lines["short"][rows]
        if len(rows) and view.has_action("reclaim"):
            scarce, names = lines["scarce"][rows], list(self._waitlist.resources)
            for code in np.flatnonzero(np.bincount(scarce)).tolist():
                resource = unscoped(names[code])
                reclaimable = self._of_usage(resource, partial(self._reclaimable_of_any_model, resource))
                has_victims |= (scarce == code) & (lines.amounts(resource)[rows] <= reclaimable[lines["queue"][rows]])
        if len(rows) and view.has_action("consolidate"):
            for code, resource in enumerate(map(unscoped, self._waitlist.resources)):
                is_in_pieces = lines.amounts(resource)[rows] <= view.nodes.total_room(resource)
                has_victims |= (lines["scarce"][rows] == code) & is_in_pieces
        return has_victims & lines["may_evict"][rows]  # type: ignore[no-any-return]

    def _of_usage(self, name: str, compute: Callable[[], Amounts]) -> Amounts:
        """A value for each queue, which is kept until a queue's use changes."""
        return self._view.memo((Wakeups, name, self._view.ledger.usage_version, len(self._waitlist.queues)), compute)

    def _weakest_running(self) -> Amounts:
        """For each queue, twice the lowest priority that it may evict, and one more unless that gang has a surplus."""
        table = self._view.ledger.pods.current()
        running = (table["state"] >= ASSUMED) & (table["state"] <= BOUND) & table.ours
        rows = np.flatnonzero(running & (table.of_gang("spared_until") <= self._view.now))
        weakest = np.full(len(table.queues) + 1, np.iinfo(np.int64).max)
        levels = 2 * table.of_gang("priority", rows) + ~table.of_gang("surplus", rows)
        np.minimum.at(weakest, table.of_gang("queue", rows), levels)
        return weakest[[table.queues.get(name, -1) for name in self._waitlist.queues]]

    def _reclaimable_of_any_model(self, resource: str) -> Amounts:
        view = self._view
        models = view.ledger.charges.models() if resource == GPU else ()
        shared = (name for name in models if any(name in share for share in view.shares.values()))
        return reduce(np.maximum, map(self._reclaimable, shared), self._reclaimable(resource))

    def _reclaimable(self, resource: str) -> Amounts:
        """For each queue, the most that one of its gangs may ask for and still reclaim. It is -1 if none may."""
        view = self._view
        left = {
            name: view.shares.get(name, NOTHING)[resource] - account.against_share(resource)
            for name, account in list(view.ledger.accounts.items())
            if (branch := view.queues.get(name)) is None or not branch.children
        }
        in_inner_queues = view.account(view.queues.root.name).used[resource] > sum(
            view.account(name).used[resource] for name in left
        )
        if not in_inner_queues and min(left.values(), default=0) >= 0:
            return np.full(len(self._waitlist.queues), -1)
        return np.array([max(left.get(name, -1), -1) for name in self._waitlist.queues])
