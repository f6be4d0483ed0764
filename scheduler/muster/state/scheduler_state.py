"""All that the scheduler knows between one session and the next."""

from muster.model.devices import ClaimKey
from muster.model.objects import Time
from muster.model.refusals import Cure
from muster.state.catalog import Catalog
from muster.state.holds import Holds
from muster.state.ledger import Ledger
from muster.state.nodes import Nodes
from muster.state.pending_writes import PendingWrites
from muster.state.run_lengths import RunLengths
from muster.state.settings import Settings
from muster.state.tree import QueueTree
from muster.state.turns import Turns
from muster.state.usage import UsageHistory
from muster.state.waitlist import Waitlist


class SchedulerState:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.ledger = Ledger(Nodes(settings.node_selector))
        self.catalog = Catalog()
        self.pending_writes = PendingWrites(self.catalog)
        self.stray_claims: dict[ClaimKey, list[str]] = {}
        """The allocated claims that one of our pods may have no use for, each with the uids of all its pods."""
        self.queues = QueueTree()
        self.waitlist = Waitlist(self.ledger.nodes)
        self.changes: set[Cure] = set()
        """What has changed since the last session. The next one wakes the gangs that wait for it."""
        self.holds = Holds(self.ledger, self.changes)
        self.turns = Turns()
        self.run_lengths = RunLengths()
        self.usage = UsageHistory()
        self.eviction_backoff_until: dict[str, Time] = {}
        """By uid, the pods whose eviction was refused for too long, and when they may be chosen again."""
        self.throttled_namespaces: frozenset[str] = frozenset()
        """The namespaces that took most of a session that was cut short. Their gangs go last among equals."""
