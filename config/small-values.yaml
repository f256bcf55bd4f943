# For a backend that cuts each attribute at 2,048 bytes. agentcol cuts first, so JSON stays valid and a list of
# messages still fits its schema. See docs/truncation.md.
#
#   BACKEND_URL=https://otlp.example.com agentcol run --config config/small-values.yaml
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "127.0.0.1:4317"}
      http: {endpoint: "127.0.0.1:4318"}

processors:
  normalize:
  identity:
  redact:
  assemble:
  findings:
  truncate:
    max_value_bytes: 2048
    max_record_bytes: 65536
  health:
  metrics:

exporters:
  otlp_http:
    endpoint: ${env:BACKEND_URL}

service:
  pipelines:
    agents:
      receivers: [otlp]
      processors: [normalize, identity, redact, assemble, findings, truncate, health, metrics]
      exporters: [otlp_http]
