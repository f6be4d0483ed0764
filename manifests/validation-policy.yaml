# Rejects a bad Job or Queue when it is applied, whoever's CRDs are installed. crds/job.yaml has the same rules for Jobs.
# An object that is stored already stays editable: a rule applies only to a new one, or to an edit that breaks it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: muster-jobs
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [batch.volcano.sh], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [jobs]}
  validations:
    - message: "spec.tasks: a Job needs at least one task"
      expression: >-
        oldObject != null || has(object.spec.tasks)
    - message: "spec.tasks: two tasks have the same name"
      expression: >-
        oldObject != null || !has(object.spec.tasks) || [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11].all(i, i >=
        size(object.spec.tasks) || object.spec.tasks[i].?name.orValue('') == '' || object.spec.tasks.exists_one(t,
        has(t.name) && t.name == object.spec.tasks[i].name))
    - message: "spec.tasks: a task's name must be a DNS label"
      expression: >-
        oldObject != null || !has(object.spec.tasks) || object.spec.tasks.all(t, !has(t.name) ||
        t.name.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$'))
    - message: "spec.tasks: a task's minAvailable is more than its replicas"
      expression: >-
        oldObject != null || !has(object.spec.tasks) || object.spec.tasks.all(t, t.?minAvailable.orValue(0) <=
        t.?replicas.orValue(0))
    - message: "spec.tasks: totalPartitions times partitionSize must be the task's replicas"
      expression: >-
        oldObject != null || !has(object.spec.tasks) || [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15].all(i, i
        >= size(object.spec.tasks) || !has(object.spec.tasks[i].partitionPolicy) ||
        object.spec.tasks[i].partitionPolicy.totalPartitions * object.spec.tasks[i].partitionPolicy.partitionSize ==
        object.spec.tasks[i].?replicas.orValue(0))
    - message: "spec.tasks: a container's resources cannot be negative"
      expression: >-
        oldObject != null || object.spec.?tasks.orValue([]).all(t, (t.?template.?spec.?containers.orValue([]) +
        t.?template.?spec.?initContainers.orValue([])).all(c, [c.?resources.?requests.orValue({}),
        c.?resources.?limits.orValue({})].all(amounts, amounts.all(name, !string(amounts[name]).startsWith('-')))))
    - message: "spec.plugins: the job plugins are env, svc, ssh, mpi, pytorch, tensorflow, ray and hcclrank"
      expression: >-
        oldObject != null || !has(object.spec.plugins) || object.spec.plugins.all(name, name in ['env', 'svc', 'ssh',
        'mpi', 'pytorch', 'tensorflow', 'ray', 'hcclrank'])
    - message: "policies: each needs either an event or an exitCode, and not both"
      expression: >-
        oldObject != null || (!has(object.spec.policies) || object.spec.policies.all(p, (has(p.event) || (has(p.events)
        && size(p.events) > 0)) != has(p.exitCode))) && (!has(object.spec.tasks) || [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10,
        11, 12, 13, 14, 15].all(i, i >= size(object.spec.tasks) || !has(object.spec.tasks[i].policies) ||
        object.spec.tasks[i].policies.all(p, (has(p.event) || (has(p.events) && size(p.events) > 0)) !=
        has(p.exitCode))))
    - message: "policies: the exitCode 0 is not a failure"
      expression: >-
        oldObject != null || (!has(object.spec.policies) || object.spec.policies.all(p, p.?exitCode.orValue(1) != 0)) &&
        (!has(object.spec.tasks) || [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15].all(i, i >=
        size(object.spec.tasks) || !has(object.spec.tasks[i].policies) || object.spec.tasks[i].policies.all(p,
        p.?exitCode.orValue(1) != 0)))
    - message: "spec.policies: two policies have the same event"
      expression: >-
        oldObject != null || !has(object.spec.policies) || ['*', 'PodFailed', 'PodEvicted', 'PodPending',
        'TaskCompleted', 'TaskFailed', 'Unknown', 'JobUpdated'].all(e, size(object.spec.policies.filter(p,
        ((has(p.event) && p.event == e) || (has(p.events) && e in p.events)))) <= 1)
    - message: "spec.policies: two policies have the same exitCode"
      expression: >-
        oldObject != null || !has(object.spec.policies) || object.spec.policies.all(p, !has(p.exitCode) ||
        object.spec.policies.exists_one(q, has(q.exitCode) && q.exitCode == p.exitCode))
    - message: "spec.policies: the event * leaves no room for another"
      expression: >-
        oldObject != null || !has(object.spec.policies) || !object.spec.policies.exists(p, ((has(p.event) && p.event ==
        '*') || (has(p.events) && '*' in p.events))) || object.spec.policies.all(p, p.?event.orValue('*') == '*' &&
        (!has(p.events) || p.events.all(e, e == '*')))
    - message: "spec.volumes: each needs a volumeClaimName or a volumeClaim"
      expression: >-
        oldObject != null || !has(object.spec.volumes) || object.spec.volumes.all(v, v.?volumeClaimName.orValue('') !=
        '' || has(v.volumeClaim))
    - message: "spec.volumes: two volumes have the same mountPath"
      expression: >-
        oldObject != null || !has(object.spec.volumes) || [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15].all(i,
        i >= size(object.spec.volumes) || object.spec.volumes.exists_one(v, v.mountPath ==
        object.spec.volumes[i].mountPath))
    - message: "spec.networkTopology: has both highestTierAllowed and highestTierName"
      expression: >-
        oldObject != null || !has(object.spec.networkTopology) || !has(object.spec.networkTopology.highestTierAllowed)
        || object.spec.networkTopology.?highestTierName.orValue('') == ''
    - message: "spec.queue: root stands for the whole cluster, and runs no work"
      expression: >-
        oldObject != null || object.spec.?queue.orValue('') != 'root'
    - message: "spec.minAvailable: it is more than the replicas of all tasks"
      expression: >-
        (!has(object.spec.tasks) || object.spec.?minAvailable.orValue(0) <= object.spec.tasks.map(t,
        t.?replicas.orValue(0)).sum()) || (oldObject != null && !(!has(oldObject.spec.tasks) ||
        oldObject.spec.?minAvailable.orValue(0) <= oldObject.spec.tasks.map(t, t.?replicas.orValue(0)).sum()))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: muster-jobs
spec:
  policyName: muster-jobs
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: muster-queues
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [scheduling.volcano.sh], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [queues]}
  validations:
    - message: "spec.guarantee: it is more than spec.deserved"
      expression: >-
        object.?spec.?guarantee.?resource.orValue({}).all(name, !object.spec.?deserved[?name].hasValue() ||
        quantity(string(object.spec.guarantee.resource[name])).compareTo(quantity(string(object.spec.deserved[name])))
        <= 0) || (oldObject != null && !oldObject.?spec.?guarantee.?resource.orValue({}).all(name,
        !oldObject.spec.?deserved[?name].hasValue() ||
        quantity(string(oldObject.spec.guarantee.resource[name])).compareTo(quantity(string(oldObject.spec.deserved[name])))
        <= 0))
    - message: "spec.guarantee: it is more than spec.capability"
      expression: >-
        object.?spec.?guarantee.?resource.orValue({}).all(name, !object.spec.?capability[?name].hasValue() ||
        quantity(string(object.spec.guarantee.resource[name])).compareTo(quantity(string(object.spec.capability[name])))
        <= 0 || (name in ['cpu', 'memory'] && sign(quantity(string(object.spec.capability[name]))) == 0)) || (oldObject
        != null && !oldObject.?spec.?guarantee.?resource.orValue({}).all(name,
        !oldObject.spec.?capability[?name].hasValue() ||
        quantity(string(oldObject.spec.guarantee.resource[name])).compareTo(quantity(string(oldObject.spec.capability[name])))
        <= 0 || (name in ['cpu', 'memory'] && sign(quantity(string(oldObject.spec.capability[name]))) == 0)))
    - message: "spec.deserved: it is more than spec.capability"
      expression: >-
        object.?spec.?deserved.orValue({}).all(name, !object.spec.?capability[?name].hasValue() ||
        quantity(string(object.spec.deserved[name])).compareTo(quantity(string(object.spec.capability[name]))) <= 0 ||
        (name in ['cpu', 'memory'] && sign(quantity(string(object.spec.capability[name]))) == 0)) || (oldObject != null
        && !oldObject.?spec.?deserved.orValue({}).all(name, !oldObject.spec.?capability[?name].hasValue() ||
        quantity(string(oldObject.spec.deserved[name])).compareTo(quantity(string(oldObject.spec.capability[name]))) <=
        0 || (name in ['cpu', 'memory'] && sign(quantity(string(oldObject.spec.capability[name]))) == 0)))
    - message: "spec.parent: a queue cannot be its own parent"
      expression: >-
        oldObject != null || object.?spec.?parent.orValue('') != object.metadata.name
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: muster-queues
spec:
  policyName: muster-queues
  validationActions: [Deny]
