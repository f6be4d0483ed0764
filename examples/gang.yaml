# Four workers that start together or not at all. Any controller's pods can join a PodGroup in this way.
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata:
  name: train
spec:
  minMember: 4
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  parallelism: 4
  completions: 4
  template:
    metadata:
      labels: {app: train}
      annotations: {scheduling.k8s.io/group-name: train}
    spec:
      schedulerName: volcano
      restartPolicy: Never
      containers:
        - name: worker
          image: busybox
          command: [sleep, "600"]
          resources:
            requests: {cpu: "1"}
