# The daemon's identity, and all that the scheduler writes.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: muster
  namespace: volcano-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster-scheduler
rules:
  - apiGroups: [""]
    resources: [pods/binding, pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods, pods/status]
    verbs: [patch]
  # To stop a pod whose disruption budget refuses an eviction that its queue's policy allows.
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  # To annotate the nodes that are held for a gang, so that no autoscaler removes them.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  # To choose the volume, or its node, for a claim that waits for its first consumer.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [patch]
  # To allocate claims. From Kubernetes 1.36 that also takes `binding`, which has no URL of its own.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims, resourceclaims/status, resourceclaims/binding]
    verbs: [patch, update]
  # For the extended resources that a device class serves.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [create]
  - apiGroups: [scheduling.volcano.sh, scheduling.incubator.k8s.io, scheduling.sigs.dev, scheduling.x-k8s.io, scheduling.k8s.io]
    resources: [podgroups, podgroups/status]
    verbs: [patch]
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues/status]
    verbs: [patch]
  # For the queues `default` and `root`. RBAC cannot limit a creation by name.
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues]
    verbs: [create]
  - apiGroups: [topology.volcano.sh]
    resources: [hypernodes/status]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: muster-scheduler
  namespace: volcano-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  # The saved copy of the last good configuration. The configuration itself is only read.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [volcano-scheduler-configmap-last-good]
    verbs: [patch]
  # Recorded use: the current record, and the ring of archives.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [
      muster-usage,
      muster-usage-0, muster-usage-1, muster-usage-2, muster-usage-3, muster-usage-4, muster-usage-5,
      muster-usage-6, muster-usage-7, muster-usage-8, muster-usage-9, muster-usage-10, muster-usage-11,
      muster-usage-12, muster-usage-13, muster-usage-14, muster-usage-15, muster-usage-16, muster-usage-17,
      muster-usage-18, muster-usage-19, muster-usage-20, muster-usage-21, muster-usage-22, muster-usage-23,
      muster-usage-24, muster-usage-25,
    ]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: muster-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: muster-reader}
subjects: [{kind: ServiceAccount, name: muster, namespace: volcano-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: muster-reader
  namespace: volcano-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: muster-reader}
subjects: [{kind: ServiceAccount, name: muster, namespace: volcano-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: muster-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: muster-scheduler}
subjects: [{kind: ServiceAccount, name: muster, namespace: volcano-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: muster-scheduler
  namespace: volcano-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: muster-scheduler}
subjects: [{kind: ServiceAccount, name: muster, namespace: volcano-system}]
