# In a container the ports must be open beyond loopback, so they need a token. Add a backend with `--to URL`.
extensions:
  bearertokenauth:
    token: ${env:AGENTCOL_TOKEN}
  health_check:

receivers:
  otlp:
    protocols:
      grpc: {endpoint: "0.0.0.0:4317", auth: {authenticator: bearertokenauth}}
      http: {endpoint: "0.0.0.0:4318", auth: {authenticator: bearertokenauth}}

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
  dashboard:
    endpoint: 0.0.0.0:4319
    token: ${env:AGENTCOL_TOKEN}

service:
  extensions: [bearertokenauth, health_check]
  pipelines:
    agents:
      receivers: [otlp]
      processors: [normalize, identity, redact, assemble, findings, truncate, health, metrics]
      exporters: [dashboard]
