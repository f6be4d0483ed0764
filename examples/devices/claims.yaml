# A gang whose members each claim two GPUs, and two notebooks that share one card.
# Try it with `muster sandbox --devices`.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: two-gpus}
spec:
  spec:
    devices:
      requests:
        - name: gpus
          exactly:
            deviceClassName: gpu.example.com
            count: 2
            selectors:
              - cel: {expression: "!device.allowMultipleAllocations"}
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: claims}
spec:
  schedulerName: volcano
  tasks:
    - name: worker
      replicas: 4
      template:
        metadata:
          labels: {app: claims}
        spec:
          restartPolicy: Never
          resourceClaims: [{name: gpus, resourceClaimTemplateName: two-gpus}]
          containers:
            - name: main
              image: busybox
              resources:
                requests: {cpu: 1}
                claims: [{name: gpus}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: part-of-a-gpu}
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly:
            deviceClassName: gpu.example.com
            selectors:
              - cel: {expression: device.allowMultipleAllocations}
            capacity:
              requests: {memory: 20Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: sharing}
spec:
  replicas: 2
  selector:
    matchLabels: {app: sharing}
  template:
    metadata:
      labels: {app: sharing}
    spec:
      schedulerName: volcano
      resourceClaims: [{name: gpu, resourceClaimTemplateName: part-of-a-gpu}]
      containers:
        - name: main
          image: busybox
          resources:
            requests: {cpu: 1}
            claims: [{name: gpu}]
