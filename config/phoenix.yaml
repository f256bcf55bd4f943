# Arize Phoenix takes traces only. It listens on 4317 too, so start it with PHOENIX_GRPC_PORT=14317.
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
  otlp_http/phoenix:
    endpoint: ${env:PHOENIX_ENDPOINT:-http://127.0.0.1:6006}
    # headers: {authorization: "Bearer ${env:PHOENIX_API_KEY}"}
    signals: [traces]
  dashboard:  # health records are log events, which this backend does not take

service:
  pipelines:
    agents:
      receivers: [otlp]
      processors: [normalize, identity, redact, assemble, findings, truncate, health]
      exporters: [otlp_http/phoenix, dashboard]
