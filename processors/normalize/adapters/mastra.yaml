name: mastra
match: {$scope: "@mastra/*"}
content_advice: Leave `hideInput` and `hideOutput` out of the tracing options.
content: {mastra.*.input: messages, mastra.*.output: messages, mastra.log.*: messages}
rules:
  - match: {gen_ai.operation.name: invoke_agent}
    fields: {request: mastra.agent_run.input, response: mastra.agent_run.output}
  # The exception's event has the real type.
  - match: {gen_ai.operation.name: [chat, execute_tool], error.type: unknown}
    remove: [error.type]
  - match: {gen_ai.operation.name: [chat, embeddings, execute_tool, invoke_workflow]}
  - match: {mastra.span.type: "*"}
    operation: step
  - operation: housekeeping
