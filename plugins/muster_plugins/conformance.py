"""Never evicts what the cluster itself needs."""

from muster.framework import Entry, Plugin, Veto, View


class Conformance(Plugin):
    def protect(self, victim: Entry, view: View) -> Veto | None:
        if victim.pod.namespace == "kube-system" or (victim.pod.is_critical and _class_counts(victim, view)):
            return Veto("it is critical to the system")
        return None


def _class_counts(victim: Entry, view: View) -> bool:
    """Any namespace can name a system class, so it protects only as far as the queue's policy allows."""
    gang = view.gang_of(victim)
    return gang is None or (victim.pod.priority <= gang.policy.max_priority and view.may_protect(victim))
