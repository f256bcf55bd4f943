# One dashboard for a whole cluster, whose members have a `kafka` exporter: see deploy/cluster/agentcol.yaml.
# It is no member, and has no processors: the members have done that work. Run one, and keep its data directory.
extensions:
  health_check:

receivers:
  kafka:
    brokers: ${env:KAFKA_BROKERS}
    group_id: agentcol-dashboard
    initial_offset: earliest  # what the members wrote before its first start is shown too

exporters:
  dashboard:
    endpoint: ${env:DASHBOARD_LISTEN:-127.0.0.1:4319}
    token: ${env:DASHBOARD_TOKEN}
    sending_queue: {when_full: refuse}  # a backlog waits in Kafka, so nothing has to be dropped

service:
  extensions: [health_check]
  pipelines:
    agents:
      receivers: [kafka]
      exporters: [dashboard]
