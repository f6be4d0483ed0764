# What the controllers need beyond the scheduler's rights. It includes Secrets, for the ssh job plugin, so it is a role
# of its own: leave it out if the daemon runs with its controllers off.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster-controllers
rules:
  - apiGroups: [batch.volcano.sh]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [batch.volcano.sh]
    resources: [cronjobs]
    verbs: [get, list, watch]
  - apiGroups: [batch.volcano.sh]
    resources: [jobs/status, cronjobs/status]
    verbs: [update]
  - apiGroups: [flow.volcano.sh]
    resources: [jobflows, jobtemplates]
    verbs: [get, list, watch]
  - apiGroups: [flow.volcano.sh]
    resources: [jobflows/status, jobtemplates/status]
    verbs: [update]
  - apiGroups: [topology.volcano.sh]
    resources: [hypernodes]
    verbs: [create, patch, delete]
  - apiGroups: [bus.volcano.sh]
    resources: [commands]
    verbs: [get, list, watch, delete]
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [get, create, patch, delete]
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues, queues/status]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [pods, configmaps, secrets]
    verbs: [get, create, patch, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, create, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, create, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # Clusters with the admission plugin OwnerReferencesPermissionEnforcement ask for these before we may name an owner.
  - apiGroups: [batch.volcano.sh, batch]
    resources: [jobs/finalizers]
    verbs: [update]
  - apiGroups: [batch.volcano.sh]
    resources: [cronjobs/finalizers]
    verbs: [update]
  - apiGroups: [flow.volcano.sh]
    resources: [jobflows/finalizers]
    verbs: [update]
  - apiGroups: [apps]
    resources: [replicasets/finalizers, statefulsets/finalizers, daemonsets/finalizers]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: muster-controllers
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: muster-controllers}
subjects:
  - {kind: ServiceAccount, name: muster, namespace: volcano-system}
