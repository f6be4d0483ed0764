# Keeps tenants from editing what a new leader reads back from their objects. It needs Kubernetes 1.30 or later.
# Whoever may bind pods is exempt: muster under any account, other schedulers, and administrators.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: muster-records
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods]
      - apiGroups: [scheduling.volcano.sh, scheduling.incubator.k8s.io, scheduling.sigs.dev, scheduling.x-k8s.io, scheduling.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [podgroups]
  variables:
    - name: records
      expression: >-
        ['muster/admitted', 'muster/borrows-reserved-room', 'muster/bound-by', 'muster/estimated-start',
        'muster/evicted', 'muster/free-restarts', 'muster/has-turn', 'muster/hold', 'muster/lent-for',
        'muster/placed-in-queue', 'muster/preempted-because', 'muster/scheduled-minimum', 'muster/started',
        'muster/supersedes-start', 'muster/time-limit-reached', 'volcano.sh/vgpu-ids-new']
    - name: now
      expression: object.metadata.?annotations.orValue({})
    - name: before
      expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
    - name: isPod
      expression: request.resource.resource == 'pods'
    - name: forged
      expression: variables.records.filter(key, key in variables.now && variables.now[?key] != variables.before[?key])
    # Some clients replace their PodGroup whole. The leader then writes the other records again.
    - name: removed
      expression: >-
        (variables.isPod ? variables.records : ['muster/evicted', 'muster/time-limit-reached'])
        .filter(key, key in variables.before && !(key in variables.now))
    - name: moved
      expression: >-
        variables.isPod && oldObject != null && has(oldObject.spec.nodeName)
        ? ['scheduling.k8s.io/group-name', 'scheduling.volcano.sh/queue-name', 'volcano.sh/task-spec']
        .filter(key, key in variables.before && variables.now[?key] != variables.before[?key])
        : []
    - name: changesQueue
      expression: >-
        !variables.isPod && oldObject != null && oldObject.?status.?phase.orValue('') in ['Running', 'Unknown']
        && object.?spec.?queue.orValue('') != oldObject.?spec.?queue.orValue('')
    - name: isScheduler
      expression: >-
        authorizer.group('').resource('pods').subresource('binding').namespace(request.namespace)
        .check('create').allowed()
  validations:
    - expression: "size(variables.forged) + size(variables.removed) == 0 || variables.isScheduler"
      messageExpression: "'Only the scheduler may write the annotation ' + (variables.forged + variables.removed)[0] + '.'"
      reason: Forbidden
    - expression: "size(variables.moved) == 0 || variables.isScheduler"
      messageExpression: "'The annotation ' + variables.moved[0] + ' cannot be changed once the pod has a node.'"
      reason: Forbidden
    - expression: "!variables.changesQueue || variables.isScheduler"
      message: spec.queue cannot be changed while the PodGroup has members on nodes.
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: muster-records
spec:
  policyName: muster-records
  validationActions: [Deny]
