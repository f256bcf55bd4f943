name: langsmith
match: {$scope: langsmith}
records: [spans]
content_advice: Leave `LANGSMITH_HIDE_INPUTS` and `LANGSMITH_HIDE_OUTPUTS` unset.
fields:
  agent: langsmith.metadata.lc_agent_name
  conversation: [langsmith.metadata.thread_id, langsmith.metadata.session_id, langsmith.metadata.conversation_id]
  request: gen_ai.prompt
  response: gen_ai.completion
rules:
  - match: {langsmith.span.kind: llm}
    operation: chat
    fields:
      provider: langsmith.metadata.ls_provider
      usage: langsmith.metadata.usage_metadata
  - match: {langsmith.span.kind: embedding}
    operation: embeddings
  # What is hidden is `{}`, which would make different calls look like a loop.
  - match: {langsmith.span.kind: tool, gen_ai.prompt: "{}", gen_ai.completion: "{}"}
    operation: execute_tool
    fields: {tool: $name, request: &nothing {from: gen_ai.prompt, values: {"{}": null}}, response: *nothing}
    remove: [gen_ai.system, gen_ai.completion]
  - match: {langsmith.span.kind: tool}
    operation: execute_tool
    fields:
      tool: $name
      response: {from: [gen_ai.completion.output, gen_ai.completion], values: {"{}": null}}
      error: {from: gen_ai.completion.output.status, pattern: ^(error)$}
    remove: [gen_ai.system]
  # langsmith.py has set the operation of chains.
  - match: {gen_ai.operation.name: invoke_agent}
    operation: invoke_agent
    fields:
      agent: {from: $name, values: {LangGraph: null}}
  - match: {gen_ai.operation.name: invoke_workflow}
    operation: invoke_workflow
    fields: {workflow: $name}
  # A step's state is no list of messages, and the conventions have withdrawn the two keys.
  - operation: step
    attributes: {input.value: gen_ai.prompt, output.value: gen_ai.completion}
    remove: [gen_ai.prompt, gen_ai.completion, gen_ai.system, gen_ai.response.id]
