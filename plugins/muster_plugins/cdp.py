"""Spares a pod for its `volcano.sh/cooldown-time` after it starts."""

from muster.framework import Entry, Plugin, Veto, View


class Cooldown(Plugin):
    def protect(self, victim: Entry, view: View) -> Veto | None:
        pod = victim.pod
        if pod.cooldown and pod.started is not None and view.now < (until := pod.started + pod.cooldown):
            return Veto("it is in its cooldown time", until) if view.may_protect(victim) else None
        return None
