# What the tests rely on of the GenAI semantic conventions 1.41.1, and of the names added to them since.
# tests/test_conventions.py compares it with the published files, where those are at hand.

# Attribute names by type. A key is the prefix of the names under it.
attributes:
  string:
    gen_ai.agent: [description, id, name, version]
    gen_ai.evaluation: [explanation, name, score.label]
    gen_ai.prompt: [name, version]
    gen_ai.request: [model, previous_response.id, reasoning.level, stream_cursor]
    gen_ai.response: [id, model, status]
    gen_ai.tool: [call.id, description, name, type]
    gen_ai:
      - conversation.id
      - data_source.id
      - operation.name
      - output.type
      - provider.name
      - retrieval.query.text
      - token.type
      - workflow.name
    mcp: [method.name, protocol.version, resource.uri, session.id]
  string[]:
    gen_ai: [request.encoding_formats, request.stop_sequences, response.finish_reasons]
  boolean:
    gen_ai: [conversation.compacted, request.stream]
  int:
    gen_ai: [embeddings.dimension.count, retrieval.top_k]
    gen_ai.request: [choice.count, max_tokens, seed]
    gen_ai.usage: [input_tokens, output_tokens, reasoning.output_tokens]
    gen_ai.usage.cache_creation: [input_tokens]
    gen_ai.usage.cache_read: [input_tokens]
    gen_ai.usage.cache_write: [input_tokens]
    gen_ai.usage.audio: &by_modality [cache_read.input_tokens, input_tokens, output_tokens]
    gen_ai.usage.image: *by_modality
    gen_ai.usage.text: *by_modality
  double:
    gen_ai: [evaluation.score.value, response.time_to_first_chunk]
    gen_ai.request: [frequency_penalty, presence_penalty, temperature, top_k, top_p]
  any:
    gen_ai: [input.messages, output.messages, retrieval.documents, system_instructions]
    gen_ai.tool: [call.arguments, call.result, definitions]
  deprecated:
    gen_ai: [completion, prompt, system, usage.completion_tokens, usage.prompt_tokens]
    gen_ai.openai.request: [response_format, seed, service_tier]
    gen_ai.openai.response: [service_tier, system_fingerprint]

# The fields of each JSON object in the content attributes. Any object may have more.
# A field whose type ends in `?` may be absent or null. A `typed` value is an object with a string `type`.
messages:
  input: {role: string, parts: parts, name: "string?"}
  output: {role: string, parts: parts, name: "string?", finish_reason: string}

# By the value of `type`. `other` stands for every value that is not listed.
parts:
  text: {content: string}
  reasoning: {content: string}
  tool_call: {id: "string?", name: string, arguments: "any?"}
  tool_call_response: {id: "string?", response: any}
  server_tool_call: {id: "string?", name: string, server_tool_call: typed}
  server_tool_call_response: {id: "string?", server_tool_call_response: typed}
  blob: {modality: string, mime_type: "string?", content: string}
  file: {modality: string, mime_type: "string?", file_id: string}
  uri: {modality: string, mime_type: "string?", uri: string}
  other: {}

tools:
  function: {name: string, description: "string?", parameters: "json_schema?"}
  other: {name: string}
