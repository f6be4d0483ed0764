{{- /* Renders what manifests/kustomization.yaml lists, in the release's namespace and with the values applied. */}}
{{- range $file := (.Files.Get "manifests/kustomization.yaml" | fromYaml).resources }}
{{- $text := $.Files.Get (print "manifests/" $file) | replace "volcano-system" (quote $.Release.Namespace) }}
{{- range $document := splitList "\n---\n" $text }}
{{- $object := fromYaml $document }}
{{- $wanted := ne $object.kind "Namespace" }}

{{- if eq $object.kind "Deployment" }}
  {{- $pod := $object.spec.template.spec }}
  {{- $container := first $pod.containers }}
  {{- $_ := set $object.spec "replicas" $.Values.replicas }}
  {{- $_ = mergeOverwrite $pod (pick $.Values "imagePullSecrets" "nodeSelector" "tolerations") }}
  {{- $_ = mergeOverwrite $container.resources $.Values.resources }}
  {{- $_ = set $container "image" ($.Values.image | default $container.image) }}
  {{- $configmap := printf "--configmap=%s/volcano-scheduler-configmap" $.Release.Namespace }}
  {{- $_ = set $container "args" (concat $container.args (list $configmap) $.Values.args) }}
{{- end }}

{{- if eq $object.kind "ConfigMap" }}
  {{- $found := lookup "v1" "ConfigMap" $.Release.Namespace $object.metadata.name }}
  {{- $owner := dig "metadata" "annotations" "meta.helm.sh/release-name" "" $found }}
  {{- $theirs := and $found (ne $owner $.Release.Name) }}
  {{- /* Under `helm template` and Argo CD a lookup finds nothing, so Volcano's ConfigMap may be there unseen. */}}
  {{- $connected := lookup "v1" "Namespace" "" "kube-system" }}
  {{- $wanted = and (not $theirs) (or $connected $.Values.configuration) }}
  {{- if $.Values.configuration }}
    {{- if $theirs }}
      {{- fail (printf "configuration is set, but the ConfigMap %s is not this release's: edit it instead" $object.metadata.name) }}
    {{- end }}
    {{- $_ := set $object.data "volcano-scheduler.conf" $.Values.configuration }}
  {{- end }}
{{- end }}

{{- if $wanted }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
{{- end }}
