# Claude Code on a laptop. Start it with `agentcol exec -- claude`, and watch it at http://127.0.0.1:4319.
receivers:
  otlp:

processors:
  normalize:
  identity:
  redact:
    keys:
      pseudonymize: [user.account_id, user.account_uuid, organization.id]
    # words: {customer: [Initech, Globex]}
  assemble:
  findings:
  truncate:
  health:
  metrics:

exporters:
  # webhook:  # to be told when it loops or waits; add it to the pipeline too
  #   endpoint: ${env:SLACK_WEBHOOK_URL}
  dashboard:

service:
  pipelines:
    agents:
      receivers: [otlp]
      processors: [normalize, identity, redact, assemble, findings, truncate, health, metrics]
      exporters: [dashboard]
