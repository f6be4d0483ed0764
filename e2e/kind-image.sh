#!/bin/sh
# Builds the image, installs the chart on a throwaway kind cluster, and has muster run Jobs on its real nodes.
set -eu
cd "$(dirname "$0")/.."

config=e2e/kind-image.yaml
. e2e/kind-common.sh

check() {
  "$@" && return
  kubectl get pods,podgroups,events --all-namespaces
  kubectl --namespace volcano-system logs --selector app.kubernetes.io/name=muster --prefix --tail 200
  exit 1
}

run_job() {
  check kubectl --namespace volcano-system rollout status deployment/muster --timeout 3m
  job=$(kubectl create --filename e2e/kind-job.yaml --output name)
  check kubectl wait "$job" --for 'jsonpath={.status.state.phase}=Completed' --timeout 3m
}

docker build --tag muster:kind .
kind load docker-image muster:kind --name "$name"
helm install muster chart --namespace volcano-system --create-namespace --set image=muster:kind
run_job
check kubectl --namespace volcano-system exec deployment/muster -- muster queues

# This hands the Lease over in a rolling update, to pods whose user the image does not know, as on OpenShift.
kubectl --namespace volcano-system patch deployment muster \
  --patch '{"spec": {"template": {"spec": {"securityContext": {"runAsUser": 1000680000}}}}}'
run_job
