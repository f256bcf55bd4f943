# No content at all: what is left is names, ids, times, counts, cost and health. Loops still show, by their fingerprints.
# Add a backend with `--to URL`.
receivers:
  otlp:

processors:
  normalize:
  identity:
  redact:
    store: {messages: false, tools: false, reasoning: false, errors: false, bodies: false}
    keys:
      allow: [service.*, deployment.*]  # beside those that agentcol needs; every other attribute goes
  assemble:
  findings:
  truncate:
  health:
  metrics:

exporters:
  dashboard:

service:
  pipelines:
    agents:
      receivers: [otlp]
      processors: [normalize, identity, redact, assemble, findings, truncate, health, metrics]
      exporters: [dashboard]
