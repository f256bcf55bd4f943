# A pod's containers share loopback, so only the probes' port is open to the cluster.
extensions:
  health_check: {endpoint: "0.0.0.0:13133"}

receivers:
  otlp:
    max_bytes_in_flight: 64MiB  # for the container's memory limit

processors:
  normalize:
  identity:
  redact:
  assemble:
  findings:
  truncate:
  health:
  metrics:

exporters:
  otlp_http/backend:
    endpoint: ${env:BACKEND_ENDPOINT}
    headers:
      authorization: Bearer ${env:BACKEND_TOKEN}
    sending_queue: {max_disk_size: 1GiB}  # within the volume's sizeLimit

service:
  extensions: [health_check]
  pseudonym_key: ${env:AGENTCOL_PSEUDONYM_KEY}
  pipelines:
    agents:
      receivers: [otlp]
      processors: [normalize, identity, redact, assemble, findings, truncate, health, metrics]
      exporters: [otlp_http/backend]
