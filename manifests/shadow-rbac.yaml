# A read-only identity for `muster run --shadow`. It is no part of the kustomization:
#   kubectl apply -f manifests/reader-rbac.yaml -f manifests/shadow-rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: muster-shadow
  namespace: volcano-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: muster-shadow
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: muster-reader}
subjects: [{kind: ServiceAccount, name: muster-shadow, namespace: volcano-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: muster-shadow
  namespace: volcano-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: muster-reader}
subjects: [{kind: ServiceAccount, name: muster-shadow, namespace: volcano-system}]
