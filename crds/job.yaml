apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jobs.batch.volcano.sh
spec:
  group: batch.volcano.sh
  scope: Namespaced
  names: {kind: Job, listKind: JobList, plural: jobs, singular: job, shortNames: [vcjob, vj]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: STATUS, type: string, jsonPath: .status.state.phase}
        - {name: minAvailable, type: integer, jsonPath: .status.minAvailable}
        - {name: RUNNINGS, type: integer, jsonPath: .status.running}
        - {name: AGE, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: QUEUE, type: string, jsonPath: .spec.queue, priority: 1}
      schema:
        openAPIV3Schema:
          description: Tasks whose pods start together, with rules for what to do when one fails.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              # A Job that is stored already stays editable, so a rule applies only to a new one, or to an edit that breaks it.
              # The API server bounds what a rule may cost, so some look at the first items. The controller checks them all.
              x-kubernetes-validations:
                - message: "spec.tasks: a Job needs at least one task"
                  optionalOldSelf: true
                  rule: >-
                    oldSelf.hasValue() || has(self.tasks)
                - message: "spec.tasks: two tasks have the same name"
                  optionalOldSelf: true
                  rule: >-
                    oldSelf.hasValue() || !has(self.tasks) || [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11].all(i, i >=
                    size(self.tasks) || self.tasks[i].?name.orValue('') == '' || self.tasks.exists_one(t, has(t.name) &&
                    t.name == self.tasks[i].name))
                - message: "spec.tasks: a task's name must be a DNS label"
                  optionalOldSelf: true
                  rule: >-
                    oldSelf.hasValue() || !has(self.tasks) || self.tasks.all(t, !has(t.name) ||
                    t.name.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$'))
                - message: "spec.tasks: a task's minAvailable is more than its replicas"
                  optionalOldSelf: true
                  rule: >-
                    oldSelf.hasValue() || !has(self.tasks) || self.tasks.all(t, t.?minAvailable.orValue(0) <=
                    t.?replicas.orValue(0))
                - message: "spec.tasks: totalPartitions times partitionSize must be the task's replicas"
                  optionalOldSelf: true
                  rule: >-
                    oldSelf.hasValue() || !has(self.tasks) || [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14,
                    15].all(i, i >= size(self.tasks) || !has(self.tasks[i].partitionPolicy) ||
                    self.tasks[i].partitionPolicy.totalPartitions * self.tasks[i].partitionPolicy.partitionSize ==
                    self.tasks[i].?replicas.orValue(0))
                - message: "spec.plugins: the job plugins are env, svc, ssh, mpi, pytorch, tensorflow, ray and hcclrank"
                  optionalOldSelf: true
                  rule: >-
                    oldSelf.hasValue() || !has(self.plugins) || self.plugins.all(name, name in ['env', 'svc', 'ssh',
                    'mpi', 'pytorch', 'tensorflow', 'ray', 'hcclrank'])
                - message: "policies: each needs either an event or an exitCode, and not both"
                  optionalOldSelf: true
                  rule: >-
                    oldSelf.hasValue() || (!has(self.policies) || self.policies.all(p, (has(p.event) || (has(p.events)
                    && size(p.events) > 0)) != has(p.exitCode))) && (!has(self.tasks) || [0, 1, 2, 3, 4, 5, 6, 7, 8, 9,
                    10, 11, 12, 13, 14, 15].all(i, i >= size(self.tasks) || !has(self.tasks[i].policies) ||
                    self.tasks[i].policies.all(p, (has(p.event) || (has(p.events) && size(p.events) > 0)) !=
                    has(p.exitCode))))
                - message: "policies: the exitCode 0 is not a failure"
                  optionalOldSelf: true
                  rule: >-
                    oldSelf.hasValue() || (!has(self.policies) || self.policies.all(p, p.?exitCode.orValue(1) != 0)) &&
                    (!has(self.tasks) || [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15].all(i, i >=
                    size(self.tasks) || !has(self.tasks[i].policies) || self.tasks[i].policies.all(p,
                    p.?exitCode.orValue(1) != 0)))
                - message: "spec.policies: two policies have the same event"
                  optionalOldSelf: true
                  rule: >-
                    oldSelf.hasValue() || !has(self.policies) || ['*', 'PodFailed', 'PodEvicted', 'PodPending',
                    'TaskCompleted', 'TaskFailed', 'Unknown', 'JobUpdated'].all(e, size(self.policies.filter(p,
                    ((has(p.event) && p.event == e) || (has(p.events) && e in p.events)))) <= 1)
                - message: "spec.policies: two policies have the same exitCode"
                  optionalOldSelf: true
                  rule: >-
                    oldSelf.hasValue() || !has(self.policies) || self.policies.all(p, !has(p.exitCode) ||
                    self.policies.exists_one(q, has(q.exitCode) && q.exitCode == p.exitCode))
                - message: "spec.policies: the event * leaves no room for another"
                  optionalOldSelf: true
                  rule: >-
                    oldSelf.hasValue() || !has(self.policies) || !self.policies.exists(p, ((has(p.event) && p.event ==
                    '*') || (has(p.events) && '*' in p.events))) || self.policies.all(p, p.?event.orValue('*') == '*' &&
                    (!has(p.events) || p.events.all(e, e == '*')))
                - message: "spec.volumes: each needs a volumeClaimName or a volumeClaim"
                  optionalOldSelf: true
                  rule: >-
                    oldSelf.hasValue() || !has(self.volumes) || self.volumes.all(v, v.?volumeClaimName.orValue('') != ''
                    || has(v.volumeClaim))
                - message: "spec.volumes: two volumes have the same mountPath"
                  optionalOldSelf: true
                  rule: >-
                    oldSelf.hasValue() || !has(self.volumes) || [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14,
                    15].all(i, i >= size(self.volumes) || self.volumes.exists_one(v, v.mountPath ==
                    self.volumes[i].mountPath))
                - message: "spec.networkTopology: has both highestTierAllowed and highestTierName"
                  optionalOldSelf: true
                  rule: >-
                    oldSelf.hasValue() || !has(self.networkTopology) || !has(self.networkTopology.highestTierAllowed) ||
                    self.networkTopology.?highestTierName.orValue('') == ''
                - message: "spec.queue: root stands for the whole cluster, and runs no work"
                  optionalOldSelf: true
                  rule: >-
                    oldSelf.hasValue() || self.?queue.orValue('') != 'root'
                - message: "spec.minAvailable: it is more than the replicas of all tasks"
                  optionalOldSelf: true
                  rule: >-
                    (!has(self.tasks) || self.?minAvailable.orValue(0) <= self.tasks.map(t,
                    t.?replicas.orValue(0)).sum()) || (oldSelf.hasValue() && !(!oldSelf.value().?tasks.hasValue() ||
                    oldSelf.value().?minAvailable.orValue(0) <= oldSelf.value().tasks.map(t,
                    t.?replicas.orValue(0)).sum()))
              properties:
                schedulerName:
                  description: The scheduler of pods whose template names none.
                  default: volcano
                  type: string
                  maxLength: 63
                queue:
                  description: The Queue that the Job's pods are charged to.
                  type: string
                  maxLength: 253
                  default: default
                priorityClassName:
                  description: The priority of the gang, and of pods whose template names none.
                  type: string
                  maxLength: 253
                minAvailable:
                  description: How many pods must have a place before any starts. Unset or 0 means the sum of the tasks' minimums.
                  type: integer
                  format: int32
                  minimum: 0
                minSuccess:
                  description: The Job completes as soon as this many pods have succeeded.
                  type: integer
                  format: int32
                  minimum: 1
                maxRetry:
                  description: The Job fails when it is asked to restart for this many times.
                  type: integer
                  format: int32
                  minimum: 0
                  default: 3
                ttlSecondsAfterFinished:
                  description: The Job is deleted this long after it has completed, failed or been terminated.
                  type: integer
                  format: int32
                  minimum: 0
                runningEstimate:
                  description: How long the pods are expected to run, such as 1h30m. Reservations and backfill rely on it.
                  type: string
                networkTopology: &topology
                  description: Keeps the pods within one network domain.
                  type: object
                  properties:
                    mode: {type: string, enum: [hard, soft], default: hard}
                    highestTierAllowed: {type: integer, minimum: 0}
                    highestTierName: {type: string, maxLength: 253}
                plugins:
                  description: Flags by job plugin (env, svc, ssh, mpi, pytorch, tensorflow, ray, hcclrank).
                  type: object
                  maxProperties: 32
                  additionalProperties: {type: array, items: {type: string}}
                policies: &policies
                  description: What to do on an event or an exit code. The first match wins, a task's before the Job's.
                  type: array
                  maxItems: 300
                  items:
                    type: object
                    properties:
                      action:
                        type: string
                        enum: [AbortJob, RestartJob, RestartTask, RestartPod, RestartPartition, TerminateJob, CompleteJob, ResumeJob]
                      event: &event
                        type: string
                        enum: ["*", PodFailed, PodEvicted, PodPending, TaskCompleted, TaskFailed, Unknown, JobUpdated, PodRunning, OutOfSync, CommandIssued]
                      events: {type: array, maxItems: 32, items: *event}
                      exitCode:
                        description: The exit code of a failed pod's first container.
                        type: integer
                        format: int32
                      timeout:
                        description: Delays the action, such as 5m. The pod reaching Running cancels it.
                        type: string
                volumes:
                  description: Claims to mount in every regular container.
                  type: array
                  maxItems: 1000
                  items:
                    type: object
                    required: [mountPath]
                    properties:
                      mountPath: {type: string, maxLength: 1024, pattern: "^[^:]+$"}
                      volumeClaimName:
                        description: A PersistentVolumeClaim that exists.
                        type: string
                        maxLength: 253
                      volumeClaim:
                        description: The spec of a PersistentVolumeClaim to create for the Job.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                tasks:
                  type: array
                  minItems: 1
                  maxItems: 20000
                  items:
                    description: Identical pods with one role.
                    type: object
                    properties:
                      name:
                        description: A DNS label. Unset means default0, default1 and so on.
                        type: string
                        maxLength: 63
                      replicas: &count {type: integer, format: int32, minimum: 0}
                      minAvailable:
                        description: How many of the task's pods the gang needs. Unset means all.
                        type: integer
                        format: int32
                        minimum: 0
                      maxRetry:
                        description: Container restarts that raise TaskFailed. Unset or 0 means 3, and -1 never.
                        type: integer
                        format: int32
                        minimum: -1
                      # Of a pod template only the amounts are checked here. The controller reports its other mistakes.
                      template:
                        description: A pod template. The API server judges it when the pods are created.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          spec:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              containers: &containers
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    resources:
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                      properties:
                                        requests: &amounts
                                          type: object
                                          additionalProperties:
                                            x-kubernetes-preserve-unknown-fields: true
                                            minimum: 0
                                            pattern: "^[^-]"
                                        limits: *amounts
                              initContainers: *containers
                      policies: *policies
                      dependsOn:
                        description: Holds the task's pods until other tasks have their minimum ready or succeeded.
                        type: object
                        properties:
                          name: {type: array, items: {type: string}}
                          iteration:
                            description: With any, one of the named tasks is enough.
                            type: string
                      topologyPolicy:
                        description: Copied to the pods' annotation volcano.sh/numa-topology-policy.
                        type: string
                        enum: [none, best-effort, restricted, single-numa-node]
                      partitionPolicy:
                        description: Splits the task into equal partitions, each a subgroup of the gang.
                        type: object
                        required: [totalPartitions, partitionSize]
                        properties:
                          totalPartitions: &positive {type: integer, format: int32, minimum: 1}
                          partitionSize: *positive
                          minPartitions: {type: integer, format: int32, minimum: 0, default: 0}
                          networkTopology: *topology
            status:
              type: object
              properties:
                state:
                  type: object
                  properties:
                    phase: {type: string}
                    reason: {type: string}
                    message: {type: string}
                    lastTransitionTime: &time {type: string, format: date-time, nullable: true}
                minAvailable: *count
                pending: *count
                running: *count
                succeeded: *count
                failed: *count
                terminating: *count
                unknown: *count
                version:
                  description: Rises each time that the whole Job is stopped. Pods of an older version raise no event.
                  type: integer
                  format: int32
                  minimum: 0
                retryCount: *count
                runningDuration: {type: string}
                taskStatusCount:
                  description: Pods by task and phase.
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      phase: {type: object, additionalProperties: *count}
                controlledResources:
                  description: The plugins and claims that have been set up.
                  type: object
                  additionalProperties: {type: string}
                conditions:
                  description: When the Job last entered each phase.
                  type: array
                  items:
                    type: object
                    required: [status]
                    properties:
                      status: {type: string}
                      lastTransitionTime: *time
