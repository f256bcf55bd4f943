# In front of an OpenTelemetry Collector, which goes on sampling, routing and exporting as before, and sees only clean data.
# Agents send to agentcol on 4317 and 4318, so a Collector on the same host needs other ports.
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
  metrics:

exporters:
  otlp_grpc/collector:
    endpoint: ${env:COLLECTOR_ENDPOINT:-http://127.0.0.1:14317}  # without http://, TLS is on

service:
  pipelines:
    agents:
      receivers: [otlp]
      processors: [normalize, identity, redact, assemble, findings, truncate, health, metrics]
      exporters: [otlp_grpc/collector]
