name: smolagents
match: {$scope: openinference.instrumentation.smolagents}
extends: openinference
content_advice: Leave `OPENINFERENCE_HIDE_INPUTS` and `OPENINFERENCE_HIDE_OUTPUTS` unset.
rules:
  - match: {openinference.span.kind: AGENT}
    fields:
      agent: {from: $name, pattern: '(.+)\.run$'}
      input: input.value.task
  - {}
