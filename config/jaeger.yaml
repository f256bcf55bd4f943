# Jaeger takes traces only. It runs on other ports here, since agentcol has 4317 and 4318.
receivers:
  otlp:

processors:
  normalize:
  identity:
  redact:
  assemble:
  findings:
  truncate:
  health:

exporters:
  otlp_grpc/jaeger:
    endpoint: ${env:JAEGER_ENDPOINT:-http://127.0.0.1:14317}
    signals: [traces]
  dashboard:  # health records are log events, which this backend does not take

service:
  pipelines:
    agents:
      receivers: [otlp]
      processors: [normalize, identity, redact, assemble, findings, truncate, health]
      exporters: [otlp_grpc/jaeger, dashboard]
