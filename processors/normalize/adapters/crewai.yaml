name: crewai
match: {$scope: openinference.instrumentation.crewai}
extends: openinference
content_advice: Leave `OPENINFERENCE_HIDE_INPUTS` and `OPENINFERENCE_HIDE_OUTPUTS` unset.
fields: {conversation: session.id}
content: {crew_agents: messages, crew_tasks: messages, crew_inputs: messages}
rules:
  # Its input is a dump of the agent and its tools. The task is in the output (crewai/basic).
  - match: {$name: "*._execute_core"}
    operation: invoke_agent
    fields:
      agent: {from: [graph.node.id, input.value.agent.role, $name], pattern: '^\s*(\S.{0,200}?)\s*(?:\._execute_core)?$'}
      instructions: input.value.agent.backstory
      input: output.value.description
      output: output.value.raw
  - match: {$name: "*.kickoff", openinference.span.kind: CHAIN}
    operation: invoke_workflow
    fields:
      workflow: {from: $name, pattern: '^(.+)\.kickoff'}
      request: input.value
      output: output.value.raw
  # The model knows a tool by another name than its span does.
  - match: {openinference.span.kind: TOOL}
    fields:
      tool: {from: tool.description, pattern: '^Tool Name: (\S+)\n'}
  - {}
