{{- range $topology := include "headrace.topologies" . | fromJson }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $topology.fullname }}
  labels: {{- toYaml $topology.labels | nindent 4 }}
spec:
  # The console works out rates from one worker's counters, so a browser must keep to one pod.
  sessionAffinity: ClientIP
  selector: {{- toYaml $topology.selector | nindent 4 }}
  ports:
    - name: http
      port: 8080
      targetPort: http
{{- end }}
