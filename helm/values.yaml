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
  # When empty: SASL_SSL with `sasl`, SSL with only certificates, and otherwise as `existingSecret` says, or PLAINTEXT.
  securityProtocol: ""
  # The authority that signed the brokers' certificates, if it is your own.
  ca:
    existingSecret: ""
    secretKey: ca.crt
  # PEM files, as in a Secret of type kubernetes.io/tls.
  clientCertificate:
    existingSecret: ""
    certificateKey: tls.crt
    privateKeyKey: tls.key
    # For a private key that is encrypted.
    passwordKey: ""
  sasl:
    # SCRAM-SHA-256, SCRAM-SHA-512, PLAIN or OAUTHBEARER.
    mechanism: ""
    # It holds the user's name and password, or for OAUTHBEARER the client's id and secret.
    existingSecret: ""
    usernameKey: username
    passwordKey: password
    # For a Secret that holds only the password.
    username: ""
    oauth:
      tokenEndpointUrl: ""
      scope: ""
      clientIdKey: client-id
      clientSecretKey: client-secret
  # A Secret with any librdkafka settings, one `name=value` a line. The values above override them.
  existingSecret: ""
  secretKey: client.properties

redis:
  # One server:   redis://redis:6379, or rediss:// for TLS
  # A cluster:    redis://redis-0.redis:6379,redis-1.redis:6379     any of its nodes, or a Service for them
  # Sentinels:    redis+sentinel://sentinel-0.sentinel:26379,sentinel-1.sentinel:26379/PRIMARY
  url: redis://redis:6379
  auth:
    existingSecret: ""
    passwordKey: password
    # For an ACL user.
    username: ""
  # For Sentinels with a password of their own.
  sentinelAuth:
    existingSecret: ""
    passwordKey: password
    username: ""
  # The next two are as for Kafka, and need a URL that begins with `rediss`.
  ca:
    existingSecret: ""
    secretKey: ca.crt
  clientCertificate:
    existingSecret: ""
    certificateKey: tls.crt
    privateKeyKey: tls.key
  # A Secret that holds the whole URL, with its password. It takes the place of `url`.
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
#    # For one upgrade: the queries, tables and views whose state the changed file may delete.
#    reset: [peak]
#    # For one upgrade of a stopped topology: move its state to the number of `slots` first. It runs with the workers'
#    # login, which must be allowed to create and delete the app's topics.
#    rescale: true

worker:
  # 0 stops the topology, also with autoscaling.
  replicas: 2
  # Worker processes in each pod. Each uses up to one core and has a cache of its own.
  processes: 1
  # At most this many processes get work. After a topology's first start, only a `rescale` changes it.
  slots: 6
  cacheMb: 256
  logFormat: json
  # More flags for `headrace worker`.
  args: []
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  # For each process, `auto` requests 500m and 768Mi and allows 1Gi. A larger `cacheMb` adds to both amounts of memory.
  # Under a limit that you set, an `auto` request stays at 500m or 768Mi, so set it too.
  resources:
    requests: {cpu: auto, memory: auto}
    limits: {memory: auto}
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
