# Every value of the default format is JSON, so text has quotes (mlflow/basic).
name: mlflow
match: {$scope: mlflow.*}
records: [spans]
fields:
  conversation: session.id
  request: mlflow.spanInputs
  response: mlflow.spanOutputs
content: {mlflow.spanInputs: messages, mlflow.spanOutputs: messages, tools: tools}
rules:
  - match: {mlflow.spanType: ['"CHAT_MODEL"', '"LLM"']}
    operation: chat
    fields: &model
      model: [mlflow.spanInputs.model, mlflow.llm.model]
      response_model: mlflow.llm.model
      provider: mlflow.llm.provider
      usage: mlflow.chat.tokenUsage
      tools: [mlflow.chat.tools, tools]
  - match: {mlflow.spanType: '"EMBEDDING"'}
    operation: embeddings
    fields: *model
  - match: {mlflow.spanType: '"TOOL"'}
    operation: execute_tool
    fields: {tool: $name}
  - match: {mlflow.spanType: '"AGENT"'}
    operation: invoke_agent
    fields: {agent: $name}
  - match: {mlflow.spanType: '"RETRIEVER"'}
    operation: retrieval
  # With MLFLOW_ENABLE_OTEL_GENAI_SEMCONV, a result that is text still has its quotes.
  - match: {gen_ai.operation.name: execute_tool}
    fields: {response: gen_ai.tool.call.result}
  - match: {gen_ai.operation.name: "*"}
  - operation: step
