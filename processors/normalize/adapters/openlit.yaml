name: openlit
match: {$scope: [openlit, openlit.*]}
records: [spans]
content_advice: Leave `capture_message_content` on in `openlit.init()`.
fields: {conversation: [gen_ai.conversation.id, session.id]}
rules:
  # A model call repeats the tool call that it asked for, and has a seed of 0 where none was sent (openlit/basic).
  - match: {gen_ai.operation.name: chat, gen_ai.request.seed: "0"}
    remove: [gen_ai.tool.name, gen_ai.tool.call.id, gen_ai.tool.args, gen_ai.request.seed]
  - match: {gen_ai.operation.name: chat}
    remove: [gen_ai.tool.name, gen_ai.tool.call.id, gen_ai.tool.args]
  - match: {gen_ai.operation.name: "*"}
  - operation: step
