# Three members, one dashboard for them all, and a broker that is fit for a trial only: see docs/deploy.md.
x-agentcol: &agentcol
  build:
    context: ../..
    dockerfile: deploy/docker/Dockerfile
    args: {EXTRAS: "[kafka]"}
  tmpfs: [/tmp]
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on: [kafka]

services:
  # On this network the name `member` stands for all of them. Each also gets free ports on the host.
  member:
    <<: *agentcol
    deploy: {replicas: 3}
    command: [run, --config, /etc/agentcol/agentcol.yaml]
    environment:
      KAFKA_BROKERS: kafka:9092
      AGENTCOL_TOKEN: ${AGENTCOL_TOKEN:?set it to 16 or more random characters}
      AGENTCOL_PSEUDONYM_KEY: ${AGENTCOL_PSEUDONYM_KEY:?set it to 64 random hex digits, and keep it}
    ports: ["127.0.0.1::4317", "127.0.0.1::4318"]
    volumes: ["./agentcol.yaml:/etc/agentcol/agentcol.yaml:ro"]

  dashboard:
    <<: *agentcol
    command: [run, --config, /etc/agentcol/agentcol.yaml]
    environment:
      KAFKA_BROKERS: kafka:9092
      DASHBOARD_LISTEN: 0.0.0.0:4319
      DASHBOARD_TOKEN: ${AGENTCOL_TOKEN}
    ports: ["127.0.0.1:4319:4319"]
    volumes: ["../../config/cluster-dashboard.yaml:/etc/agentcol/agentcol.yaml:ro", "dashboard:/var/lib/agentcol"]

  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes: ["kafka:/var/lib/kafka/data"]

volumes:
  dashboard:
  kafka:
