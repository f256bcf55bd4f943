# Its model calls come from an instrumentation of the model's client.
name: autogen
match: {$scope: [autogen-core, autogen *]}
records: [spans]
rules:
  # The runtime's messaging between agents, much of it in traces of its own (autogen/basic).
  - match: {$scope: autogen *}
    operation: housekeeping
    content: {message: messages}
  # The id holds the team's UUID, which is new in each process.
  - remove: [gen_ai.agent.id]
