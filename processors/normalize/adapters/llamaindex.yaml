name: llamaindex
match: {$scope: openinference.instrumentation.llama_index}
extends: openinference
content_advice: Leave `OPENINFERENCE_HIDE_INPUTS` and `OPENINFERENCE_HIDE_OUTPUTS` unset.
fields: {conversation: session.id}
rules:
  # It is of the kind LLM, but only builds the request of the call beside it (llamaindex/basic).
  - match: {$name: "*._prepare_chat_with_tools"}
    operation: step
  # Its input is the workflow's state, and its output a repr that is cut at 200 characters.
  - match: {$name: ["*Agent.run", AgentWorkflow.run]}
    operation: invoke_agent
    remove: [input.value, input.mime_type]
  # Only the reprs of a step's events name the agent.
  - match: {$name: ["*.setup_agent", "*.run_agent_step", "*.parse_agent_output"]}
    operation: step
    fields:
      agent: {from: input.value.ev, pattern: 'current_agent_name=''([^'']+)''(?:\)$|, raw=)'}
  - match: {openinference.span.kind: TOOL}
    fields:
      result: output.value.raw_output
      error: output.value.is_error
  - {}
