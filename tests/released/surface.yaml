# The public surface of the first release. Add to it, but never change or remove a value.

# What a plugin can import. Where there are parameters, it can call it with those.
modules:
  muster.framework: [
    Account, Admission, Amounts, Arguments, Arranger, Branch,
    "Check(cause, passes, cured_by, late, domains, exclusive)", Cost, Entry, Filter,
    "Finding(target, problem, status)", Gang, GangOrder, Index, Inspector, Keeper, LabelColumn, Limit, Load,
    LoadScorer, Mask, MemberOrder, Nodes, Packer, Particular, "Patch(target, body)", Patience, PerNode(), Placer,
    Plugin(arguments), "Preference(scores, before_packing)", Preparer, Protector, QueueOrder, Quorum, Rank, Scorer,
    Scores, Sharer, Slots, State, "Survey(pod, gang, within, view)", "Veto(why, until)", VictimOrder, View, Vote,
    "likeness(pod, gang, view)", "suggestion(word, known)",
  ]
  muster.model.cluster: [PriorityClass, Namespace, Owner, DisruptionBudget, Quota]
  muster.model.errors: [InputError]
  muster.model.groups: [GroupPhase, TopologyLimit, SubGroupPolicy, PodGroup]
  muster.model.nodes: [Taint, Node]
  muster.model.objects: [Labels, Ref, Object]
  muster.model.pods: [Shape, PodPhase, Pod]
  muster.model.queues: [NodeGroups, Queue]
  muster.model.refusals: [Reason, Change, Blame, Veto, Refusal, Cure]
  muster.model.resources: [Resources, Tally, CPU, GPU, MEMORY, PODS]
  muster.model.rules: [Toleration, NodeChoice, Lock, PodTerm, Spread, Rules]
  muster.model.selectors: [Operator, Requirement, Selector, NodeTerm]
  muster.model.storage: [
    PodVolume, Claim, Volume, StorageClass, CSINode, CSIDriver, StorageCapacity,
  ]
  muster.model.topology: [Member, HyperNode]

# The methods of the extension points, and the members of other classes.
classes:
  muster.framework.Admission: ["admit(self, gang, view)"]
  muster.framework.Arranger: ["arrange(self, gang, members, within, placer, view)"]
  muster.framework.Filter: ["checks(self, pod, gang, view)"]
  muster.framework.GangOrder: ["gang_rank(self, gang, view)"]
  muster.framework.Index: ["count(self, entry, slot, sign)", "agrees_with(self, recount)"]
  muster.framework.Inspector: ["inspect(self, view)"]
  muster.framework.Keeper: ["keep(self, gang, asked, view)"]
  muster.framework.Limit: ["limit(self, gang, asked, view)"]
  muster.framework.LoadScorer: ["load_scores(self, shape, load)"]
  muster.framework.MemberOrder: ["member_rank(self, pod)"]
  muster.framework.Packer: ["packs(self, feasible, view)", "packing(self, shape, load)"]
  muster.framework.Particular: ["particular(self, pod, gang, view)"]
  muster.framework.Patience: ["patience(self, gang)"]
  muster.framework.PerNode: ["add(self, slot, amount)", "vector(self, width)"]
  muster.framework.Preparer: [
    "grant(self, pod, slot, view)", "prepare(self, entry, view)", "unready(self, entry, view)",
  ]
  muster.framework.Protector: ["protect(self, victim, view)"]
  muster.framework.QueueOrder: ["queue_rank(self, queue, view)"]
  muster.framework.Quorum: ["quorum(self, gang, chosen, others, view)"]
  muster.framework.Scorer: ["preferences(self, pod, gang, feasible, view)"]
  muster.framework.Sharer: ["shares(self, view)"]
  muster.framework.VictimOrder: ["victim_rank(self, gang, view)"]
  muster.framework.State: [WAITING, RESERVED, HELD, ASSUMED, BOUND, LEAVING, FINISHED]
  muster.framework.Vote: [PERMIT]
  muster.model.refusals.Change: [ROOM, PODS, DEBTS, DEMAND]
  muster.model.refusals.Blame: [NOBODY, USERS, OWED]
  muster.model.refusals.Refusal: [rule, reason, text, cured_by, retry_at, resource, blame]
  muster.model.pods.Pod: [
    name, namespace, uid, version, created, fault, shape, labels, volumes, scheduler, node, group, role, queue, owner,
    topology, gates, unsupported, priority, task_priority, priority_class, may_evict, preemptable, cooldown, patience,
    run_limit, restarts_always, phase, ready, has_run, bound_by_us, borrows, supersedes, started, grace, deleted_by,
    failure, waits_for, hold,
  ]
  muster.model.pods.Shape: [requests, rules]
  muster.model.nodes.Node: [
    name, namespace, uid, version, created, fault, allocatable, labels, taints, cordoned, images,
  ]
  muster.model.queues.Queue: [
    name, namespace, uid, version, created, fault, dialect, weight, priority, parent, reclaimable, capability,
    deserved, guarantee, affinity, anti_affinity, node_group_limits, allowed_namespaces, short_limit, ignored, state,
    status,
  ]

# The members of the values that a plugin is given.
given:
  Arguments: [
    "number(key, default)", "flag(key, default)", duration(key), names(key),
  ]
  View: [
    now, nodes, queues, shares, catalog, account(queue), fullness(queue), size(amounts), gang_of(entry), index(kind),
    "memo(key, compute)",
  ]
  Catalog: ["get(kind, name, namespace)", "all(kind, namespace)"]
  QueueTree: [get(name)]
  Nodes: [
    width, usable, total, at(slot), slot(name), entries(slot), where(test), label(key), "cached(key, compute)",
    allocatable(resource), used(resource), room(resource),
  ]
  LabelColumn: [codes, values]
  Gang: [
    key, group, queue, priority, created, min_member, min_resources, used, owed, short(), waiting, placed, ended,
  ]
  Entry: [pod, node, gang, grants, state]
  Branch: [name, queue, parent, children, guarantee, lineage()]
  Account: [used, leaving, held, waiting, gangs]
  Load: [allocatable(resource), used(resource), fraction(resource)]
  Placer: [
    "place(members, within)", "capacity(pod, within)", checkpoint(), undo(checkpoint), makes_room, cost(),
    "prices(pod, within)",
  ]
  Survey: [feasible, eligible]

# The reasons of a pod's condition, by their names in the plugin API.
reasons:
  UNSCHEDULABLE: Unschedulable
  QUEUE: WaitingForQueue
  GANG: WaitingForGang
  ADMISSION: WaitingForAdmission
  VOLUME: WaitingForVolume
  EVICTION: WaitingForEviction
  BIND_REFUSED: BindRefused
  UNSUPPORTED: Unsupported
  INVALID: Invalid
  ERROR: SchedulerError

# The flags of each command, and those of Volcano's scheduler that `muster run` accepts.
flags:
  run: [
    --scheduler-name, --default-queue, --node-selector, --configmap, --scheduler-conf, --evict, --no-evict,
    --min-reservation-wait, --shadow, --controllers, --no-controllers, --command-namespace, --kubeconfig, --context,
    --master, --kube-api-qps, --kube-api-burst, --leader-elect, --no-leader-elect, --leader-elect-resource-namespace,
    --leader-elect-lease-duration, --leader-elect-renew-deadline, --leader-elect-retry-period, --listen-address,
    --healthz-address, --log-format, --log-level, --help,
  ]
  why: [
    -n, --namespace, -A, --all-namespaces, -o, --output, --snapshot, --configmap, --scheduler-name, --kubeconfig,
    --context, --help,
  ]
  queues: [
    -o, --output, --snapshot, --configmap, --scheduler-name, --kubeconfig, --context, --help,
  ]
  check: [
    -f, --filename, --offline, --migrate, -n, --namespace, -o, --output, --snapshot, --configmap, --scheduler-name,
    --kubeconfig, --context, --help,
  ]
  snapshot: [-o, --output, --configmap, --kubeconfig, --context, --help]
  sandbox: [--nodes, --help]
  demo: [--help]
  simulate: [
    --nodes, --pods, --snapshot, -c, --scheduler-conf, --no-departures, -o, --output, --report, --help,
  ]
  ui: [
    --port, --configmap, --scheduler-name, --kubeconfig, --context, --help,
  ]
volcano flags: [
  --alsologtostderr=false, --cache-dumper=false, --controllers=false, --csi-storage=false, --enable-healthz=false,
  --enable-metrics=false, --enable-pprof=false, --evict=false, --leader-elect=false, --logtostderr=false,
  --priority-class=false, --ca-cert-file=1, --cache-dump-dir=1, --feature-gates=1, --ignored-provisioners=1,
  --leader-elect-resource-lock=1, --leader-elect-resource-name=1, --lock-object-namespace=1, --log-flush-frequency=1,
  --minimum-feasible-nodes=1, --minimum-percentage-nodes-to-find=1, --node-worker-threads=1,
  --percentage-nodes-to-find=1, --plugins-dir=1, --resync-period=1, --schedule-period=1, --tls-cert-file=1,
  --tls-private-key-file=1, --v=1, --vmodule=1,
]

# The fields of `-o json`, each with its type. A field without one is null in the test.
json:
  why: [
    estimatedStart=str, gang.bound=number, gang.minimum=number, gang.name=str, gang.priority=number, gang.queue=str,
    gang.since=str, gang.waiting=number, kind=str, line.length=number, line.place=number, message=str, name=str,
    namespace=str, notes=list, reason=str, recorded, reservedNodes=list, "reservedNodes[]=str", rule=str,
    shortage.asked=str, shortage.free=str, shortage.holders=list, "shortage.holders[].amount=str",
    "shortage.holders[].name=str", "shortage.holders[].namespace=str", "shortage.holders[].queue=str",
    "shortage.holders[].supposed=bool", shortage.resource=str, source=str, state=str, suggestions=list,
    "suggestions[].changes=list", "suggestions[].changes[].resource=str", "suggestions[].changes[].target=str",
    "suggestions[].changes[].text=str", "suggestions[].changes[].type=str", "suggestions[].changes[].value=str",
    "suggestions[].smallest=bool", "suggestions[].text=str", time=str,
  ]
  queues: [
    cluster.cpu=str, cluster.memory=str, cluster.nvidia.com/gpu=str, notes=list, queues=list, "queues[].name=str",
    "queues[].parent", "queues[].parent=str", "queues[].problems=list", "queues[].problems[]=str",
    "queues[].resources.cpu.capability", "queues[].resources.cpu.guarantee=str", "queues[].resources.cpu.share=str",
    "queues[].resources.cpu.used=str", "queues[].resources.cpu.waiting=str", "queues[].resources.memory.capability",
    "queues[].resources.memory.guarantee=str", "queues[].resources.memory.share=str",
    "queues[].resources.memory.used=str", "queues[].resources.memory.waiting=str",
    "queues[].resources.nvidia.com/gpu.capability", "queues[].resources.nvidia.com/gpu.capability=str",
    "queues[].resources.nvidia.com/gpu.guarantee=str", "queues[].resources.nvidia.com/gpu.share=str",
    "queues[].resources.nvidia.com/gpu.used=str", "queues[].resources.nvidia.com/gpu.waiting=str",
    "queues[].runningGangs=number", "queues[].state=str", "queues[].waitingGangs=number", "queues[].weight=number",
    time=str,
  ]
  check: [
    against=str, checked=number, findings=list, "findings[].file=str", "findings[].level=str",
    "findings[].message=str", "findings[].object.kind=str", "findings[].object.name=str",
    "findings[].object.namespace=str", notes=list, ok=bool, steps=list, wayBack=list,
  ]
  simulate: [
    runs=list, "runs[].configuration=str", "runs[].evictions.jobs=number", "runs[].evictions.lostGpuHours=number",
    "runs[].evictions.pods=number", "runs[].finished=number", "runs[].jobs=number", "runs[].seconds=number",
    "runs[].strandedGpus.mean=number", "runs[].strandedGpus.peak=number", "runs[].strandedGpus.whileArriving=number",
    "runs[].utilisation.cpu.mean=number", "runs[].utilisation.cpu.peak=number",
    "runs[].utilisation.cpu.whileArriving=number", "runs[].utilisation.memory.mean=number",
    "runs[].utilisation.memory.peak=number", "runs[].utilisation.memory.whileArriving=number",
    "runs[].utilisation.nvidia.com/gpu.mean=number", "runs[].utilisation.nvidia.com/gpu.peak=number",
    "runs[].utilisation.nvidia.com/gpu.whileArriving=number", "runs[].waits.median=number",
    "runs[].waits.neverStarted=number", "runs[].waits.p95=number", "runs[].waits.started=number",
    "runs[].waits.worst=number", "runs[].waitsByGangSize.2-7.median=number",
    "runs[].waitsByGangSize.2-7.neverStarted=number", "runs[].waitsByGangSize.2-7.p95=number",
    "runs[].waitsByGangSize.2-7.started=number", "runs[].waitsByGangSize.2-7.worst=number",
    "runs[].waitsByQueue.research.median=number", "runs[].waitsByQueue.research.neverStarted=number",
    "runs[].waitsByQueue.research.p95=number", "runs[].waitsByQueue.research.started=number",
    "runs[].waitsByQueue.research.worst=number",
  ]

# The annotations that a snapshot keeps.
annotations: [
  scheduling.k8s.io/group-name, volcano.sh/task-spec, scheduling.volcano.sh/queue-name,
  scheduling.volcano.sh/group-min-member, volcano.sh/preemptable, volcano.sh/cooldown-time, volcano.sh/task-priority,
  volcano.sh/network-topology-mode, volcano.sh/network-topology-highest-tier, volcano.sh/numa-topology-policy,
  volcano.sh/nodegroup-resource-limits, volcano.sh/hierarchy, muster/allowed-namespaces, muster/running-estimate,
  muster/short-of-members-limit, muster/bound-by, muster/borrows-reserved-room, muster/supersedes-start,
  muster/admitted, muster/started, muster/hold, muster/estimated-start, muster/evicted, volcano.sh/sla-waiting-time,
  sla-waiting-time,
]

# Each metric's type and labels, and the values of some labels.
metrics:
  muster_leading: [gauge, role]
  muster_volcano_running: [gauge, role]
  muster_synced: [gauge]
  muster_configuration_valid: [gauge]
  muster_oldest_event_seconds: [gauge]
  muster_loop_stall_seconds: [gauge]
  muster_audits_total: [counter]
  muster_audit_differences_total: [counter]
  muster_internal_errors_total: [counter, doing]
  muster_listings_total: [counter, resource]
  muster_intents_total: [counter, intent]
  muster_requests_total: [counter, code, urgency]
  muster_requests_pending: [gauge, urgency]
  muster_events_dropped_total: [counter]
  muster_sessions_total: [counter]
  muster_placements_total: [counter]
  muster_bind_refusals_total: [counter]
  muster_evictions_total: [counter]
  muster_releases_total: [counter]
  volcano_total_preemption_attempts: [gauge]
  volcano_pod_preemption_victims: [gauge]
  muster_broken_gang_resources: [gauge, resource]
  volcano_queue_request_milli_cpu: [gauge, queue_name]
  volcano_queue_request_memory_bytes: [gauge, queue_name]
  volcano_queue_request_scalar_resources: [gauge, queue_name, resource]
  volcano_queue_allocated_milli_cpu: [gauge, queue_name]
  volcano_queue_allocated_memory_bytes: [gauge, queue_name]
  volcano_queue_allocated_scalar_resources: [gauge, queue_name, resource]
  volcano_queue_deserved_milli_cpu: [gauge, queue_name]
  volcano_queue_deserved_memory_bytes: [gauge, queue_name]
  volcano_queue_deserved_scalar_resources: [gauge, queue_name, resource]
  volcano_queue_capacity_milli_cpu: [gauge, queue_name]
  volcano_queue_capacity_memory_bytes: [gauge, queue_name]
  volcano_queue_capacity_scalar_resources: [gauge, queue_name, resource]
  volcano_queue_real_capacity_milli_cpu: [gauge, queue_name]
  volcano_queue_real_capacity_memory_bytes: [gauge, queue_name]
  volcano_queue_real_capacity_scalar_resources: [gauge, queue_name, resource]
  volcano_queue_share: [gauge, queue_name]
  volcano_queue_weight: [gauge, queue_name]
  volcano_queue_overused: [gauge, queue_name]
  volcano_queue_pod_group_pending_count: [gauge, queue_name]
  volcano_queue_pod_group_inqueue_count: [gauge, queue_name]
  volcano_queue_pod_group_running_count: [gauge, queue_name]
  volcano_queue_pod_group_unknown_count: [gauge, queue_name]
  volcano_queue_pod_group_completed_count: [gauge, queue_name]
  muster_waiting_gangs: [gauge, reason]
  volcano_unschedule_job_count: [gauge]
  volcano_unschedule_task_count: [gauge, job_id]
  volcano_e2e_job_scheduling_duration: [gauge, job_name, job_namespace, queue]
  volcano_e2e_scheduling_latency_milliseconds: [histogram]
  volcano_action_scheduling_latency_milliseconds: [histogram, action]
  volcano_e2e_job_scheduling_latency_milliseconds: [histogram]
  process_virtual_memory_bytes: [gauge]
  process_resident_memory_bytes: [gauge]
  process_start_time_seconds: [gauge]
  process_cpu_seconds_total: [counter]
  process_open_fds: [gauge]
  process_max_fds: [gauge]
labels:
  intent: [Bind, Evict, Read, Patch, Explain, Publish, Notify]
  action: [
    enqueue, allocate, backfill, preempt, reclaim, reserve, renew_evictions, renew_reservations,
  ]
  urgency: [scheduling, controllers, status, events]
  role: [scheduler, controllers]
