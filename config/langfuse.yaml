# Langfuse takes traces only, over HTTP. It groups by `session.id` and `user.id`, which `identity` sets on every span.
#   export LANGFUSE_AUTH=$(printf '%s' "$LANGFUSE_PUBLIC_KEY:$LANGFUSE_SECRET_KEY" | base64 | tr -d '\n')
receivers:
  otlp:

processors:
  normalize:
  identity:
    user: {from: [user.id, user.email], as: pseudonym}
  redact:
  assemble:
  findings:
  truncate:
  health:
  attributes/cost:  # the name under which Langfuse reads a cost
    actions:
      - {action: upsert, key: gen_ai.usage.cost, from_attribute: agentcol.cost.usd}
  # Langfuse takes any span that names a model for a generation, and any that names a tool call for a tool.
  attributes/not_calls:
    include: {match_type: regexp, span_names: [".*"]}
    exclude:
      match_type: regexp
      attributes:
        - key: gen_ai.operation.name
          value: ^(chat|text_completion|generate_content|embeddings|execute_tool|invoke_agent)$
    actions:
      - {action: insert, key: langfuse.observation.type, value: span}

exporters:
  otlp_http/langfuse:
    endpoint: ${env:LANGFUSE_HOST:-https://cloud.langfuse.com}/api/public/otel
    headers:
      authorization: Basic ${env:LANGFUSE_AUTH}
      x-langfuse-ingestion-version: "4"
    signals: [traces]
  dashboard:  # health records are log events, which this backend does not take

service:
  pipelines:
    agents:
      receivers: [otlp]
      processors: [normalize, identity, redact, assemble, findings, truncate, health, attributes/cost, attributes/not_calls]
      exporters: [otlp_http/langfuse, dashboard]
