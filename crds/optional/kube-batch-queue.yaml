apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.scheduling.incubator.k8s.io
  annotations:
    api-approved.kubernetes.io: unapproved, the format of kube-batch
spec:
  group: scheduling.incubator.k8s.io
  scope: Cluster
  names: {kind: Queue, listKind: QueueList, plural: queues, singular: queue}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: A queue in kube-batch's format.
          type: object
          properties:
            spec:
              type: object
              properties:
                weight: {type: integer, format: int32, minimum: 1}
                capability:
                  type: object
                  additionalProperties: {x-kubernetes-int-or-string: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
