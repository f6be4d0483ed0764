"""Shares by weight: each resource is split among the queues that want it."""

from collections.abc import Mapping

from muster.framework import View
from muster.model.resources import Resources, Tally
from muster_plugins.queues.limits import QueueLimits
from muster_plugins.queues.water_filling import fill, schedulable_total, share_bounds


class Proportion(QueueLimits):
    def shares(self, view: View) -> Mapping[str, Resources]:
        queues = [each for each in view.queues.root.children if each.guarantee or view.account(each.name).gangs]
        shares = {each.name: Tally() for each in queues}
        everyone = view.account(view.queues.root.name)
        for resource in view.nodes.total:
            if (
                everyone.against_share(resource)
                or everyone.waiting[resource]
                or resource in view.queues.guaranteed_resources
            ):
                amounts = fill(
                    schedulable_total(resource, view), [share_bounds(each, resource, view) for each in queues]
                )
                for each, amount in zip(queues, amounts, strict=True):
                    shares[each.name].add({resource: amount})
        return shares
