# The collector of `agentcol demo`. The command chooses the ports, and a temporary data directory.
receivers:
  otlp:
    protocols:
      http: {endpoint: "127.0.0.1:0"}

processors:
  normalize:
    claude_code: {hook_content: true}
  identity:
  redact:
  assemble:
  findings:
  truncate:
  health:
    interval: 3s
    contracts:
      - name: with-heartbeat
        match: {gen_ai.agent.name: invoice-sync}
        heartbeat: 10s
      - name: on-a-budget
        match: {gen_ai.agent.name: market-research}
        progress: reported
        max_cost_without_progress: 2.00

exporters:
  dashboard:

service:
  pipelines:
    agents:
      receivers: [otlp]
      processors: [normalize, identity, redact, assemble, findings, truncate, health]
      exporters: [dashboard]
