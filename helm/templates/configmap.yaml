{{- range $topology := include "headrace.topologies" . | fromJson }}
{{- if $topology.sql }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $topology.fullname }}
  labels: {{- toYaml $topology.labels | nindent 4 }}
data: {{- dict "topology.sql" $topology.sql | toJson | nindent 2 }}
{{- end }}
{{- end }}
