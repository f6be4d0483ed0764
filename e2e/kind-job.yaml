# Two containers that really run. They succeed only if each can look up the other's name, as the svc plugin promises.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  generateName: peers-
spec:
  plugins: {svc: []}
  tasks:
    - name: peer
      replicas: 2
      template:
        spec:
          restartPolicy: Never
          activeDeadlineSeconds: 120
          containers:
            - name: main
              image: muster:kind
              command: [sh, -ec]
              args:
                - |
                  hosts=$(cat /etc/volcano/peer.host)
                  for host in $hosts; do until getent hosts "$host"; do sleep 1; done; done
                  sleep 40  # A finished pod loses its name, and the cluster's DNS remembers a miss for 30 s.
              resources:
                requests: {cpu: 50m}
