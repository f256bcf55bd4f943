name: litellm
match: {$scope: litellm}
records: [spans]
extends: openllmetry
content_advice: >-
  Leave `turn_off_message_logging` unset. With `LITELLM_OTEL_V2`, set
  `OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT` to `SPAN_ONLY`.
rules:
  # The default format has these only inside Python reprs (litellm/basic-proxy).
  - match: {llm.request.type: "*"}
    fields:
      user: llm.user
      conversation: {from: metadata.requester_metadata, pattern: '''session_id'': ''([^'']+)'''}
      cache_read_tokens: {from: metadata.usage_object, pattern: '''cached_tokens'': (\d+)'}
      cache_creation_tokens: {from: metadata.usage_object, pattern: '''cache_creation_input_tokens'': (\d+)'}
      reasoning_tokens: {from: metadata.usage_object, pattern: '''reasoning_tokens'': (\d+)'}
  - match: {gen_ai.operation.name: "*"}
    content: {gen_ai.tool.*.description: tools, gen_ai.tool.*.parameters: tools}
  # The provider's request and reply once more, and the proxy's routing, cache and database.
  - operation: housekeeping
    content: {llm.*: messages}
