apiVersion: v2
name: muster
description: A batch and gang scheduler for Kubernetes that takes Volcano's YAML unchanged
type: application
version: 0.1.0
appVersion: 0.1.0
