# One of many laptops behind gateway.yaml. Raw data never leaves the laptop, and health and metrics are made here alone.
receivers:
  otlp:

processors:
  normalize:
  identity:
    user: {from: [user.email, user.id], as: pseudonym}
  redact:
    keys:
      # What names a person, an account or a machine in the telemetry of Claude Code, Codex and Gemini CLI.
      pseudonymize: [user.id, user.account_id, user.account_uuid, organization.id, installation.id, host.name]
  assemble:
  truncate:
  health:
  metrics:
    dimensions: [team]  # from OTEL_RESOURCE_ATTRIBUTES; a team on the gateway's token replaces it

exporters:
  otlp_http/gateway:
    endpoint: ${env:GATEWAY_ENDPOINT}
    headers:
      authorization: Bearer ${env:GATEWAY_TOKEN}
    tls:
      ca_file: ${env:GATEWAY_CA_FILE:-}  # for a private authority
  dashboard:

service:
  pseudonym_key: ${env:AGENTCOL_PSEUDONYM_KEY}  # the same on all, so that one person has one pseudonym
  pipelines:
    agents:
      receivers: [otlp]
      processors: [normalize, identity, redact, assemble, truncate, health, metrics]
      exporters: [otlp_http/gateway, dashboard]
