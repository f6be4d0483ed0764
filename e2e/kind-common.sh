# Sourced by the scripts that run on kind. It starts a cluster from the file $config, and deletes it on exit.
missing() {
  echo "This needs $1. \`make test\` runs without it." >&2
  exit 1
}
docker info >/dev/null 2>&1 || missing "a running Docker engine, and there is none"
command -v kind >/dev/null || missing "kind, which is not on the PATH"

name=muster-e2e-$$
KUBECONFIG=$(mktemp)
export KUBECONFIG
trap 'kind delete cluster --name "$name"; rm -f "$KUBECONFIG"' EXIT
trap 'exit 130' INT TERM
kind create cluster --name "$name" --image kindest/node:v1.34.0 --config "$config"
