apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podgroups.scheduling.volcano.sh
spec:
  group: scheduling.volcano.sh
  scope: Namespaced
  names:
    kind: PodGroup
    listKind: PodGroupList
    plural: podgroups
    singular: podgroup
    shortNames: [pg, podgroup-v1beta1]
  versions:
    - name: v1beta1
      served: true
      storage: true
      # No status subresource: clients made for Volcano write the status with the object itself.
      additionalPrinterColumns:
        - {name: Status, type: string, jsonPath: .status.phase}
        - {name: minMember, type: integer, jsonPath: .spec.minMember}
        - {name: Runnings, type: integer, jsonPath: .status.running}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Queue, type: string, jsonPath: .spec.queue, priority: 1}
      schema:
        openAPIV3Schema:
          description: >-
            A gang: pods that start together or not at all.
            A pod joins it with the annotation scheduling.k8s.io/group-name.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: What the gang needs before any of it starts.
              type: object
              properties:
                minMember:
                  description: No member is bound until this many have a place.
                  type: integer
                  format: int32
                  minimum: 0
                minTaskMember:
                  description: A minimum for each role. A pod's role is its volcano.sh/task-spec annotation or label.
                  type: object
                  additionalProperties: &count {type: integer, format: int32, minimum: 0}
                minResources:
                  description: What the gang will ask for in all. It is admitted on this, even before its pods exist.
                  type: object
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    anyOf: [{type: integer}, {type: string}]
                    pattern: '^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9.]+)?$'
                queue:
                  description: The Queue whose share it uses.
                  type: string
                  maxLength: 253
                  default: default
                priorityClassName:
                  description: The PriorityClass that ranks it among other gangs.
                  type: string
                  maxLength: 253
                networkTopology: &topology
                  description: How far apart in the network of HyperNodes the pods may be.
                  type: object
                  properties:
                    mode:
                      description: With hard, the pods wait rather than cross the limit. With soft, it is a wish.
                      type: string
                      enum: [hard, soft]
                      default: hard
                    highestTierAllowed: *count
                    highestTierName: &name {type: string, maxLength: 253}
                subGroupPolicy:
                  description: Splits the members into smaller gangs, each with a network limit of its own.
                  type: array
                  items:
                    type: object
                    properties:
                      name: *name
                      subGroupSize:
                        description: The pods in each subgroup.
                        type: integer
                        format: int32
                        minimum: 1
                        default: 1
                      minSubGroups:
                        description: The subgroups that must have a place before the gang starts.
                        type: integer
                        format: int32
                        minimum: 0
                        default: 0
                      labelSelector:
                        description: The members that this policy covers.
                        type: object
                        x-kubernetes-map-type: atomic
                        properties:
                          matchLabels: {type: object, additionalProperties: {type: string}}
                          matchExpressions:
                            type: array
                            items:
                              type: object
                              required: [key, operator]
                              properties:
                                key: {type: string}
                                operator: {type: string}
                                values: {type: array, items: {type: string}}
                      matchLabelKeys:
                        description: Members with equal values for these labels form one subgroup.
                        type: array
                        items: {type: string}
                      networkTopology: *topology
            status:
              description: What the scheduler last saw.
              type: object
              properties:
                phase:
                  description: Pending, Inqueue (admitted), Running, Unknown or Completed.
                  type: string
                running: *count
                succeeded: *count
                failed: *count
                conditions:
                  description: Whether the gang is placed, and if not, why.
                  type: array
                  items:
                    type: object
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      transitionID: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
