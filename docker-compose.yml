# Headrace on one machine, with sample events: `docker compose up --build`, then open http://localhost:3000.
# `make up` reads the workers and the generator from this file, and runs them without Docker.
name: headrace

x-headrace-image: &headrace-image
  build:
    context: .
    dockerfile: workers/Dockerfile
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-worker: &worker
  <<: *headrace-image
  environment:
    HEADRACE_BROKERS: kafka:19092
    HEADRACE_REDIS: redis://redis:6379
    # For topologies that read or write Avro: `schema.registry = '${HEADRACE_SCHEMA_REGISTRY}'`.
    HEADRACE_SCHEMA_REGISTRY: http://schema-registry:8081
    HEADRACE_PARTITIONS: "6"
    HEADRACE_CACHE_MB: "128"
    HEADRACE_SESSION_TIMEOUT: "10"
    # The consoles stay closed until you set it.
    HEADRACE_HTTP_TOKEN: ${HEADRACE_HTTP_TOKEN:-}
  # An edited topology takes effect on `docker compose restart SERVICE`, with no new image.
  volumes:
    - ./topologies:/opt/headrace/topologies:ro
  # Each replica gets a free port, which `docker compose port SERVICE 8080` prints.
  ports:
    - 127.0.0.1::8080
  stop_grace_period: 1m
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as http; http.urlopen('http://127.0.0.1:8080/readyz')"]
    interval: 5s
    timeout: 5s
    start_period: 2m
  depends_on:
    kafka: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  # A new worker service also needs its name in monitoring/prometheus/prometheus.yml.
  rooms:
    <<: *worker
    command: [worker, topologies/rooms/topology.sql, --name, rooms]
    deploy:
      replicas: 2

  logins:
    <<: *worker
    command: [worker, topologies/logins/topology.sql, --name, logins]

  purchases:
    <<: *worker
    command: [worker, topologies/purchases-json/topology.sql, --name, purchases]

  stock:
    <<: *worker
    command: [worker, topologies/result-sets/topology.sql, --name, stock, --processes, "2"]

  revenue:
    <<: *worker
    command: [worker, topologies/revenue/topology.sql, --name, revenue]

  generator:
    <<: *headrace-image
    entrypoint: [python, -m, stack.generator]
    command: [--rate, "200"]
    environment:
      HEADRACE_BROKERS: kafka:19092
    # The workers create the topics.
    depends_on:
      rooms: {condition: service_healthy}
      logins: {condition: service_healthy}
      purchases: {condition: service_healthy}
      stock: {condition: service_healthy}
      revenue: {condition: service_healthy}

  kafka:
    image: apache/kafka:4.1.1
    ports:
      - 127.0.0.1:9092:9092
    environment:
      # Clients on the host use 127.0.0.1:9092, and containers use kafka:19092.
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://:19093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:19093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # The rest is as in stack/kafka.py.
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS: "1000"
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: "4"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_OFFSETS_TOPIC_SEGMENT_BYTES: "2097152"
      KAFKA_TRANSACTION_ABORT_TIMED_OUT_TRANSACTION_CLEANUP_INTERVAL_MS: "1000"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: "4"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 15s
      start_period: 2m

  redis:
    image: redis:8.10.1
    # It saves nothing: after a restart the workers rebuild it from their changelogs in Kafka.
    command: [redis-server, --maxmemory-policy, noeviction, --save, ""]
    ports:
      - 127.0.0.1:6379:6379
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  schema-registry:
    image: confluentinc/cp-schema-registry:8.2.0
    ports:
      - 127.0.0.1:8081:8081
    environment:
      SCHEMA_REGISTRY_HOST_NAME: schema-registry
      SCHEMA_REGISTRY_LISTENERS: http://0.0.0.0:8081
      SCHEMA_REGISTRY_KAFKASTORE_BOOTSTRAP_SERVERS: kafka:19092
      SCHEMA_REGISTRY_KAFKASTORE_TOPIC_REPLICATION_FACTOR: "1"
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/8081"]
      interval: 5s
      start_period: 2m
    depends_on:
      kafka: {condition: service_healthy}

  prometheus:
    image: quay.io/prometheus/prometheus:v3.13.2
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./monitoring/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, promtool, check, ready]
      interval: 5s
      start_period: 1m

  grafana:
    image: grafana/grafana:12.3.1
    ports:
      - 127.0.0.1:3000:3000
    environment:
      # Grafana would make an administrator with a password that everyone knows.
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/headrace/dashboards/headrace-overview.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./monitoring/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./monitoring/grafana/dashboards:/etc/headrace/dashboards:ro
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 5s
      start_period: 2m
    depends_on:
      prometheus: {condition: service_healthy}

volumes:
  kafka:
  prometheus:
