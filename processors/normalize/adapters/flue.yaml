# `@flue/opentelemetry`, and Flue's tracing on Cloudflare, whose spans come under the platform's scope.
name: flue
match: {$name: [chat *, execute_tool *, invoke_agent*, flue.*], flue.operation.id: "*"}
content_advice: "Leave `content: false` out of the options of Flue's instrumentation."
rules:
  # A subagent has a conversation of its own, and its calls bear its caller's name (flue/node-content).
  - match: {$name: invoke_agent*, flue.task.id: "*"}
    remove: [gen_ai.conversation.id]
  - match: {flue.task.id: "*"}
    fields: &call
      arguments: flue.tool.call.arguments
      result: flue.tool.call.result
      finish_reason: flue.response.finish_reason
    remove: &identity [gen_ai.conversation.id, gen_ai.agent.name, flue.agent.name]
  - match: {flue.instance.id: "*"}
    fields: {<<: *call, agent_id: flue.instance.id}
  # On Cloudflare, only the turn above a call says whether it is a subagent's (flue/workerd-content).
  - fields: *call
    remove: *identity
