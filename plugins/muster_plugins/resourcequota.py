"""Admits a group only if its namespace's ResourceQuotas have room for the pods that it has yet to make."""

from muster.framework import Gang, Plugin, View
from muster.model.cluster import Quota
from muster.model.refusals import Change, Reason, Refusal
from muster.model.resources import Resources, Tally, format_quantity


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
                    return Refusal(
                        rule="resourcequota",
                        reason=Reason.ADMISSION,
                        text=f"Not admitted: ResourceQuota {quota.name} allows "
                        f"{format_quantity(resource, hard)} {resource}. "
                        f"This asks for {format_quantity(resource, asked)}, "
                        f"and {format_quantity(resource, free)} is left.",
                        cured_by=frozenset({Quota, Change.DEBTS}),
                        resource=resource,
                        asked=asked,
                        free=free,
                    )
        return None


def _unmade(gang: Gang, amounts: Resources) -> Resources:
    """A quota has counted the pods that exist already."""
    return amounts.beyond(Tally.of(entry.pod.shape.requests for entry in gang.waiting.values()))
