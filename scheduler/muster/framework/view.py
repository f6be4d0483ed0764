"""The cluster, as plugins see it."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, cast

from muster.model.cluster import PriorityClass
from muster.model.objects import Time
from muster.model.refusals import Veto
from muster.model.resources import NOTHING, PODS, Resources
from muster.state.catalog import Catalog
from muster.state.entries import Entry
from muster.state.gangs import Account, Gang
from muster.state.indexes import Index
from muster.state.ledger import Ledger
from muster.state.tree import QueueTree

if TYPE_CHECKING:
    from muster.framework.profile import Profile

_I = TypeVar("_I", bound=Index)
_T = TypeVar("_T")


class View:
    """It is live: it shows each member of the gang in hand as soon as that is placed. Plugins only read it."""

    def __init__(self, ledger: Ledger, catalog: Catalog, queues: QueueTree, profile: "Profile", now: Time) -> None:
        self.now = now
        self.nodes = ledger.nodes
        self.catalog = catalog
        self.queues = queues
        self.profile = profile
        self.ledger = ledger
        self._memo: dict[Hashable, Any] = {}

    def index(self, kind: type[_I]) -> _I:
        return self.ledger.index(kind)

    def account(self, queue: str) -> Account:
        """The totals of a queue and of those below it. The root's cover every gang."""
        return self.ledger.accounts[queue]

    def gang_of(self, entry: Entry) -> Gang | None:
        return self.ledger.gangs[entry.gang] if entry.gang else None

    def entries(self) -> Iterable[Entry]:
        """Every pod in the cluster. Keep an index instead of walking this for each pod."""
        return self.ledger.entries.values()

    def may_evict(self, gang: Gang) -> bool:
        """False if its class, or a waiting member, has `preemptionPolicy: Never`."""
        named = self.catalog.get(PriorityClass, gang.group.priority_class) if gang.group else None
        return (named is None or named.may_evict) and all(entry.pod.may_evict for entry in gang.waiting.values())

    def veto(self, victim: Entry, action: str) -> Veto | None:
        """Why `preempt` or `reclaim` must spare a pod."""
        gang = self.gang_of(victim)
        if not victim.pod.preemptable or (gang and gang.group and not gang.group.preemptable):
            return Veto("it is marked as not preemptable")
        return next(
            filter(None, (plugin.protect(victim, self) for plugin in self.profile.tiers.protectors[action])), None
        )

    def memo(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        """A value that is computed once in a session."""
        if key not in self._memo:
            self._memo[key] = compute()
        return cast(_T, self._memo[key])

    @cached_property
    def shares(self) -> Mapping[str, Resources]:
        """What each queue deserves, as of the first time that this session asked."""
        sharers = self.profile.tiers.sharers
        return sharers[0].shares(self) if sharers else {}

    def fullness(self, queue: str) -> float:
        """The largest part of its share that a queue has taken. It is 1 for a queue that has no share."""
        account, share = self.account(queue), self.shares.get(queue, NOTHING)
        return max((account.against_share(name) / amount for name, amount in share.items() if amount), default=1.0)

    def size(self, amounts: Resources) -> float:
        """The largest part of the cluster that these amounts are."""
        total = self.nodes.total
        return max(
            (amount / total[name] for name, amount in amounts.items() if name != PODS and total[name]), default=0.0
        )
