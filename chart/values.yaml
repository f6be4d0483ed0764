# The image built from this repository's Dockerfile. Empty keeps the name in manifests/deployment.yaml.
image: ""
imagePullSecrets: []
replicas: 2
# More flags for `muster run`, such as --scheduler-name=muster.
args: []
# The text of volcano-scheduler.conf. Empty means muster's default.
# A ConfigMap that this release did not make, such as Volcano's, is used as it is and never changed.
# `helm template` and Argo CD cannot see one: there the chart renders a ConfigMap only if this is set.
configuration: ""
# Merged over the requests and limits in manifests/deployment.yaml.
resources: {}
nodeSelector: {}
tolerations: []
