# Each version of its format. The first ones name the operation of model calls alone.
name: pydantic-ai
match: {$scope: pydantic-ai}
records: [spans]
content_advice: Leave `include_content` on in `InstrumentationSettings`.
content:
  metadata: messages
  pydantic_ai.instructions: messages
  pydantic_ai.tool.deferral.metadata: tools
rules:
  - match: {gen_ai.tool.name: "*"}
    operation: execute_tool
    fields: {arguments: tool_arguments, result: tool_response}
  - match: {agent_name: "*"}
    operation: invoke_agent
    fields: {agent: [gen_ai.agent.name, agent_name], output: final_result}
    attributes: {gen_ai.request.model: model_name}
  # Its cost is the library's own estimate, which gives way to the user's prices.
  - match: {operation.cost: "*"}
    fields: &counts
      cache_read_tokens: [gen_ai.usage.cache_read.input_tokens, gen_ai.usage.details.cache_read_tokens]
      cache_creation_tokens: [gen_ai.usage.cache_creation.input_tokens, gen_ai.usage.details.cache_write_tokens]
      reasoning_tokens: [gen_ai.usage.details.reasoning_tokens, gen_ai.usage.details.thoughts_tokens]
      cost_usd: operation.cost
    attributes: {agentcol.cost.estimated: {default: true}}
  - fields: *counts
