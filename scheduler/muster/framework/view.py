"""The cluster, as plugins see it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeVar, cast

from muster.framework.checks import Check
from muster.framework.plugin import Plugin
from muster.model.cluster import PriorityClass
from muster.model.devices import ClaimKey
from muster.model.objects import Ref, Time
from muster.model.pods import Pod
from muster.model.refusals import Refusal, Veto
from muster.model.resources import NOTHING, PODS, Resources
from muster.state.catalog import Catalog
from muster.state.entries import Entry
from muster.state.gangs import Account, Gang
from muster.state.indexes import Index
from muster.state.ledger import Ledger
from muster.state.tree import QueueTree

_I = TypeVar("_I", bound=Index)
_T = TypeVar("_T")


class View(ABC):
    """A view is live: it shows each member of the gang in hand as soon as that is placed. Plugins only read it.

    The abstract methods are the questions that need the other plugins' answers. `SchedulerView` asks them.
    """

    def __init__(self, ledger: Ledger, catalog: Catalog, queues: QueueTree, now: Time) -> None:
        self.now = now
        self.nodes = ledger.nodes
        self.catalog = catalog
        self.queues = queues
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

    @abstractmethod
    def veto(self, victim: Entry, switch: str) -> Veto | None:
        """Why a pod must not be evicted, according to the plugins that have this switch on."""

    @abstractmethod
    def may_protect(self, victim: Entry) -> bool:
        """Whether its queue's policy lets what a tenant has put on the pod, such as a cooldown, protect it."""

    @abstractmethod
    def checks(self, pod: Pod, gang: Gang) -> Iterable[Check | Refusal]:
        """What every filter says of a pod."""

    @abstractmethod
    def is_particular(self, pod: Pod, gang: Gang) -> bool:
        """Whether some plugin must examine this pod by itself, and not with the others of its shape."""

    @abstractmethod
    def predicted_length(self, gang: Gang, members: Iterable[Pod]) -> float | None:
        """For how many seconds these members should run in all, judged by like work and by their stated limit."""

    @abstractmethod
    def freed_for(self, gang: Gang) -> Resources:
        """The room that is being freed for the gang, and that no other may take."""

    @abstractmethod
    def is_being_written(self, target: Ref) -> bool:
        """Whether an allocator's write to that object has been sent, and the watch has yet to show its outcome."""

    @abstractmethod
    def stray_claims(self) -> Mapping[ClaimKey, Sequence[str]]:
        """The allocated claims that one of our pods may have no use for, each with the uids of all its pods."""

    @abstractmethod
    def has_action(self, name: str) -> bool:
        """Whether the configuration lists that action."""

    @abstractmethod
    def is_switched_on(self, plugin: Plugin, switch: str) -> bool:
        """Whether the configuration sets that switch to true for this plugin."""

    def memo(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        """A value that is computed once in a session."""
        if key not in self._memo:
            self._memo[key] = compute()
        return cast(_T, self._memo[key])

    @property
    @abstractmethod
    def shares(self) -> Mapping[str, Resources]:
        """What each queue deserves. It is computed once in a session, when it is first asked for."""

    @abstractmethod
    def recent_use(self, queue: str) -> Mapping[str, float]:
        """What a queue and those below it have used lately, on average. It is empty without a `usage-half-life`."""

    @abstractmethod
    def past_fullness(self, queue: str) -> float:
        """How many times its due the queue has used lately. It is 0 without a `usage-half-life`."""

    def fullness(self, queue: str, reserved: Resources | None = None) -> float:
        """The largest part of its share that a queue has taken or reserved. It is 1 for a queue that has no share.

        `reserved` is counted in place of what the queue has reserved.
        """
        account, share = self.account(queue), self.shares.get(queue, NOTHING)
        used, held, kept = account.used.get, account.held.get, (account.reserved if reserved is None else reserved).get
        parts = [(used(name, 0) + held(name, 0) + kept(name, 0)) / whole for name, whole in share.items() if whole]
        return max(parts, default=1.0)

    def size(self, amounts: Mapping[str, float]) -> float:
        """The largest part of the cluster that these amounts are."""
        total = self.nodes.total
        return max(
            (amount / total[name] for name, amount in amounts.items() if name != PODS and total[name]), default=0.0
        )
