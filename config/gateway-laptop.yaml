# One of many laptops behind gateway.yaml. No content leaves the laptop; findings, health and metrics are made here alone.
receivers:
  otlp:

processors:
  normalize:
  identity:
    user: {from: [user.email, user.id], as: pseudonym}
  redact:
    # `findings` still reads all of it first. Without this line, redacted content goes to the gateway.
    store: {messages: false, tools: false, errors: false}
    keys:
      # What names a person, an account or a machine in the telemetry of Claude Code, Codex and Gemini CLI.
      pseudonymize: [user.id, user.account_id, user.account_uuid, organization.id, installation.id, host.name]
  assemble:
  findings:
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
      processors: [normalize, identity, redact, assemble, findings, truncate, health, metrics]
      exporters: [otlp_http/gateway, dashboard]
