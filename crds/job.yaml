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
                  description: Flags by job plugin (env, svc, ssh, mpi, pytorch, tensorflow, ray).
                  type: object
                  additionalProperties: {type: array, items: {type: string}}
                policies: &policies
                  description: What to do on an event or an exit code. The first match wins, a task's before the Job's.
                  type: array
                  items:
                    type: object
                    properties:
                      action:
                        type: string
                        enum: [AbortJob, RestartJob, RestartTask, RestartPod, RestartPartition, TerminateJob, CompleteJob, ResumeJob]
                      event: &event
                        type: string
                        enum: ["*", PodFailed, PodEvicted, PodPending, TaskCompleted, TaskFailed, Unknown, JobUpdated, PodRunning, OutOfSync, CommandIssued]
                      events: {type: array, items: *event}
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
                  items:
                    type: object
                    required: [mountPath]
                    properties:
                      mountPath: {type: string, pattern: "^[^:]+$"}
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
                      template:
                        description: A pod template. The API server judges it when the pods are created.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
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
