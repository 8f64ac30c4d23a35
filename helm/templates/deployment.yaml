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
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: worker
          image: {{ printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            - worker
            - {{ printf "/etc/headrace/topology/%s" (dig "configMap" "key" "topology.sql" $topology) | quote }}
            {{- range $topology.args }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: HEADRACE_NAME
              value: {{ quote $name }}
            - name: HEADRACE_BROKERS
              value: {{ quote $.Values.kafka.brokers }}
            - name: HEADRACE_TOPIC_PREFIX
              value: {{ quote $.Values.kafka.topicPrefix }}
            {{- if $.Values.kafka.existingSecret }}
            - name: HEADRACE_KAFKA_CONFIG
              value: {{ printf "/etc/headrace/kafka/%s" $.Values.kafka.secretKey | quote }}
            {{- end }}
            - name: HEADRACE_REDIS
              {{- if $.Values.redis.existingSecret }}
              valueFrom:
                secretKeyRef:
                  name: {{ quote $.Values.redis.existingSecret }}
                  key: {{ quote $.Values.redis.secretKey }}
              {{- else }}
              value: {{ quote $.Values.redis.url }}
              {{- end }}
            {{- if $.Values.console.existingSecret }}
            - name: HEADRACE_HTTP_TOKEN
              valueFrom:
                secretKeyRef:
                  name: {{ quote $.Values.console.existingSecret }}
                  key: {{ quote $.Values.console.secretKey }}
            {{- end }}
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
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with $topology.envFrom }}
          envFrom: {{- toYaml . | nindent 12 }}
          {{- end }}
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
          resources: {{- toYaml $topology.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: topology
              mountPath: /etc/headrace/topology
              readOnly: true
            {{- if $.Values.kafka.existingSecret }}
            - name: kafka
              mountPath: /etc/headrace/kafka
              readOnly: true
            {{- end }}
            - name: tmp
              mountPath: /tmp
            {{- with $topology.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: topology
          configMap:
            name: {{ dig "configMap" "name" $topology.fullname $topology | quote }}
        {{- if $.Values.kafka.existingSecret }}
        - name: kafka
          secret:
            secretName: {{ quote $.Values.kafka.existingSecret }}
        {{- end }}
        - name: tmp
          emptyDir:
            sizeLimit: 64Mi
        {{- with $topology.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- toYaml $topology.selector | nindent 14 }}
      {{- with $topology.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $topology.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $topology.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
