"""Shares by weight: each resource is split among the queues that want it. With `model-label`, so is each model."""

from collections.abc import Mapping

from muster.framework import View
from muster.model.charges import is_model
from muster.model.resources import GPU, Resources
from muster.quota.access import schedulable_total
from muster.quota.demand import demand
from muster_plugins.queues.limits import QueueLimits
from muster_plugins.queues.water_filling import fill, share_bounds


class Proportion(QueueLimits):
    def shares(self, view: View) -> Mapping[str, Resources]:
        queues = [each for each in view.queues.root.children if each.guarantee or view.account(each.name).gangs]
        factors = [self.past_factor(each.name, view) for each in queues]
        shares = [Resources() for _ in queues]
        everyone = view.account(view.queues.root.name)
        asked = everyone.used, everyone.held, everyone.waiting, everyone.unadmitted, *everyone.owed.values()
        in_demand = view.queues.guaranteed_resources.union(*asked)
        models = filter(is_model, view.queues.total) if self._model_labels and GPU in in_demand else ()
        for resource in (*filter(in_demand.__contains__, view.nodes.total), *models):
            bounds = [
                share_bounds(each, resource, demand(each, resource, view), factor)
                for each, factor in zip(queues, factors, strict=True)
            ]
            for share, amount in zip(shares, fill(schedulable_total(resource, view), bounds), strict=True):
                if amount:
                    share[resource] = amount
        return {each.name: share for each, share in zip(queues, shares, strict=True)}

    def past_fullness(self, view: View) -> Mapping[str, float]:
        """A queue's due is its weight's part of the cluster, among the queues that have work."""
        queues = [each for each in view.queues.root.children if view.account(each.name).gangs]
        weights = sum(each.queue.weight for each in queues)
        return {each.name: view.size(view.recent_use(each.name)) * weights / each.queue.weight for each in queues}
