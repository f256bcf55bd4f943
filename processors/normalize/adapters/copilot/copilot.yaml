# Its spans follow the conventions. A command's failure is only in `process.exit.code`, which the general path reads.
name: copilot-cli
match: {$scope: github.copilot}
content_advice: Start Copilot CLI with `OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true`.
content: {github.copilot.tool.parameters.*: tools}
rules:
  # Only a subagent's turn and tool calls have a name, so the rest is the main agent's (copilot-cli/subagent).
  - match: {github.copilot.initiator: sub-agent}
  - match: {gen_ai.operation.name: [invoke_agent, chat, execute_tool]}
    fields: {agent: [gen_ai.agent.name, service.name]}
  - match: {gen_ai.operation.name: "*"}
  - operation: housekeeping
