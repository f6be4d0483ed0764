# A Volcano Job: muster makes its PodGroup and pods, and gives each pod what PyTorch needs to find the others.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: pytorch
spec:
  plugins: {pytorch: []}
  policies:
    - {event: PodEvicted, action: RestartJob}
  tasks:
    - name: master
      replicas: 1
      template: &template
        metadata:
          labels: {app: pytorch}
        spec:
          restartPolicy: Never
          containers:
            - name: trainer
              image: busybox
              command: [sh, -c, 'echo "rank $RANK of $WORLD_SIZE"; sleep 600']
              resources:
                limits: {nvidia.com/gpu: 2}
    - name: worker
      replicas: 3
      template: *template
