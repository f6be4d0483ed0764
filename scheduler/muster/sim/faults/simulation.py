"""One run: a period of faults, then none until the cluster comes to rest. The seed decides everything."""

from collections import Counter
from collections.abc import Callable

from muster.engine.events import Configured
from muster.sim.faults.claims import ClaimController, check_nothing_is_left_allocated
from muster.sim.faults.clock import START, Clock, Rng
from muster.sim.faults.configuration import Configuration
from muster.sim.faults.fault_profile import FaultProfile
from muster.sim.faults.history import History
from muster.sim.faults.kubelets import Kubelets
from muster.sim.faults.objects import InvariantError, Pod
from muster.sim.faults.replica import MAX_IN_FLIGHT, Replica
from muster.sim.faults.server import ApiServer
from muster.sim.faults.steady_state import check_at_rest, check_when_idle, reserved_nodes
from muster.sim.faults.tenants import Tenants
from muster.sim.faults.workloads import FAULT_PERIOD, Size, workload_of

_IDLE_AFTER = 3.0
_RECOVERY = 70.0
"""The last outage, and the last late event, end within this long after the faults stop."""
_QUIET = 700.0
"""After this long without a write, the cluster is at rest. No job or timer of the scheduler lasts as long."""
_STARVATION_LIMIT = FAULT_PERIOD + 900.0
_RUN_LIMIT = 6 * 3600.0


class Simulation:
    def __init__(
        self,
        seed: int,
        size: Size = Size.SMALL,
        trace: Callable[[str], None] | None = None,
        faults: FaultProfile | None = None,
        configuration: Configuration | None = None,
    ) -> None:
        """The seed chooses the faults and the configuration, unless they are given."""
        self._clock, self._rng = Clock(trace), Rng(seed)
        self._faults = faults or FaultProfile.of(self._rng)
        self._server = ApiServer(self._clock, self._rng, self._faults)
        self._history = History(self._server, configuration or Configuration.of(self._rng))
        Kubelets(self._server)
        if self._history.configuration.devices:
            ClaimController(self._server)
        self._workload = workload_of(size, self._server, self._history.configuration)
        self._leader = self._new_replica()
        self._standby: Replica | None = None
        self._idle_token = object()

    def run(self) -> Counter[str]:
        """Raises `InvariantError`, or returns how often each thing happened."""
        self._begin()
        self._clock.after(
            _IDLE_AFTER if self._faults.has_no_delays else FAULT_PERIOD + _RECOVERY, self._watch_for_idleness
        )
        self._clock.run_until(START + FAULT_PERIOD)
        self._faults.clear()
        self._clock.note("the faults stop")
        self._server.written_at = self._clock.now
        self._run_until_rest()
        self._leader.audit()
        check_at_rest(self._server, self._history)
        check_nothing_is_left_allocated(self._server)
        self._check_with_new_leader()
        return self._history.counts

    def _begin(self) -> None:
        faults, rng = self._faults, self._rng
        self._clock.note(faults, self._history.configuration)
        self._workload.begin()
        self._leader.relist(0, lead=True)
        if (faults.failovers or faults.races) and rng.chance(0.5):
            self._standby = self._new_replica()
            self._standby.relist(0)
        reconfigurations = faults.churn // 4
        for fault in (
            [self._relist] * faults.relists
            + [self._fail_over] * faults.failovers
            + [self._reconfigure] * reconfigurations
            + [Tenants(self._server).tamper] * faults.tampering
        ):
            self._clock.after(rng.uniform(0, FAULT_PERIOD), fault)

    def _new_replica(self) -> Replica:
        return Replica(self._server, self._history, self._inject_race)

    def _inject_race(self) -> None:
        self._rng.choice(
            (self._fail_over, self._relist, self._workload.make_user_change, self._workload.make_user_change)
        )()

    def _relist(self) -> None:
        if self._leader.leads:
            self._clock.note("the watches break")
            self._history.counts["relists"] += 1
            self._leader.relist(self._rng.choice((0, 5, 40)))

    def _reconfigure(self) -> None:
        self._history.configuration = configuration = self._history.configuration.edited(self._rng)
        self._server.disturb("the configuration changes to", configuration)
        for replica in filter(None, (self._leader, self._standby)):
            replica.apply(Configured(configuration.profile()))

    def _fail_over(self) -> None:
        """The leader crashes or loses its lease. The next may be new, a warm standby, or the same one again."""
        if not self._leader.leads:
            return
        crash, last = self._rng.chance(0.5), self._leader
        self._clock.note("the leader crashes" if crash else "the leader loses its lease")
        self._history.counts["failovers"] += 1
        self._history.leader_lost()
        last.stand_down(crash)
        if self._standby:
            self._leader, self._standby = self._standby, None if crash else last
        elif crash:
            self._leader = self._new_replica()
        self._leader.relist(MAX_IN_FLIGHT + self._rng.choice((0, 10, 35)), lead=True)

    def _watch_for_idleness(self) -> None:
        self._server.watchers.append(self._restart_idle_timer)
        self._restart_idle_timer(None)

    def _restart_idle_timer(self, _: object) -> None:
        self._idle_token = token = object()
        self._clock.after(_IDLE_AFTER, self._check_if_idle, token)

    def _check_if_idle(self, token: object) -> None:
        if token is self._idle_token and self._leader.leads:
            self._history.counts["lulls"] += 1
            check_when_idle(self._server, self._history)

    def _run_until_rest(self) -> None:
        while self._clock.now < self._server.written_at + _QUIET:
            if self._workload.starving and self._clock.now > START + _STARVATION_LIMIT:
                raise InvariantError("every queue gets its share", "small jobs still go ahead of the large gang")
            if self._clock.now > START + _RUN_LIMIT:
                raise InvariantError("a steady workload comes to rest", "it is still being written to")
            self._clock.run_until(self._server.written_at + _QUIET)

    def _check_with_new_leader(self) -> None:
        """Starts a new leader, which tries every gang again. If it finds work to do, the last one missed a change."""
        if all(pod.node for pod in self._server.all(Pod)) or reserved_nodes(self._server):
            return
        before = self._history.counts.copy()
        self._clock.note("a new leader looks at the cluster at rest")
        self._leader.stand_down(crash=True)
        self._new_replica().relist(0, lead=True)
        self._clock.run_until(self._clock.now + 2)
        if missed := {"Bind", "Evict", "Log"} & set(self._history.counts - before):
            raise InvariantError("no change is missed", "a new leader sends", *sorted(missed))
