# Its spans are the calls. Its log events report the same calls again, and by default only they have content.
name: qwen-code
match: {$scope: qwen-code}
content_advice: Set `telemetry.includeSensitiveSpanAttributes` to `true` in `~/.qwen/settings.json`.
fields: {conversation: session.id}
content: {prompt: messages, new_context: messages, response_text: messages, result: messages, metadata: tools}
rules:
  # Named outright, or the estimate in `qwen-code.context.usage` would pass for a failed call's usage.
  - match: {$name: qwen-code.llm_request}
    operation: chat
  - match: {gen_ai.operation.name: "*"}
  - match: {$name: qwen-code.api_request, request_text: "*"}
    operation: chat
    stage: details
    fields: {input: request_text}
  # Without these arguments, a loop could not be seen unless span content is on (qwen-code/edit-content).
  - match: {$name: qwen-code.tool_call, call_id: "*"}
    operation: execute_tool
    stage: start
    fields: {call_id: call_id, tool: function_name, arguments: function_args}
    attributes: {agentcol.mcp.server: mcp_server_name}
  # The first repeats its parent's failure. A hook's span fails where no hook is configured (qwen-code/edit-content).
  - match: {$name: [qwen-code.tool.*, qwen-code.hook]}
    operation: step
    remove: [gen_ai.tool.name]
  - match: {$name: [qwen-code.user_prompt, qwen-code.api_*]}
    operation: heartbeat
  - operation: housekeeping
