# A gate for CI: the job fails unless the agent finishes and the project's own check then passes.
#   agentcol exec --config ci.yaml --require completed -- claude -p "Make the tests pass"
receivers:
  otlp:  # `exec` puts it on free loopback ports

processors:
  normalize:
  identity:
  redact:
  assemble:
  findings:
  truncate:
  health:
    contracts:
      - name: ci
        repeats: 4
        wait: {owner: user, due: 5m}
        outcome:
          # Put your own check here. It runs in the job's folder, with PATH and HOME and no other variable.
          - {name: tests, command: [make, test], timeout: 15m}

exporters:
  file: {path: agentcol-telemetry.jsonl}  # keep it as the job's artifact, and read it with `agentcol replay`

service:
  pipelines:
    agents:
      receivers: [otlp]
      processors: [normalize, identity, redact, assemble, findings, truncate, health]
      exporters: [file]
