# A collector for Cloudflare to send to, behind a tunnel or proxy that ends TLS. See docs/cloudflare.md.
extensions:
  bearertokenauth:
    token: ${env:AGENTCOL_TOKEN}

receivers:
  otlp:
    protocols:
      http:
        endpoint: ${env:AGENTCOL_LISTEN:-127.0.0.1:4318}
        auth: {authenticator: bearertokenauth}

processors:
  normalize:
    cloudflare: {drop_internal_spans: true, trace_per_turn: true}
  identity:
  redact:
  assemble:
    hold: 5m  # Cloudflare's spans may come minutes after the events of their turn.
  findings:
  truncate:
  health:

exporters:
  otlp_http:
    endpoint: ${env:BACKEND_URL}

service:
  extensions: [bearertokenauth]
  pipelines:
    agents:
      receivers: [otlp]
      processors: [normalize, identity, redact, assemble, findings, truncate, health]
      exporters: [otlp_http]
