{{/*
Every topology's settings by name, as JSON: `worker` with the topology's own entry laid over it, its names and its flags.
*/}}
{{- define "headrace.topologies" -}}
{{- $all := dict }}
{{- range $name, $own := .Values.topologies }}
{{- $topology := mergeOverwrite (deepCopy $.Values.worker) (deepCopy $own) }}
{{- $fullname := printf "%s-%s" $.Release.Name $name }}
{{- if gt (len $fullname) 63 }}
{{- fail (printf "%s is longer than the 63 characters of a Service's name: shorten the release's or the topology's" $fullname) }}
{{- end }}
{{- $selector := dict "app.kubernetes.io/name" "headrace" "app.kubernetes.io/instance" $.Release.Name "app.kubernetes.io/component" $name }}
{{- $_ := set $topology "fullname" $fullname }}
{{- $_ = set $topology "selector" $selector }}
{{- $_ = set $topology "labels" (merge (include "headrace.labels" $ | fromYaml) $selector) }}
{{- /* An autoscaler would keep one pod running. */}}
{{- if eq (toString $topology.replicas) "0" }}
{{- $_ = set $topology "autoscaling" (dict "enabled" false) }}
{{- end }}
{{- $flags := $topology.args }}
{{- range $topology.reset }}
{{- $flags = concat $flags (list "--reset" .) }}
{{- end }}
{{- $_ = set $topology "flags" $flags }}
{{- $_ = set $all $name $topology }}
{{- end }}
{{- toJson $all }}
{{- end }}

{{/*
A container's resources, with an amount for each `auto`. Takes the `topology` and the number of `processes`.
*/}}
{{- define "headrace.resources" -}}
{{- $resources := deepCopy (.topology.resources | default dict) }}
{{- $requests := $resources.requests | default dict }}
{{- $limits := $resources.limits | default dict }}
{{- $cacheMb := max 256 .topology.cacheMb }}
{{- $scaled := dict "cpu" (printf "%dm" (mul .processes 500)) "memory" (printf "%dMi" (mul .processes (add $cacheMb 512))) }}
{{- range $kind, $least := dict "cpu" "500m" "memory" "768Mi" }}
{{- if eq (toString (get $requests $kind)) "auto" }}
{{- /* Kubernetes refuses a request above the limit. */}}
{{- $isLimited := ne (toString (get $limits $kind | default "auto")) "auto" }}
{{- $_ := set $requests $kind (ternary $least (get $scaled $kind) $isLimited) }}
{{- end }}
{{- end }}
{{- if eq (toString $limits.memory) "auto" }}
{{- $_ := set $limits "memory" (printf "%dMi" (mul .processes (add $cacheMb 768))) }}
{{- end }}
{{- toYaml $resources }}
{{- end }}

{{- define "headrace.labels" -}}
app.kubernetes.io/name: headrace
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}
