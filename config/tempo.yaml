# Grafana Tempo takes traces only, and cuts values at 2,048 bytes unless its `max_attribute_bytes` is raised.
receivers:
  otlp:

processors:
  normalize:
  identity:
  redact:
  assemble:
  findings:
  truncate:
    max_value_bytes: 2048  # our cut leaves valid JSON; Tempo's would not
  health:

exporters:
  otlp_http/tempo:
    endpoint: ${env:TEMPO_ENDPOINT:-http://127.0.0.1:14318}
    signals: [traces]
  dashboard:  # health records are log events, which this backend does not take

service:
  pipelines:
    agents:
      receivers: [otlp]
      processors: [normalize, identity, redact, assemble, findings, truncate, health]
      exporters: [otlp_http/tempo, dashboard]
