"""Names the annotations and labels that muster reads and writes."""

GROUP = "scheduling.k8s.io/group-name"
COSCHEDULING_GROUP = "scheduling.x-k8s.io/pod-group"
TASK = "volcano.sh/task-spec"
JOB_NAME = "volcano.sh/job-name"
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
DRF_HIERARCHY_WEIGHTS = "volcano.sh/hierarchy-weights"
TASK_AFFINITY = "volcano.sh/task-topology-affinity"
TASK_ANTI_AFFINITY = "volcano.sh/task-topology-anti-affinity"
STRATEGY_TYPE = "volcano.sh/resource-strategy-scoring-type"
STRATEGY_WEIGHTS = "volcano.sh/resource-strategy-weight"
BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
STORAGE_CLASS = "volume.beta.kubernetes.io/storage-class"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"

ALLOWED_NAMESPACES = "muster/allowed-namespaces"
RUN_ESTIMATE = "muster/running-estimate"
SHORT_LIMIT = "muster/short-of-members-limit"
REPLACES = "muster/replaces-pods"
HELD = "muster/held"
HISTORY = "muster/history"

PROTECT = "muster/protect"
MAX_GRACE_PERIOD = "muster/max-grace-period"
MAX_PRIORITY = "muster/max-priority"
MIN_RUN_TIME = "muster/min-run-time"
MAX_RUN_TIME = "muster/max-run-time"

BOUND_BY = "muster/bound-by"
BORROWS = "muster/borrows-reserved-room"
LENT_FOR = "muster/lent-for"
PLACED_IN = "muster/placed-in-queue"
HAS_TURN = "muster/has-turn"
SUPERSEDES = "muster/supersedes-start"
ADMITTED = "muster/admitted"
STARTED = "muster/started"
SCHEDULED_MINIMUM = "muster/scheduled-minimum"
HOLD = "muster/hold"
ESTIMATED_START = "muster/estimated-start"
EVICTED = "muster/evicted"
TIME_LIMIT_REACHED = "muster/time-limit-reached"
PREEMPTED_BECAUSE = "muster/preempted-because"
RELEASED_BECAUSE = "muster/released-because"
SCALE_DOWN_PROTECTION = "muster/scale-down-protection"
MAINTENANCE = "muster/maintenance"

SCHEDULER_RECORDS = frozenset(
    {BOUND_BY, PLACED_IN, BORROWS, LENT_FOR, HAS_TURN, SUPERSEDES, HOLD}
    | {ADMITTED, STARTED, SCHEDULED_MINIMUM, ESTIMATED_START, EVICTED, TIME_LIMIT_REACHED}
)
"""What only the scheduler writes on pods and PodGroups. The controllers never copy these from a tenant's Job."""
READ_ON_NODES = (DO_NOT_DISRUPT, SCALE_DOWN_DISABLED, SCALE_DOWN_PROTECTION)
READ_ON_PODS = frozenset(
    {*SLA_WAITING_TIME, COOLDOWN, TASK_PRIORITY, TOPOLOGY_MODE, TOPOLOGY_TIER, HOLD, HELD, NUMA_POLICY, STRATEGY_TYPE}
)
"""The pod annotations that need parsing. Few pods have any, so the decoder checks for them all at once."""
