"""Never evicts what the cluster itself needs."""

from muster.framework import Entry, Plugin, Veto, View

_CRITICAL = ("system-cluster-critical", "system-node-critical")


class Conformance(Plugin):
    def protect(self, victim: Entry, view: View) -> Veto | None:
        if victim.pod.namespace == "kube-system" or victim.pod.priority_class in _CRITICAL:
            return Veto("it is critical to the system")
        return None
