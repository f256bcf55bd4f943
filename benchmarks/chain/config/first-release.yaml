# The default chain of release 0.1.0, with an OTLP backend.
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "${env:GRPC}"}
      http: {endpoint: "${env:HTTP}"}
processors:
  normalize:
  identity:
  redact:
  assemble:
  truncate:
  health:
  metrics:
exporters:
  otlp_http:
    endpoint: ${env:BACKEND}
    retry_on_failure: {max_interval: 2s}  # so that a backlog is soon sent
extensions:
  file_storage: {directory: "${env:DIRECTORY}/data"}
service:
  extensions: [file_storage]
  pipelines:
    agents:
      receivers: [otlp]
      processors: [normalize, identity, redact, assemble, truncate, health, metrics]
      exporters: [otlp_http]
