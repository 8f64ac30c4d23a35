{{/*
What the workers' pods share with the one that runs before an upgrade. It ends inside the container's entry, so that
the caller can add to that. Takes `root`, `name`, `topology`, the `configMap` that holds the file, the `command`, the
`flags` that follow the file, and the number of `processes` that the command runs.
*/}}
{{- define "headrace.pod" -}}
{{- $values := .root.Values }}
{{- $topology := .topology }}
{{- $credentials := include "headrace.credentials" .root | fromJson -}}
automountServiceAccountToken: false
# A Service called headrace-http would set HEADRACE_HTTP_PORT.
enableServiceLinks: false
terminationGracePeriodSeconds: 60
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile:
    type: RuntimeDefault
{{- with $values.image.pullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $topology.nodeSelector }}
nodeSelector: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $topology.tolerations }}
tolerations: {{- toYaml . | nindent 2 }}
{{- end }}
volumes:
  - name: topology
    configMap:
      name: {{ dig "configMap" "name" .configMap $topology | quote }}
  {{- range $folder, $secret := $credentials.secrets }}
  - name: {{ $folder }}
    secret:
      secretName: {{ quote $secret }}
  {{- end }}
  # A view that starts anew lists the keys of its topic here, a partition at a time.
  - name: tmp
    emptyDir:
      sizeLimit: 4Gi
  {{- with $topology.volumes }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
containers:
  - name: {{ .command }}
    image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default .root.Chart.AppVersion) | quote }}
    imagePullPolicy: {{ $values.image.pullPolicy }}
    args:
      - {{ .command }}
      - {{ printf "/etc/headrace/topology/%s" (dig "configMap" "key" "topology.sql" $topology) | quote }}
      {{- range .flags }}
      - {{ quote . }}
      {{- end }}
    env:
      - name: HEADRACE_NAME
        value: {{ quote .name }}
      - name: HEADRACE_BROKERS
        value: {{ quote $values.kafka.brokers }}
      - name: HEADRACE_TOPIC_PREFIX
        value: {{ quote $values.kafka.topicPrefix }}
      {{- toYaml $credentials.env | nindent 6 }}
      - name: HEADRACE_HTTP_HOST
        value: 0.0.0.0
      - name: HEADRACE_HTTP_PORT
        value: "8080"
      - name: HEADRACE_PARTITIONS
        value: {{ int $topology.slots | quote }}
      - name: HEADRACE_PROCESSES
        value: {{ int $topology.processes | quote }}
      - name: HEADRACE_CACHE_MB
        value: {{ int $topology.cacheMb | quote }}
      - name: HEADRACE_LOG_FORMAT
        value: {{ $topology.logFormat }}
      {{- with $topology.env }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
    {{- with $topology.envFrom }}
    envFrom: {{- toYaml . | nindent 6 }}
    {{- end }}
    resources: {{- include "headrace.resources" . | nindent 6 }}
    # So that `kubectl describe pod` shows why it ended.
    terminationMessagePolicy: FallbackToLogsOnError
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities:
        drop: [ALL]
    volumeMounts:
      - name: topology
        mountPath: /etc/headrace/topology
        readOnly: true
      {{- range $folder, $_ := $credentials.secrets }}
      - name: {{ $folder }}
        mountPath: /etc/headrace/{{ $folder }}
        readOnly: true
      {{- end }}
      - name: tmp
        mountPath: /tmp
      {{- with $topology.volumeMounts }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
{{- end }}
