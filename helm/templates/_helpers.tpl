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
{{- $flags := $topology.args }}
{{- range $topology.reset }}
{{- $flags = concat $flags (list "--reset" .) }}
{{- end }}
{{- $_ = set $topology "flags" $flags }}
{{- $_ = set $all $name $topology }}
{{- end }}
{{- toJson $all }}
{{- end }}

{{- define "headrace.labels" -}}
app.kubernetes.io/name: headrace
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}
