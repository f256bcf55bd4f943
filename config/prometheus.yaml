# Prometheus takes metrics only, and only cumulative ones. Start it with --web.enable-otlp-receiver.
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
    dimensions: [user.id, {name: team, default: none}]

exporters:
  otlp_http/prometheus:
    endpoint: ${env:PROMETHEUS_URL:-http://127.0.0.1:9090}/api/v1/otlp
    signals: [metrics]
    temporality: cumulative  # Claude Code and Codex send deltas
  dashboard:  # for the traces and the health records

service:
  pipelines:
    agents:
      receivers: [otlp]
      processors: [normalize, identity, redact, assemble, findings, truncate, health, metrics]
      exporters: [otlp_http/prometheus, dashboard]
