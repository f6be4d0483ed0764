"""Volcano's words, and which of them have an effect here."""

UNIMPLEMENTED_ACTIONS = frozenset({"shuffle", "elect", "reserve"})

UNIMPLEMENTED_PLUGINS = frozenset({"extender", "numa-aware", "rescheduling", "reservation", "tdm", "usage"})

SWITCHES = frozenset({
    "enableHierarchy", "enableJobEnqueued", "enableJobOrder", "enableJobReady", "enableNodeOrder",
    "enablePredicate", "enablePreemptable", "enableQueueOrder", "enableReclaimable", "enableTaskOrder",
    "enabledAllocatable",
})  # fmt: skip
UNIMPLEMENTED_SWITCHES = frozenset({
    "EnabledClusterOrder", "enableBestNode", "enableJobPipelined", "enableJobStarving",
    "enableNamespaceOrder", "enablePreemptive", "enableReservedNodes", "enableTargetJob",
    "enabledClusterOrder", "enabledHyperNodeGradient", "enabledHyperNodeOrder", "enabledOverused",
    "enabledSubJobOrder", "enabledSubJobPipelined", "enabledSubJobReady", "enabledVictim",
})  # fmt: skip

KEYS = frozenset({"actions", "tiers"})
UNIMPLEMENTED_KEYS = frozenset({"configurations", "metrics"})

CONSEQUENCES_OF_ABSENCE = {
    "gang": "pods are placed one at a time, whatever their group's minimum",
    "predicates": "node selectors, taints, cordons, affinities and volumes are not checked",
}

_WHOLE_GANGS = "A gang at its minimum can be evicted, as a whole. Protect it with volcano.sh/preemptable."
_BY_PRIORITY = "Within a queue, victims always have a lower priority, or are above their gang's minimum."
_BY_SHARE = "The shares always decide what reclaim takes. To stop it, remove that action, or set reclaimable: false."
_ONLY_TIES = "drf allows and forbids no eviction. It only breaks ties between victims."
DIFFERENT_SWITCHES = {
    ("gang", "enablePreemptable", True): _WHOLE_GANGS,
    ("gang", "enableReclaimable", True): _WHOLE_GANGS,
    ("drf", "enablePreemptable", True): _ONLY_TIES,
    ("drf", "enableReclaimable", True): _ONLY_TIES,
    ("priority", "enablePreemptable", False): _BY_PRIORITY,
    ("proportion", "enableReclaimable", False): _BY_SHARE,
    ("capacity", "enableReclaimable", False): _BY_SHARE,
}
"""A plugin, a switch and a value that Volcano would act on, with what muster does instead."""
