image:
  # Build it from workers/Dockerfile and push it to a registry of yours.
  repository: headrace
  # The chart's appVersion when empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

kafka:
  # HOST:PORT, or several with commas between.
  brokers: kafka:9092
  topicPrefix: ""
  # A Secret with librdkafka settings (TLS, SASL), one `name=value` a line.
  existingSecret: ""
  secretKey: client.properties

redis:
  # For a Redis with no password.
  url: redis://redis:6379
  # A Secret that holds the whole URL. It takes the place of `url`.
  existingSecret: ""
  secretKey: url

console:
  # A Secret that holds the token for the console and the API. Without one, only metrics and probes are served.
  existingSecret: ""
  secretKey: token

# One Deployment for each entry. The key is the app's name: it names its consumer group, topics and Redis keys,
# so changing it starts from nothing. An entry may also override anything under `worker`.
topologies: {}
#  logins:
#    sql: |
#      CREATE SOURCE Logins ...
#  rooms:
#    configMap: {name: rooms-v3, key: topology.sql}
#    replicas: 3

worker:
  replicas: 2
  # Worker processes in each pod. Each uses up to one core and has a cache of its own.
  processes: 1
  # At most this many processes get work. After a topology's first start, only `headrace rescale` changes it.
  slots: 6
  cacheMb: 256
  logFormat: json
  # More flags for `headrace worker`.
  args: []
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  resources:
    requests: {cpu: 500m, memory: 768Mi}
    limits: {memory: 1Gi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Pods that a node drain may take at once.
  maxUnavailable: 1
  # Needs KEDA and the ServiceMonitor. Scales from `replicas` up to one process for each slot.
  autoscaling:
    enabled: false
    lagRecordsPerPod: 50000

monitoring:
  # Where KEDA reads the lag.
  prometheusUrl: http://prometheus-operated.monitoring:9090
  # The next two need the Prometheus Operator. `labels` are those that your Prometheus selects by.
  serviceMonitor:
    enabled: false
    interval: 15s
    labels: {}
  # The rules and dashboards cover every topology that Prometheus scrapes, so turn them on in one release only.
  alerts:
    enabled: false
    labels: {}
    # Where your people can read docs/runbook.md.
    runbookUrl: docs/runbook.md
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboards:
    enabled: false
    labels:
      grafana_dashboard: "1"
