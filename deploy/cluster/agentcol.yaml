# Every member of a cluster runs this file. Add a backend with `--to URL`.
extensions:
  bearertokenauth:
    token: ${env:AGENTCOL_TOKEN}
  health_check: {endpoint: "0.0.0.0:13133"}

receivers:
  otlp:
    max_bytes_in_flight: 64MiB  # for the container's memory limit
    protocols:
      grpc: {endpoint: "0.0.0.0:4317", auth: {authenticator: bearertokenauth}}
      http: {endpoint: "0.0.0.0:4318", auth: {authenticator: bearertokenauth}}

processors:
  normalize:
  identity:
  redact:
  assemble:
  findings:
  truncate:
  health:
  metrics:

exporters:
  kafka:  # for config/cluster-dashboard.yaml
    brokers: ${env:KAFKA_BROKERS}
    signals: [traces, logs]
    producer: {compression: zstd}

service:
  extensions: [bearertokenauth, health_check]
  pseudonym_key: ${env:AGENTCOL_PSEUDONYM_KEY}
  cluster:
    brokers: ${env:KAFKA_BROKERS}  # such as [kafka-0:9092, kafka-1:9092]
  pipelines:
    agents:
      receivers: [otlp]
      processors: [normalize, identity, redact, assemble, findings, truncate, health, metrics]
      exporters: [kafka]
