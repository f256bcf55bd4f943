# Datadog's direct intake: HTTP and protobuf, delta metrics only, and a size limit for each signal.
# For a site other than US1, set DD_OTLP_ENDPOINT. The wrong site answers 403.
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
    temporality: delta

exporters:
  otlp_http/datadog:
    endpoint: &endpoint ${env:DD_OTLP_ENDPOINT:-https://otlp.datadoghq.com}
    headers:
      dd-api-key: &key ${env:DD_API_KEY}
      dd-otlp-source: ${env:DD_OTLP_SOURCE:-llmobs}  # without it, no span reaches Agent (LLM) Observability
      compute_stats: "true"  # without it, APM has no trace metrics
    signals: [traces]  # the default request size, 2 MiB, is within the limits for traces and logs
  otlp_http/datadog_logs:
    endpoint: *endpoint
    headers: {dd-api-key: *key}
    signals: [logs]
  otlp_http/datadog_metrics:
    endpoint: *endpoint
    headers:
      dd-api-key: *key
      # Of points with equal tags in one second, Datadog keeps the last. The resource tells their senders apart.
      dd-otel-metric-config: '{"resource_attributes_as_tags": true}'
    signals: [metrics]
    temporality: delta
    sending_queue: {max_request_size: 500kB}

service:
  pipelines:
    agents:
      receivers: [otlp]
      processors: [normalize, identity, redact, assemble, findings, truncate, health, metrics]
      exporters: [otlp_http/datadog, otlp_http/datadog_logs, otlp_http/datadog_metrics]
