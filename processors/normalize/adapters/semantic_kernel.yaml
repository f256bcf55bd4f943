name: semantic-kernel
match: {$scope: semantic_kernel.*}
content_advice: >-
  Set `SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE` to `true`, and export the logs of
  `semantic_kernel` at level INFO.
rules:
  # Only this line of its log has the cached and the reasoning tokens (semantic-kernel/basic).
  - match: {$scope: "*.open_ai_handler", $body: "OpenAI usage: *"}
    operation: chat
    stage: details
    fields:
      cache_read_tokens: {from: $body, pattern: 'cached_tokens=(\d+)'}
      reasoning_tokens: {from: $body, pattern: 'reasoning_tokens=(\d+)'}
  - match: {$body: "Calling * function with args: *"}
    operation: housekeeping
    content: {$body: tools}
  - match: {$name: AutoFunctionInvocationLoop}
    operation: step
  # Unless the application gives one, the id is new in each process.
  - match: {gen_ai.agent.id: "????????-????-????-????-????????????"}
    remove: [gen_ai.agent.id]
  - match: {gen_ai.operation.name: [chat*, text*]}
    awaits: messages
  - match: {$name: "*"}
