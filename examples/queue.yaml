# A team that may hold 4 GPUs at most. Of six replicas, four run and two are told about the limit.
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: research
spec:
  weight: 2
  capability: {nvidia.com/gpu: 4}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: notebooks
spec:
  replicas: 6
  selector:
    matchLabels: {app: notebooks}
  template:
    metadata:
      labels: {app: notebooks}
      annotations: {scheduling.volcano.sh/queue-name: research}
    spec:
      schedulerName: volcano
      containers:
        - name: notebook
          image: busybox
          command: [sleep, "86400"]
          resources:
            limits: {nvidia.com/gpu: 1}
