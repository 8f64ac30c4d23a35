{{- range $name, $topology := include "headrace.topologies" . | fromJson }}
{{- if $topology.autoscaling.enabled }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ $topology.fullname }}
  labels: {{- toYaml $topology.labels | nindent 4 }}
spec:
  scaleTargetRef:
    name: {{ $topology.fullname }}
  # Only running workers report lag, so it never scales to zero by itself.
  minReplicaCount: {{ max 1 $topology.replicas }}
  maxReplicaCount: {{ divf $topology.slots $topology.processes | ceil | max $topology.replicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # Each change moves slots, which then start with a cold cache.
        scaleDown:
          stabilizationWindowSeconds: 600
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ quote $.Values.monitoring.prometheusUrl }}
        query: {{ printf "sum(headrace_lag_records{namespace=%q, topology=%q})" $.Release.Namespace $name | quote }}
        threshold: {{ int $topology.autoscaling.lagRecordsPerPod | quote }}
{{- end }}
{{- end }}
