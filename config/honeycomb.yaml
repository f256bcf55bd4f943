# Honeycomb takes all three signals. Its limits on an event are 64 kB a string, 2,000 fields and 1 MB in all.
receivers:
  otlp:

processors:
  normalize:
  identity:
  redact:
  assemble:
  findings:
  truncate:
    max_value_bytes: 60kB
    max_record_bytes: 900kB
  health:
  metrics:

exporters:
  otlp_http/honeycomb:
    endpoint: ${env:HONEYCOMB_ENDPOINT:-https://api.honeycomb.io}
    headers:
      x-honeycomb-team: ${env:HONEYCOMB_API_KEY}
      x-honeycomb-dataset: agents  # for the metrics

service:
  pipelines:
    agents:
      receivers: [otlp]
      processors: [normalize, identity, redact, assemble, findings, truncate, health, metrics]
      exporters: [otlp_http/honeycomb]
