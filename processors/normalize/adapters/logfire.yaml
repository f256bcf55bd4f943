name: logfire
match: {$scope: [logfire.openai, logfire.anthropic, logfire.openai_agents]}
records: [spans]
rules:
  # The OpenAI Agents SDK. A span's name is the template of its message (logfire/basic-agents).
  - match: {$name: "OpenAI Agents trace: *"}
    operation: invoke_workflow
    fields:
      workflow: name
      conversation: {from: group_id, values: {"null": null}}
  - match: {$name: "Agent run: *"}
    operation: invoke_agent
    fields: {agent: name}
  - match: {$name: "Function: *"}
    operation: execute_tool
    fields:
      tool: name
      arguments: {from: input, values: {"null": null}}
      result: {from: output, values: {"null": null}}
      error: error.message
  - match: {$scope: logfire.openai_agents, $name: [Responses API *, Chat completion *]}
    operation: chat
    fields:
      request: {from: [raw_input, input], values: {"null": null}}
      response: {from: [response, output], values: {"null": null}}
      instructions: response.instructions
      tools: response.tools
      usage: usage
    content: {request_data: messages}
    remove: [events]
  - match: {$scope: logfire.openai_agents}
    operation: step
    fields: {agent: agent_name}
  # A streamed call is two spans: the request, without an outcome, and then this one of no length (logfire/other).
  - match: {$name: streaming response *}
    fields:
      duration: {from: duration, unit: s}
    attributes:
      gen_ai.request.stream: {default: true}
  - match: {gen_ai.usage.input_tokens: "*"}
  - match: {gen_ai.response.id: "*"}
  - match: {$events.exception.exception.type: "*"}
  - match: {gen_ai.operation.name: [chat, text_completion]}
    operation: step
    remove: [gen_ai.input.messages, gen_ai.system_instructions, gen_ai.tool.definitions]
  - {}
