# The CRDs are not listed, so that applying this never replaces Volcano's: `kubectl create -f crds/`.
# Keep this to a list of files. The Helm chart and the sandbox read it too.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - reader-rbac.yaml
  - scheduler-rbac.yaml
  - controllers-rbac.yaml
  - admission-policy.yaml
  - validation-policy.yaml
  - flowcontrol.yaml
  - configmap.yaml
  - deployment.yaml
