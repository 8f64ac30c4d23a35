{{- /*
Runs before an upgrade touches anything. If the new pods would refuse to start, the upgrade fails and the old ones go on.
*/}}
{{- range $name, $topology := include "headrace.topologies" . | fromJson }}
{{- if or $topology.rescale $topology.replicas $topology.autoscaling.enabled }}
{{- $job := printf "%s-upgrade" $topology.fullname }}
{{- if gt (len $job) 63 }}
{{- $job = printf "%s-%s" (trunc 54 $job) (sha256sum $job | trunc 8) }}
{{- end }}
{{- $hooks := "pre-upgrade,pre-rollback" }}
{{- $pod := dict "root" $ "name" $name "topology" $topology "configMap" (printf "%s.next" $job) "processes" 1 }}
{{- $_ := merge $pod (dict "command" "worker" "flags" (append $topology.flags "--dry-run")) }}
{{- if $topology.rescale }}
{{- $hooks = "pre-upgrade" }}
{{- $_ = set $pod "command" "rescale" }}
{{- $_ = set $pod "flags" (list "--partitions" (int $topology.slots)) }}
{{- end }}
{{- /* No selector of the workers' may match this pod. */}}
{{- $labels := merge (dict "app.kubernetes.io/name" "headrace-upgrade") $topology.labels }}
{{- if $topology.sql }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $pod.configMap }}
  labels: {{- toYaml $labels | nindent 4 }}
  annotations:
    helm.sh/hook: {{ $hooks }}
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data: {{- dict "topology.sql" $topology.sql | toJson | nindent 2 }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $job }}
  labels: {{- toYaml $labels | nindent 4 }}
  annotations:
    helm.sh/hook: {{ $hooks }}
    # One that failed stays, for its log.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {{- toYaml $labels | nindent 8 }}
      {{- with $topology.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      restartPolicy: Never
      {{- with $topology.affinity.nodeAffinity }}
      affinity:
        nodeAffinity: {{- toYaml . | nindent 10 }}
      {{- end }}
      {{- include "headrace.pod" $pod | nindent 6 }}
{{- end }}
{{- end }}
