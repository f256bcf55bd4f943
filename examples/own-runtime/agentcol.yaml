# Loom is a made-up runtime that writes one JSON line for each thing it does. This file is all that agentcol knows of it.
receivers:
  otlp:
processors:
  normalize:
    mappings:
      - name: loom
        match: {loom: "2.*"}                    # the version, which each of its lines has
        fields:                                 # for every rule that has a use for them
          agent: weaver.role
          agent_id: weaver.seat
          conversation: ticket
          id: seq
          time: {from: at, format: "%d/%m/%Y %H:%M:%S"}
          duration: {from: took, unit: s}
        attributes:
          team: weaver.guild
        rules:
          - match: {beat: pickup}
            operation: invoke_agent
            stage: start
            fields: {input: ask}
          - match: {beat: handback}
            operation: invoke_agent
            stage: end
            fields:
              output: answer
              error: {from: verdict, values: {fine: null}}
          - match: {beat: ponder}
            operation: chat
            fields:
              model: brain
              provider: {default: openai}
              input_tokens: {sum: [bill.fresh, bill.reused]}    # `bill` is JSON in a string
              cache_read_tokens: bill.reused
              output_tokens: bill.spoken
              cost_usd: {from: bill.cents, scale: 0.01}
              output: "drafts[-1].words"
            attributes:
              gen_ai.request.temperature: {from: heat, scale: 0.01}
          - match: {beat: reach}
            operation: execute_tool
            stage: start
            fields: {tool: gadget, call_id: grip, arguments: with}
          - match: {beat: release}
            operation: execute_tool
            stage: end
            fields: {call_id: grip, result: got, error: snag}
          - match: {beat: nod}
            operation: tool_approval
            fields:
              tool: gadget
              call_id: grip
              decision: {from: said, values: {aye: approved, nay: denied}, default: pending}
          - match: {beat: inspect}
            operation: outcome
            fields:
              passed: {from: stamp, values: {green: true, red: false}}
              evidence: note
  identity:
  redact:
  assemble:
  findings:
  truncate:
  health:
exporters:
  debug:
service:
  pipelines:
    agents:
      receivers: [otlp]
      processors: [normalize, identity, redact, assemble, findings, truncate, health]
      exporters: [debug]
