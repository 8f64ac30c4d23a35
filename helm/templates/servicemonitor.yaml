{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $.Release.Name }}-workers
  labels: {{- merge (deepCopy .labels) (include "headrace.labels" $ | fromYaml) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: headrace
      app.kubernetes.io/instance: {{ quote $.Release.Name }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ .interval }}
      # The dashboards and alerts select by these two labels.
      relabelings:
        - action: replace
          targetLabel: job
          replacement: headrace
        - action: replace
          targetLabel: topology
          sourceLabels: [__meta_kubernetes_service_label_app_kubernetes_io_component]
{{- end }}
{{- end }}
