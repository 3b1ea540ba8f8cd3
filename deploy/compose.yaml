# Kafka, two workers and a replayed stream:   docker compose -f deploy/compose.yaml up --build
# With Prometheus and Grafana as well:        docker compose -f deploy/compose.yaml --profile monitoring up --build
# The results, from the host:                 panewise watch --brokers 127.0.0.1:9092 --topic itemsets
name: panewise

x-panewise: &panewise
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["kernels:/var/cache/panewise"]
  depends_on:
    topic:
      condition: service_completed_successfully

services:
  kafka:
    image: &kafka-image apache/kafka:4.1.2
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://:19093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:19093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 20s
      retries: 12

  # A worker never creates its input.
  topic:
    image: *kafka-image
    entrypoint: [/opt/kafka/bin/kafka-topics.sh]
    command: --bootstrap-server kafka:19092 --create --if-not-exists --topic orders --partitions 4
    depends_on:
      kafka:
        condition: service_healthy

  worker:
    <<: *panewise
    restart: unless-stopped
    stop_grace_period: 30s
    deploy:
      replicas: 2
    environment:
      PANEWISE_BROKERS: kafka:19092
      PANEWISE_INPUT: orders
      PANEWISE_OUTPUT: itemsets
      PANEWISE_GROUP: panewise
      PANEWISE_MIN_SUPPORT: 0.5%
      PANEWISE_HTTP: 0.0.0.0:9464
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:9464/healthz')"]
      interval: 15s
      start_period: 60s

  replay:
    <<: *panewise
    init: true
    entrypoint: [sh, -c]
    command:
      - panewise generate --transactions 10000000 --drift 0.01 | panewise replay - --topic orders --rate 5000
    environment:
      PANEWISE_BROKERS: kafka:19092

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro"]

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [prometheus]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/panewise.json
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/panewise.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/panewise.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/panewise.json:ro

volumes:
  kafka:
  kernels:
