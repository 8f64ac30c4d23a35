{{- range $name, $topology := include "headrace.topologies" . | fromJson }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $topology.fullname }}
  labels: {{- toYaml $topology.labels | nindent 4 }}
spec:
  {{- if not $topology.autoscaling.enabled }}
  replicas: {{ int $topology.replicas }}
  {{- end }}
  # Workers with different plans never share a group, so a rolling update would wait for ever. The old pods commit
  # and leave, input waits in Kafka, and the new pods go on from the state in Redis.
  strategy:
    type: Recreate
  selector:
    matchLabels: {{- toYaml $topology.selector | nindent 6 }}
  template:
    metadata:
      # Without the chart's version, so that a new chart alone restarts nothing.
      labels: {{- toYaml $topology.selector | nindent 8 }}
      annotations:
        checksum/topology: {{ $topology.sql | default $topology.configMap | toJson | sha256sum | quote }}
        {{- with $topology.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- $pod := dict "root" $ "name" $name "topology" $topology "configMap" $topology.fullname "processes" $topology.processes }}
      {{- include "headrace.pod" (merge $pod (dict "command" "worker" "flags" $topology.flags)) | nindent 6 }}
          ports:
            - name: http
              containerPort: 8080
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- toYaml $topology.selector | nindent 14 }}
      {{- with $topology.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
