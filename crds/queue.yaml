apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.scheduling.volcano.sh
spec:
  group: scheduling.volcano.sh
  scope: Cluster
  names: {kind: Queue, listKind: QueueList, plural: queues, singular: queue, shortNames: [q, queue-v1beta1]}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Parent, type: string, jsonPath: .spec.parent}
        - {name: State, type: string, jsonPath: .status.state, priority: 1}
        - {name: Weight, type: integer, jsonPath: .spec.weight, priority: 1}
      schema:
        openAPIV3Schema:
          description: A share of the cluster, to which PodGroups are submitted.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: What the queue is entitled to, and what it may never exceed.
              type: object
              properties:
                weight:
                  description: The size of its share beside its siblings', under the proportion plugin.
                  type: integer
                  format: int32
                  minimum: 1
                  maximum: 65535
                  default: 1
                capability:
                  description: The most that it may use. A resource that is not listed has no limit.
                  type: object
                  additionalProperties: &quantity
                    x-kubernetes-int-or-string: true
                    anyOf: [{type: integer}, {type: string}]
                    pattern: '^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9.]+)?$'
                deserved:
                  description: Its share under the capacity plugin. Use beyond it can be reclaimed.
                  type: object
                  additionalProperties: *quantity
                guarantee:
                  description: Room that is kept free for it, even while it runs nothing.
                  type: object
                  properties:
                    resource: &amounts
                      type: object
                      additionalProperties: *quantity
                reclaimable:
                  description: Whether other queues may take back what it uses beyond its share. Unset means true.
                  type: boolean
                priority:
                  description: Queues with a higher number are served first.
                  type: integer
                  format: int32
                  minimum: 0
                parent:
                  description: The queue above it. Unset means root.
                  type: string
                  maxLength: 253
                affinity:
                  description: The node groups (the node label volcano.sh/nodegroup-name) that its pods use or avoid.
                  type: object
                  properties:
                    nodeGroupAffinity: &nodeGroups
                      type: object
                      properties:
                        requiredDuringSchedulingIgnoredDuringExecution: &names {type: array, items: {type: string}}
                        preferredDuringSchedulingIgnoredDuringExecution: *names
                    nodeGroupAntiAffinity: *nodeGroups
                type:
                  description: Accepted for compatibility.
                  type: string
                  maxLength: 253
                dequeueStrategy:
                  description: Accepted for compatibility.
                  type: string
                  enum: [fifo, traverse]
                  default: traverse
                extendClusters:
                  description: Accepted for compatibility.
                  type: array
                  items:
                    type: object
                    properties:
                      name: {type: string}
                      weight: {type: integer, format: int32}
                      capacity: *amounts
            status:
              description: What the scheduler last saw. Problems with the queue are reported as Events.
              type: object
              properties:
                state:
                  description: Open, Closing, Closed or Unknown. Only an open queue starts new work.
                  type: string
                allocated:
                  description: What its pods hold, with those of the queues below it.
                  type: object
                  additionalProperties: *quantity
                reservation:
                  type: object
                  properties: {nodes: *names, resource: *amounts}
                pending: &groups
                  description: The number of its PodGroups in this phase.
                  type: integer
                  format: int32
                  minimum: 0
                inqueue: *groups
                running: *groups
                unknown: *groups
                completed: *groups
