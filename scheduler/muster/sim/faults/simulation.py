"""One run: a storm of faults, then calm until the cluster comes to rest. The seed decides everything."""

from collections import Counter
from collections.abc import Callable

from muster.engine.events import Configured
from muster.sim.faults.clock import START, Clock, Dice
from muster.sim.faults.fault_profile import Weather
from muster.sim.faults.history import History
from muster.sim.faults.kubelets import Kubelets
from muster.sim.faults.objects import BrokenPromiseError, Pod
from muster.sim.faults.replica import LANDING, Replica
from muster.sim.faults.rest import check_lull, check_rest, reserved_nodes
from muster.sim.faults.server import Server
from muster.sim.faults.workload import STORM, Workload

_LULL = 3.0
_AFTERMATH = 70.0
"""The last outage, and the last late event, end within this long of the storm."""
_QUIET = 700.0
"""With no write for this long, the cluster is at rest: no job, back-off or debt lasts as long."""
_STARVED = STORM + 900.0
_NEVER = 6 * 3600.0


class Simulation:
    def __init__(self, seed: int, trace: Callable[[str], None] | None = None, weather: Weather | None = None) -> None:
        self._clock, self._dice = Clock(trace), Dice(seed)
        self._weather = weather or Weather.of(self._dice)
        self._server = Server(self._clock, self._dice, self._weather)
        self._history = History(self._server)
        Kubelets(self._server)
        self._workload = Workload(self._server)
        self._profile = self._workload.profile()
        self._leader = self._new_replica()
        self._standby: Replica | None = None
        self._lull = object()

    def run(self) -> Counter[str]:
        """Raises `BrokenPromiseError`, or returns how often each thing happened."""
        self._begin()
        self._clock.after(_LULL if self._weather.is_prompt else STORM + _AFTERMATH, self._watch_for_lulls)
        self._clock.run_until(START + STORM)
        self._weather.clear()
        self._clock.note("the faults stop")
        self._server.written_at = self._clock.now
        self._come_to_rest()
        self._leader.audit()
        check_rest(self._server, self._history)
        self._ask_a_new_leader()
        return self._history.counts

    def _begin(self) -> None:
        weather, dice = self._weather, self._dice
        self._clock.note(weather)
        self._workload.begin()
        self._leader.relist(0, lead=True)
        if (weather.failovers or weather.ambushes) and dice.chance(0.5):
            self._standby = self._new_replica()
            self._standby.relist(0)
        reconfigurations = weather.churn // 4
        for fault in (
            [self._relist] * weather.relists
            + [self._fail_over] * weather.failovers
            + [self._reconfigure] * reconfigurations
        ):
            self._clock.after(dice.uniform(0, STORM), fault)

    def _new_replica(self) -> Replica:
        return Replica(self._server, self._history, self._profile, self._ambush)

    def _ambush(self) -> None:
        self._dice.choice((self._fail_over, self._relist, self._workload.meddle, self._workload.meddle))()

    def _relist(self) -> None:
        if self._leader.leads:
            self._clock.note("the watches break")
            self._history.counts["relists"] += 1
            self._leader.relist(self._dice.choice((0, 5, 40)))

    def _reconfigure(self) -> None:
        self._server.disturb("the configuration changes")
        self._profile = self._workload.profile()
        for replica in filter(None, (self._leader, self._standby)):
            replica.apply(Configured(self._profile))

    def _fail_over(self) -> None:
        """The leader crashes or loses its lease. The next may be new, a warm standby, or the same one again."""
        if not self._leader.leads:
            return
        crash, last = self._dice.chance(0.5), self._leader
        self._clock.note("the leader crashes" if crash else "the leader loses its lease")
        self._history.counts["failovers"] += 1
        self._history.leader_lost()
        last.stand_down(crash)
        if self._standby:
            self._leader, self._standby = self._standby, None if crash else last
        elif crash:
            self._leader = self._new_replica()
        self._leader.relist(LANDING + self._dice.choice((0, 10, 35)), lead=True)

    def _watch_for_lulls(self) -> None:
        self._server.watchers.append(self._await_lull)
        self._await_lull(None)

    def _await_lull(self, _: object) -> None:
        self._lull = lull = object()
        self._clock.after(_LULL, self._check_lull, lull)

    def _check_lull(self, lull: object) -> None:
        if lull is self._lull and self._leader.leads:
            self._history.counts["lulls"] += 1
            check_lull(self._server, self._history)

    def _come_to_rest(self) -> None:
        while self._clock.now < self._server.written_at + _QUIET:
            if self._workload.starving and self._clock.now > START + _STARVED:
                raise BrokenPromiseError("a large gang starts", "small jobs are still going ahead of it")
            if self._clock.now > START + _NEVER:
                raise BrokenPromiseError("a steady workload comes to rest", "it is still being written to")
            self._clock.run_until(self._server.written_at + _QUIET)

    def _ask_a_new_leader(self) -> None:
        """A new leader tries every gang afresh. If it finds work to do, the last one missed a change."""
        if all(pod.node for pod in self._server.all(Pod)) or reserved_nodes(self._server):
            return
        before = self._history.counts.copy()
        self._clock.note("a new leader looks at the cluster at rest")
        self._leader.stand_down(crash=True)
        self._new_replica().relist(0, lead=True)
        self._clock.run_until(self._clock.now + 2)
        if missed := {"Bind", "Evict", "Log"} & set(self._history.counts - before):
            raise BrokenPromiseError("no change is missed", "a new leader sends", *sorted(missed))
