"""The cluster as the scheduler's own code sees it: what plugins see, with the configuration and the whole state."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from muster.framework.checks import Check
from muster.framework.maintenance import maintenance_checks
from muster.framework.plugin import Plugin
from muster.framework.points import Precedence
from muster.framework.profile import Profile
from muster.framework.protection import beyond_share, is_marked
from muster.framework.view import View
from muster.model.devices import ClaimKey
from muster.model.durations import format_duration
from muster.model.objects import Ref, Time
from muster.model.pods import Pod
from muster.model.refusals import Reason, Refusal, Veto
from muster.model.resources import NOTHING, Resources, Tally
from muster.model.vgpu import VGPU_NUMBER
from muster.state.entries import Entry, State
from muster.state.gangs import Gang, HoldSource, HoldTerms
from muster.state.scheduler_state import SchedulerState

_INDEX = re.compile(r"[0-9]{1,9}$")
_NO_PRECEDENCE = Precedence(0.0)


class SchedulerView(View):
    def __init__(self, state: SchedulerState, profile: Profile, now: Time) -> None:
        super().__init__(state.ledger, state.catalog, state.queues, now)
        self.state, self.profile = state, profile
        self.settings, self.holds = state.settings, state.holds

    def veto(self, victim: Entry, switch: str) -> Veto | None:
        gang = self.gang_of(victim)
        if is_marked(victim.pod, gang) and self.may_protect(victim):
            return Veto("it is marked as not preemptable")
        if gang and victim.node and self.now < gang.spared_until:
            least = gang.policy.min_run_time
            why = f"it has not had its queue's minimum run time of {format_duration(least)}"
            return Veto(why, min(gang.spared_until, self.now + least))
        vetoes = (plugin.protect(victim, self) for plugin in self.profile.tiers.protectors[switch])
        return next(filter(None, vetoes), None)

    def may_protect(self, victim: Entry) -> bool:
        pod, gang = victim.pod, self.gang_of(victim)
        if pod.lent_for is not None and pod.started is not None and pod.started + pod.lent_for <= self.now:
            return False  # It was lent reserved room only because nothing protected it.
        return not (gang and gang.policy.protects_within_share and pod.uid in self.unprotected(gang.queue))

    def overrides_budget(self, victim: Entry) -> bool:
        """Whether the pod may go though a disruption budget refuses. That takes a policy, whatever the pod has done."""
        gang = self.gang_of(victim)
        return gang is not None and gang.policy.protects_within_share and not self.may_protect(victim)

    def unprotected(self, queue: str) -> Mapping[str, Entry]:
        """The queue's pods whose protections lie beyond its share. Ask before a search takes any of its pods away."""
        if not (self.queues.policy(queue).protects_within_share and self.profile.tiers.sharers):
            return {}
        key = beyond_share, queue, self.ledger.usage_version
        return self.memo(key, lambda: beyond_share(queue, self, self.member_order))

    def member_order(self, pod: Pod) -> tuple[object, ...]:
        """The order in which a gang's members are placed. In the end, `worker-2` comes before `worker-10`."""
        index = _INDEX.search(pod.name)
        ranks = [plugin.member_rank(pod) for plugin in self.profile.tiers.member_orders]
        return ranks, int(index[0]) if index else -1, pod.created, pod.name

    def checks(self, pod: Pod, gang: Gang) -> Iterable[Check | Refusal]:
        if (pod.shape.vgpu or pod.claims) and (lack := self._missing_plugin(pod)):
            return [Refusal(rule="unsupported", reason=Reason.UNSUPPORTED, text=f"Pod {pod.name} {lack}.", member=pod)]
        verdicts = [verdict for plugin in self.profile.tiers.filters for verdict in plugin.checks(pod, gang, self)]
        return [*maintenance_checks(pod, gang, self), *verdicts]

    def _missing_plugin(self, pod: Pod) -> str:
        tiers = self.profile.tiers
        if pod.shape.vgpu and not tiers.shares_gpus:
            return f"asks for {VGPU_NUMBER}, and the plugin deviceshare is not configured"
        if pod.claims and not tiers.allocates_claims:
            return (
                "has resourceClaims, and the plugin predicates, which allocates them, is absent or has that turned off"
            )
        return ""

    def is_particular(self, pod: Pod, gang: Gang) -> bool:
        for plugin in self.profile.tiers.particulars:  # noqa: SIM110 - it runs for every member, and `any` is slower
            if plugin.particular(pod, gang, self):
                return True
        return False

    def only_excludes(self, pod: Pod, gang: Gang) -> bool:
        """Whether all that the pod does to its siblings' choice of nodes is said by its checks that are `exclusive`."""
        particulars = (plugin for plugin in self.profile.tiers.particulars if plugin.particular(pod, gang, self))
        return all(hasattr(plugin, "only_excludes") and plugin.only_excludes(pod) for plugin in particulars)

    def demand_of(self, members: Sequence[Pod]) -> Resources:
        """What their queue will be charged for these members, whichever nodes they get."""
        demand = self.ledger.charges.demand
        if len(members) == 1:
            return demand(members[0].shape)
        total = Tally()
        for shape, count in Counter(pod.shape for pod in members).items():
            total.add(demand(shape), count)
        return total

    def predicted_length(self, gang: Gang, members: Iterable[Pod]) -> float | None:
        return self.state.usage.lengths.predict(gang, members, self.now)

    def freed_for(self, gang: Gang) -> Resources:
        hold = gang.hold
        is_firm = hold and (hold.state, hold.terms, hold.source) == (State.HELD, HoldTerms.FIRM, HoldSource.PLAN)
        return self.holds.room_of(gang).amounts if is_firm else NOTHING

    def is_being_written(self, target: Ref) -> bool:
        return target in self.state.pending_writes

    def stray_claims(self) -> Mapping[ClaimKey, Sequence[str]]:
        return self.state.stray_claims

    def has_action(self, name: str) -> bool:
        return name in self.profile.actions

    def is_switched_on(self, plugin: Plugin, switch: str) -> bool:
        return any(each.plugin is plugin and each.switches.get(switch) for each in self.profile.tiers.plugins)

    def recent_use(self, queue: str) -> Mapping[str, float]:
        return self._recent_use.get(queue, NOTHING)

    @cached_property
    def _recent_use(self) -> Mapping[str, Mapping[str, float]]:
        totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for queue, averages in self.state.usage.recent.by_queue(self.now).items():
            for name in self.queues.lineage(queue):
                totals[name].update(averages)
        return totals

    def past_fullness(self, queue: str) -> float:
        plugin = self.profile.tiers.fair_over_time
        return self.memo("past fullness", lambda: plugin.past_fullness(self)).get(queue, 0.0) if plugin else 0.0

    def precedence(self, gang: Gang) -> Precedence:
        if (plugin := self.profile.tiers.precedence) is None:
            return _NO_PRECEDENCE
        return self.memo((Precedence, gang.key, gang.revision), lambda: plugin.precedence(gang, self))

    @cached_property
    def shares(self) -> Mapping[str, Resources]:
        sharers = self.profile.tiers.sharers
        return sharers[0].shares(self) if sharers else {}
