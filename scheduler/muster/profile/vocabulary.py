"""Volcano's words, and which of them have an effect here."""

UNIMPLEMENTED_ACTIONS = frozenset({"shuffle", "elect", "reserve"})

UNIMPLEMENTED_PLUGINS = frozenset({
    "deviceshare", "extender", "numa-aware", "rescheduling", "reservation", "resource-strategy-fit",
    "task-topology", "tdm", "usage",
})  # fmt: skip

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
