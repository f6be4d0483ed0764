apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hypernodes.topology.volcano.sh
spec:
  group: topology.volcano.sh
  scope: Cluster
  names: {kind: HyperNode, listKind: HyperNodeList, plural: hypernodes, singular: hypernode, shortNames: [hn]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Tier, type: integer, jsonPath: .spec.tier}
        - {name: TierName, type: string, jsonPath: .spec.tierName}
        - {name: NodeCount, type: integer, jsonPath: .status.nodeCount}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A domain of the network, such as a rack or all that hangs from one spine switch.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: Its level in the network, and what it holds.
              type: object
              required: [tier]
              properties:
                tier:
                  description: Its level. The lower the tier, the closer its nodes are to each other.
                  type: integer
                  minimum: 0
                tierName:
                  description: A name for that level, which a gang can give as its highestTierName.
                  type: string
                  maxLength: 253
                members:
                  description: The nodes, or the HyperNodes of a lower tier, inside it.
                  type: array
                  minItems: 1
                  items:
                    type: object
                    required: [type]
                    properties:
                      type: {type: string, enum: [Node, HyperNode]}
                      selector:
                        description: Exactly one way to pick the members.
                        type: object
                        minProperties: 1
                        maxProperties: 1
                        properties:
                          exactMatch:
                            description: The one with this name.
                            type: object
                            properties: {name: {type: string, maxLength: 253}}
                          regexMatch:
                            description: Those whose names match this RE2 expression.
                            type: object
                            properties: {pattern: {type: string}}
                          labelMatch:
                            description: Those with these labels.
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
            status:
              description: What the scheduler last saw.
              type: object
              properties:
                nodeCount:
                  description: The nodes inside it, at any depth.
                  type: integer
                  format: int64
                  minimum: 0
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64, minimum: 0}
                      lastTransitionTime: {type: string, format: date-time}
