{{- range $topology := include "headrace.topologies" . | fromJson }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $topology.fullname }}
  labels: {{- toYaml $topology.labels | nindent 4 }}
spec:
  maxUnavailable: {{ $topology.maxUnavailable }}
  # While Kafka or Redis is down no pod is ready, which must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- toYaml $topology.selector | nindent 6 }}
{{- end }}
