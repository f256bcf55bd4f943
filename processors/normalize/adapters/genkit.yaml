name: genkit
match: {$scope: genkit-tracer}
records: [spans]
fields:
  conversation: [genkit:sessionId, genkit:metadata:sessionId]
  request: genkit:input
  response: genkit:output
content: {genkit:input: messages, genkit:output: messages}
rules:
  - match: {genkit:metadata:subtype: [flow, agent]}
    operation: invoke_agent
    fields: {agent: genkit:name}
  - match: {genkit:metadata:subtype: model}
    operation: chat
    fields: &model
      provider: {from: genkit:name, pattern: '^([^/]+)/'}
      model: {from: genkit:name, pattern: '^(?:[^/]+/)?(.+)'}
  - match: {genkit:metadata:subtype: embedder}
    operation: embeddings
    fields: *model
  - match: {genkit:metadata:subtype: tool*}
    operation: execute_tool
    fields: {tool: genkit:name}
  - match: {genkit:metadata:subtype: retriever}
    operation: retrieval
  - operation: step
