# Its calls are the AI SDK's spans. A task also sends over a thousand spans of its own internals.
name: opencode
match: {$scope: opencode}
extends: ai-sdk
content_advice: OpenCode always sends content once `experimental.openTelemetry` is on.
# `session.llm` is no agent's name, and the user's id is the login name (opencode/edit-content).
remove: [ai.telemetry.functionId, ai.telemetry.metadata.userId]
rules:
  # Only its step knows whether a tool call is a subagent's, whose session is not the conversation.
  - match: {$name: ai.toolCall}
    remove: [session.id]
    attributes: {process.exit.code: {from: ai.toolCall.result.metadata.exit, type: int}}
  - match: {$name: ai.*}
    fields: {conversation: [ai.request.headers.x-parent-session-id, session.id]}
    remove: [session.id]
  - operation: housekeeping
