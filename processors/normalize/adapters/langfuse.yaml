name: langfuse
match: {$scope: langfuse-sdk}
records: [spans]
content_advice: Leave `capture_input` and `capture_output` on in `@observe`.
fields:
  agent: langfuse.observation.metadata.lc_agent_name
  conversation: [session.id, langfuse.session.id, langfuse.observation.metadata.thread_id]
  request: langfuse.observation.input
  response: langfuse.observation.output
content: {langfuse.*.input: messages, langfuse.*.output: messages}
rules:
  - match: {langfuse.observation.type: generation}
    operation: chat
    fields: &model
      model: [langfuse.observation.metadata.ls_model_name, langfuse.observation.model.name]
      response_model: langfuse.observation.model.name
      provider: langfuse.observation.metadata.ls_provider
      settings: langfuse.observation.model.parameters
      usage: langfuse.observation.usage_details
  - match: {langfuse.observation.type: embedding}
    operation: embeddings
    fields: *model
  - match: {langfuse.observation.type: tool}
    operation: execute_tool
    fields:
      tool: $name
      call_id: langfuse.observation.metadata.tool_call_id
      error: {from: langfuse.observation.output.status, pattern: ^(error)$}
  - match: {langfuse.observation.type: retriever}
    operation: retrieval
  # langfuse.py has set the operation of agents and chains.
  - match: {gen_ai.operation.name: invoke_agent}
    operation: invoke_agent
    fields:
      agent: {from: $name, values: {LangGraph: null}}
  - match: {gen_ai.operation.name: invoke_workflow}
    operation: invoke_workflow
    fields: {workflow: $name}
  - operation: step
