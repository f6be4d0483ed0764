"""Admits a group only if its namespace's ResourceQuotas have room for the pods that it has yet to make."""

from muster.framework import Gang, Plugin, View
from muster.model.cluster import Quota
from muster.model.refusals import Change, Reason, Refusal
from muster.model.resources import LIMITS, PODS, Resources, Tally, format_quantity


class ResourceQuota(Plugin):
    def admit(self, gang: Gang, view: View) -> Refusal | None:
        quotas = sorted(view.catalog.all(Quota, gang.key.namespace), key=lambda quota: quota.name)
        if not quotas:
            return None
        unmade = _unmade(gang, gang.min_resources)
        neighbours = (each for each in view.account(view.queues.root.name).gangs.values() if each.owed)
        promised = Tally.of(_unmade(each, each.owed) for each in neighbours if each.key.namespace == gang.key.namespace)
        for quota in quotas:
            for resource, hard in quota.hard.items():
                asked, free = unmade[resource], max(hard - quota.used[resource] - promised[resource], 0)
                if asked > free:
                    unit = resource.removeprefix(LIMITS)
                    return Refusal(
                        rule="resourcequota",
                        reason=Reason.ADMISSION,
                        text=f"Not admitted: ResourceQuota {quota.name} allows "
                        f"{format_quantity(unit, hard)} {resource}. "
                        f"This asks for {format_quantity(unit, asked)}, "
                        f"and {format_quantity(unit, free)} is left.",
                        cured_by=frozenset({Quota, Change.DEBTS}),
                        resource=resource,
                        asked=asked,
                        free=free,
                    )
        return None


def _unmade(gang: Gang, amounts: Resources) -> Resources:
    """Returns what the gang's missing pods will count for in a quota, which has counted those that exist already.

    Their limits are taken to be the same part of the group's limits as their requests are of its requests. A group that
    states no limits has at least its requests.
    """
    requests = amounts.beyond(Tally.of(entry.pod.shape.requests for entry in gang.waiting.values()))
    usage = {LIMITS + name: amount for name, amount in requests.items()} | {"count/pods": requests[PODS]}
    for name, limit in gang.group.min_limits.items() if gang.group else ():
        measure = name if gang.min_resources[name] else PODS
        if whole := gang.min_resources[measure]:
            usage[LIMITS + name] = limit * requests[measure] // whole
    return requests.plus(usage)
