apiVersion: v1
kind: ConfigMap
metadata:
  name: volcano-scheduler-configmap
  namespace: volcano-system
  labels: {muster/shared-with-volcano: "true"}
data:
  volcano-scheduler.conf: |
    # While this is empty, muster uses its default, which packs GPUs. An edit applies at once.
