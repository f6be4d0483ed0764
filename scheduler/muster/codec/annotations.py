"""Names the annotations and labels that muster reads and writes."""

GROUP = "scheduling.k8s.io/group-name"
COSCHEDULING_GROUP = "scheduling.x-k8s.io/pod-group"
TASK = "volcano.sh/task-spec"
QUEUE = "scheduling.volcano.sh/queue-name"
MIN_MEMBER = "scheduling.volcano.sh/group-min-member"
PREEMPTABLE = "volcano.sh/preemptable"
SLA_WAITING_TIME = ("volcano.sh/sla-waiting-time", "sla-waiting-time")
COOLDOWN = "volcano.sh/cooldown-time"
TASK_PRIORITY = "volcano.sh/task-priority"
TOPOLOGY_MODE = "volcano.sh/network-topology-mode"
TOPOLOGY_TIER = "volcano.sh/network-topology-highest-tier"
NUMA_POLICY = "volcano.sh/numa-topology-policy"
NODE_GROUP_LIMITS = "volcano.sh/nodegroup-resource-limits"
DRF_HIERARCHY = "volcano.sh/hierarchy"
BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
STORAGE_CLASS = "volume.beta.kubernetes.io/storage-class"

ALLOWED_NAMESPACES = "muster/allowed-namespaces"
RUN_ESTIMATE = "muster/running-estimate"
SHORT_LIMIT = "muster/short-of-members-limit"

BOUND_BY = "muster/bound-by"
BORROWS = "muster/borrows-reserved-room"
SUPERSEDES = "muster/supersedes-start"
ADMITTED = "muster/admitted"
STARTED = "muster/started"
HOLD = "muster/hold"
ESTIMATED_START = "muster/estimated-start"
EVICTED = "muster/evicted"

READ_ON_PODS = frozenset({*SLA_WAITING_TIME, COOLDOWN, TASK_PRIORITY, TOPOLOGY_MODE, TOPOLOGY_TIER, HOLD})
"""The pod annotations that need parsing. Few pods have any, so the decoder checks for them all at once."""
