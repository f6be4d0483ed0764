#!/bin/sh
# Runs e2e/ on a throwaway kind cluster. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/.."

missing() {
  echo "make e2e-kind needs $1. \`make test\` runs the same tests without it." >&2
  exit 1
}
docker info >/dev/null 2>&1 || missing "a running Docker engine, and there is none"
command -v kind >/dev/null || missing "kind, which is not on the PATH"

name=muster-e2e-$$
KUBECONFIG=$(mktemp)
export KUBECONFIG
trap 'kind delete cluster --name "$name"; rm -f "$KUBECONFIG"' EXIT
trap 'exit 130' INT TERM
kind create cluster --name "$name" --config e2e/kind.yaml
# The tests bring their own nodes. The control plane's static pods run on without this object.
docker exec "$name-control-plane" kubectl --kubeconfig /etc/kubernetes/admin.conf delete node --all
# It would ask for a pod, and make a StorageClass the default.
docker exec "$name-control-plane" kubectl --kubeconfig /etc/kubernetes/admin.conf delete --ignore-not-found \
  --namespace local-path-storage deployments,storageclasses --all
.venv/bin/pytest e2e --throwaway-cluster="$KUBECONFIG" "$@"
