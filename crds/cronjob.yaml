apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cronjobs.batch.volcano.sh
spec:
  group: batch.volcano.sh
  scope: Namespaced
  names: {kind: CronJob, listKind: CronJobList, plural: cronjobs, singular: cronjob, shortNames: [cronvcjob, cronvj]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Schedule, type: string, jsonPath: .spec.schedule}
        - {name: Timezone, type: string, jsonPath: .spec.timeZone}
        - {name: Suspend, type: boolean, jsonPath: .spec.suspend}
        - {name: Last Schedule, type: date, jsonPath: .status.lastScheduleTime}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Makes a Job at each time of a schedule.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object, properties: {name: {type: string, maxLength: 52}}}
            spec:
              type: object
              required: [schedule, jobTemplate]
              properties:
                schedule:
                  description: Five fields as in cron, such as "30 2 * * *", a name such as @daily, or "@every 90m".
                  type: string
                  maxLength: 1000
                  pattern: '^\s*(@[a-z]+|@every\s+\S+|([^\s=]+\s+){4}\S+)\s*$'
                timeZone:
                  description: The zone in which the schedule is read, such as Europe/Paris. Unset means UTC.
                  type: string
                  minLength: 1
                startingDeadlineSeconds:
                  description: A run that is later than this is skipped. Unset means that it starts however late.
                  type: integer
                  format: int64
                  minimum: 0
                concurrencyPolicy:
                  description: While an earlier Job is unfinished, a run starts beside it, waits for it, or deletes it.
                  type: string
                  enum: [Allow, Forbid, Replace]
                  default: Allow
                suspend:
                  description: Starts no more runs. Jobs that exist carry on.
                  type: boolean
                  default: false
                successfulJobsHistoryLimit:
                  description: How many completed Jobs are kept.
                  type: integer
                  format: int32
                  minimum: 0
                  default: 3
                failedJobsHistoryLimit:
                  description: How many failed or terminated Jobs are kept.
                  type: integer
                  format: int32
                  minimum: 0
                  default: 1
                jobTemplate:
                  type: object
                  required: [spec]
                  properties:
                    metadata:
                      description: The labels and annotations of each Job.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    spec:
                      description: The spec of a Job. See `kubectl explain vcjob.spec`.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                active:
                  description: The Jobs that have not finished.
                  type: array
                  items:
                    type: object
                    properties:
                      apiVersion: &text {type: string}
                      kind: *text
                      namespace: *text
                      name: *text
                      uid: *text
                      resourceVersion: *text
                      fieldPath: *text
                lastScheduleTime:
                  description: When the latest run that has started was due.
                  type: string
                  format: date-time
                lastSuccessfulTime:
                  description: When a Job last completed.
                  type: string
                  format: date-time
