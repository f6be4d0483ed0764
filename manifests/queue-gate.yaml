# Gives the queue-allocation gate to every pod that opts in. muster's Job controller does that for its own pods.
# It needs Kubernetes 1.36, so kustomization.yaml does not list it: `kubectl apply -f manifests/queue-gate.yaml`.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: muster-queue-gate
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    - name: opts-in
      expression: >-
        object.spec.schedulerName in ['muster', 'volcano'] && !has(object.spec.nodeName)
        && object.metadata.?annotations[?'scheduling.volcano.sh/queue-allocation-gate'].orValue('') == 'true'
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{spec: Object.spec{schedulingGates:
          [Object.spec.schedulingGates{name: 'scheduling.volcano.sh/queue-allocation-gate'}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: muster-queue-gate
spec:
  policyName: muster-queue-gate
