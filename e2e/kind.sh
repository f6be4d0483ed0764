#!/bin/sh
# Runs e2e/ on a throwaway kind cluster. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/.."

config=e2e/kind.yaml
. e2e/kind-common.sh
# The tests bring their own nodes. The control plane's static pods run on without this object.
docker exec "$name-control-plane" kubectl --kubeconfig /etc/kubernetes/admin.conf delete node --all
# It would ask for a pod, and make a StorageClass the default.
docker exec "$name-control-plane" kubectl --kubeconfig /etc/kubernetes/admin.conf delete --ignore-not-found \
  --namespace local-path-storage deployments,storageclasses --all
.venv/bin/pytest e2e --throwaway-cluster="$KUBECONFIG" "$@"
