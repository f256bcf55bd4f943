name: google-adk
match: {$scope: gcp.vertex.agent}
content_advice: Set `OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT` to `SPAN_ONLY`.
content:
  gcp.vertex.agent.llm_*: messages
  gcp.vertex.agent.data: messages
  gcp.vertex.agent.tool_*: tools
rules:
  # The older format's message events hold this word in place of content (google-adk/basic-schema1).
  - match: {$body.content: <elided>}
    operation: housekeeping
  # It repeats the results of calls that ran side by side, each of which has a span.
  - match: {$name: execute_tool (merged)}
    operation: step
    remove: [gen_ai.tool.*]
  # The older format has the content on this span, around the conventional one, and names ADK as the provider.
  - match: {$name: call_llm}
    operation: generate_content
    awaits: parent  # It names no agent. So the span within it waits as long as it does.
    fields:
      conversation: gcp.vertex.agent.session_id
      request: gcp.vertex.agent.llm_request
      response: gcp.vertex.agent.llm_response
    remove: [gen_ai.system]
  - match: {$name: generate_content *, gen_ai.system: "*"}
    awaits: parent
  # With content off, both the arguments and the result are `{}`.
  - match: {$name: execute_tool *, gcp.vertex.agent.tool_response: "{}"}
    remove: [gcp.vertex.agent.llm_*, gcp.vertex.agent.tool_*]
  - match: {$name: execute_tool *}
    fields: {arguments: gcp.vertex.agent.tool_call_args, result: gcp.vertex.agent.tool_response}
    remove: [gcp.vertex.agent.llm_*]
  # A subagent runs in a session of its own, with an id that is made up (google-adk/basic).
  - match: {gen_ai.workflow.nested: "true"}
    remove: [gen_ai.conversation.id]
  - match: {$name: [invocation, send_data, "*cach*", compact_events *]}
    operation: step
  - match: {$name: "*"}
