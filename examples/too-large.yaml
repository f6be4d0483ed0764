# Five workers that each need a whole node of `muster sandbox`, which has four. None is bound.
# `kubectl describe podgroup too-large` says why.
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata:
  name: too-large
spec:
  minMember: 5
---
apiVersion: batch/v1
kind: Job
metadata:
  name: too-large
spec:
  parallelism: 5
  completions: 5
  template:
    metadata:
      labels: {app: too-large}
      annotations: {scheduling.k8s.io/group-name: too-large}
    spec:
      schedulerName: volcano
      restartPolicy: Never
      containers:
        - name: worker
          image: busybox
          command: [sleep, "600"]
          resources:
            limits: {nvidia.com/gpu: 8}
