{{- with .Values.monitoring.alerts }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $.Release.Name }}-alerts
  labels: {{- merge (deepCopy .labels) (include "headrace.labels" $ | fromYaml) | toYaml | nindent 4 }}
spec: {{- $.Files.Get "files/alerts.yml" | replace "docs/runbook.md" .runbookUrl | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- end }}
