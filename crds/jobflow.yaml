apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jobflows.flow.volcano.sh
spec:
  group: flow.volcano.sh
  scope: Namespaced
  names: {kind: JobFlow, listKind: JobFlowList, plural: jobflows, singular: jobflow, shortNames: [jf]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Status, type: string, jsonPath: .status.state.phase}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Jobs that each start when the ones that they depend on have completed.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              properties:
                jobRetainPolicy:
                  description: Whether the Jobs are kept once all have completed. Unset means retain.
                  type: string
                  enum: [retain, delete]
                flows:
                  description: The steps.
                  type: array
                  maxItems: 500
                  items:
                    type: object
                    required: [name]
                    properties:
                      name:
                        description: A JobTemplate in the same namespace.
                        type: string
                        minLength: 1
                      dependsOn:
                        type: object
                        properties:
                          targets:
                            description: The steps that must complete first.
                            type: array
                            items: {type: string}
                          probe: &ignored
                            description: Accepted for compatibility.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                      patch: *ignored
            status:
              type: object
              properties:
                state:
                  type: object
                  properties:
                    phase: {type: string, enum: [Pending, Running, Succeed, Failed, Terminating]}
                pendingJobs: &names {type: array, items: {type: string}}
                runningJobs: *names
                completedJobs: *names
                failedJobs: *names
                terminatedJobs: *names
                unKnowJobs:
                  description: The Jobs that are suspended or restarting.
                  type: array
                  items: {type: string}
                jobStatusList:
                  description: Each step that has started. One that has finished stays here after its Job is deleted.
                  type: array
                  items:
                    type: object
                    properties:
                      name: {type: string}
                      state: {type: string}
                      startTimestamp: &time {type: string, format: date-time, nullable: true}
                      endTimestamp: *time
                      restartCount: &count {type: integer, format: int32, minimum: 0}
                      runningHistories:
                        description: The Job's latest phases.
                        type: array
                        items:
                          type: object
                          properties: {state: {type: string}, startTimestamp: *time, endTimestamp: *time}
                conditions:
                  description: Each Job's phase and its counts of pods, by the Job's name.
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      phase: {type: string}
                      createTime: *time
                      runningDuration: {type: string}
                      taskStatusCount:
                        type: object
                        additionalProperties:
                          type: object
                          properties:
                            phase: {type: object, additionalProperties: *count}
