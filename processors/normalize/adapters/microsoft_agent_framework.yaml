name: microsoft-agent-framework
match: {$scope: [agent_framework, "*Microsoft.Agents.AI*"]}
records: [spans]
content_advice: Call `enable_instrumentation(enable_sensitive_data=True)`.
rules:
  # Unless the application gives one, the id is new in each process, and so names no stable instance.
  - match: {gen_ai.agent.id: "????????-????-????-????-????????????"}
    remove: [gen_ai.agent.id]
  - match: {$name: workflow.run}
    operation: invoke_workflow
    fields: {workflow: workflow.name}
  - match: {$name: workflow.build}
    operation: housekeeping
  - match: {$name: [executor.process*, edge_group.process*, message.send]}
    operation: step
  - {}
