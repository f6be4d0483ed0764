apiVersion: v1
kind: Namespace
metadata:
  name: volcano-system
  labels: {muster/shared-with-volcano: "true"}
