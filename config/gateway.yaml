# The one place that holds the backend's token, for many laptops that run gateway-laptop.yaml.
# It has no `findings`, `health` or `metrics`: the laptops have made those records, and a second hop would make them again.
extensions:
  bearertokenauth:
    # A line for each laptop: TOKEN name="Mara Quill" team=data. Take one out, and that laptop is refused.
    filename: ${env:GATEWAY_TOKENS_FILE}
    silent_after: 72h  # `agentcol senders` lists those that have sent nothing for this long
  health_check:

receivers:
  otlp:
    protocols:
      http:
        endpoint: ${env:GATEWAY_LISTEN:-0.0.0.0:4318}
        auth: {authenticator: bearertokenauth}
        tls:
          cert_file: ${env:GATEWAY_CERT_FILE}
          key_file: ${env:GATEWAY_KEY_FILE}

processors:
  redact:  # for a sender that skipped its own; it changes nothing that is clean already

exporters:
  otlp_http/backend:
    endpoint: ${env:BACKEND_ENDPOINT}
    headers:
      authorization: Bearer ${env:BACKEND_TOKEN}
    sending_queue: {max_disk_size: 10GiB}
  dashboard:  # spend by team and person, and findings; beyond loopback it needs a `token`

service:
  extensions: [bearertokenauth, health_check]
  pseudonym_key: ${env:AGENTCOL_PSEUDONYM_KEY}
  pipelines:
    agents:
      receivers: [otlp]
      processors: [redact]
      exporters: [otlp_http/backend, dashboard]
