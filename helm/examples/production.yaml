# kubectl create configmap rooms-v1 --from-file topologies/rooms/topology.sql
# helm install plant helm --values helm/examples/production.yaml --set-file topologies.logins.sql=topologies/logins/topology.sql
image:
  repository: registry.example.com/headrace
kafka:
  brokers: kafka-0.messaging:9093,kafka-1.messaging:9093
  topicPrefix: plant.
  ca: {existingSecret: kafka-ca}
  sasl: {mechanism: SCRAM-SHA-512, existingSecret: headrace-kafka}
redis:
  url: rediss://redis-0.redis.messaging:6379,redis-1.redis.messaging:6379
  ca: {existingSecret: redis-ca}
  auth: {existingSecret: headrace-redis}
console:
  existingSecret: headrace-console

topologies:
  rooms:
    configMap: {name: rooms-v1, key: topology.sql}
    slots: 12
    processes: 2
    resources:
      requests: {cpu: "2", memory: 1536Mi}
      limits: {memory: 2Gi}
    autoscaling: {enabled: true}

monitoring:
  serviceMonitor:
    enabled: true
    labels: {release: kube-prometheus-stack}
  alerts:
    enabled: true
    labels: {release: kube-prometheus-stack}
    runbookUrl: https://docs.example.com/headrace/runbook
  dashboards:
    enabled: true
