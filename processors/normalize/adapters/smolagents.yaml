name: smolagents
match: {$scope: openinference.instrumentation.smolagents}
extends: openinference
content_advice: Leave `OPENINFERENCE_HIDE_INPUTS` and `OPENINFERENCE_HIDE_OUTPUTS` unset.
rules:
  - match: {openinference.span.kind: AGENT}
    fields:
      agent: {from: $name, pattern: '^(.+)\.run$'}
      input: input.value.task
  # Only the repr of the provider's reply has the cached and the reasoning tokens (smolagents/basic).
  - match: {openinference.span.kind: LLM}
    fields:
      cache_read_tokens: {from: output.value.raw, pattern: 'cached_tokens=(\d+)[^"'']{0,500}$'}
      reasoning_tokens: {from: output.value.raw, pattern: 'reasoning_tokens=(\d+)[^"'']{0,500}$'}
  - {}
