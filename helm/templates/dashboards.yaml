{{- with .Values.monitoring.dashboards }}
{{- if .enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-dashboards
  labels: {{- merge (deepCopy .labels) (include "headrace.labels" $ | fromYaml) | toYaml | nindent 4 }}
data: {{- ($.Files.Glob "files/dashboards/*.json").AsConfig | nindent 2 }}
{{- end }}
{{- end }}
