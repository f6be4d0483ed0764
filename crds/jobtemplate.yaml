apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jobtemplates.flow.volcano.sh
spec:
  group: flow.volcano.sh
  scope: Namespaced
  names: {kind: JobTemplate, listKind: JobTemplateList, plural: jobtemplates, singular: jobtemplate, shortNames: [jt]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          description: A Job that does not run until a JobFlow names it as a step.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: The spec of a Job. See `kubectl explain vcjob.spec`.
              type: object
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                jobDependsOnList:
                  description: The Jobs that were made from it.
                  type: array
                  items: {type: string}
