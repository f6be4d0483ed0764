apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podgroups.scheduling.incubator.k8s.io
  annotations:
    api-approved.kubernetes.io: unapproved, the format of kube-batch
spec:
  group: scheduling.incubator.k8s.io
  scope: Namespaced
  names: {kind: PodGroup, listKind: PodGroupList, plural: podgroups, singular: podgroup}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: A gang in kube-batch's format. Pods join by the annotation scheduling.k8s.io/group-name.
          type: object
          properties:
            spec:
              type: object
              properties:
                minMember: &count {type: integer, format: int32, minimum: 0}
                queue: {type: string}
                priorityClassName: {type: string}
            status:
              type: object
              properties:
                phase: {type: string}
                running: *count
                succeeded: *count
                failed: *count
                conditions:
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
