# `@flue/opentelemetry`, and Flue's tracing on Cloudflare, whose spans come under the platform's scope.
# A subagent has a conversation of its own, and its calls bear its caller's name (flue/node-content). Those are removed,
# so that the spans take them from the turn above.
name: flue
records: [spans]
content_advice: "Leave `content: false` out of the options of Flue's instrumentation."
rules:
  - match: {$name: invoke_agent*, flue.task.id: "*"}
    remove: [gen_ai.conversation.id]
  - match: {$name: invoke_agent*, flue.instance.id: "*"}
    fields: {agent_id: flue.instance.id}
  - match: {$scope: "@flue/*", flue.task.id: "*"}
    fields: &call
      arguments: flue.tool.call.arguments
      result: flue.tool.call.result
      finish_reason: flue.response.finish_reason
    remove: &identity [gen_ai.conversation.id, gen_ai.agent.name, flue.agent.name]
  - match: {$scope: "@flue/*"}
    fields: {<<: *call, agent_id: flue.instance.id}
  # On Cloudflare, nothing on a call says whether it is a subagent's (flue/workerd-content).
  - match: {$name: execute_tool *, flue.tool.origin: "*"}
    fields: *call
    remove: *identity
  - match: {$name: chat *, flue.usage.total_tokens: "*"}
    fields: *call
    remove: *identity
