// One generated and one streamed call to each provider, whose `fetch` is scripted. It prints the spans as OTLP/JSON.
// Every call has 3,000 input tokens, of which 1,000 are read from the cache, and 100 output tokens.
const { generateText, streamText } = require("ai");
const { JsonTraceSerializer } = require("@opentelemetry/otlp-transformer");
const { resourceFromAttributes } = require("@opentelemetry/resources");
const { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } = require("@opentelemetry/sdk-trace-node");
const { EventStreamCodec } = require("@smithy/eventstream-codec");

const events = (chunks) => chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join("");

function anthropic(id, streams) {
  const cache_creation = { ephemeral_5m_input_tokens: 300, ephemeral_1h_input_tokens: 200 };
  const usage = { input_tokens: 1500, cache_read_input_tokens: 1000, cache_creation_input_tokens: 500, cache_creation };
  const message = { id, type: "message", role: "assistant", model: "claude-sonnet-4-5" };
  const content = [{ type: "text", text: "Yes." }];
  if (!streams) return { ...message, content, stop_reason: "end_turn", usage: { ...usage, output_tokens: 100 } };
  return events([
    { type: "message_start", message: { ...message, content: [], usage: { ...usage, output_tokens: 1 } } },
    { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: { output_tokens: 100 } },
    { type: "message_stop" },
  ]);
}

function bedrock(id, streams) {
  const usage = { inputTokens: 1500, cacheReadInputTokens: 1000, cacheWriteInputTokens: 500, outputTokens: 100 };
  const ending = { stopReason: "end_turn", usage: { ...usage, totalTokens: 3100 } };
  if (!streams) return { output: { message: { role: "assistant", content: [{ text: "Yes." }] } }, ...ending };
  const codec = new EventStreamCodec((bytes) => Buffer.from(bytes).toString(), Buffer.from);
  const frame = (type, body) => {
    const headers = { ":message-type": { type: "string", value: "event" }, ":event-type": { type: "string", value: type } };
    return codec.encode({ headers, body: Buffer.from(JSON.stringify(body)) });
  };
  return Buffer.concat([frame("messageStop", { stopReason: "end_turn" }), frame("metadata", { usage: ending.usage })]);
}

function google(id, streams) {
  const input = { promptTokenCount: 3000, cachedContentTokenCount: 1000 };
  const usageMetadata = { ...input, candidatesTokenCount: 60, thoughtsTokenCount: 40, totalTokenCount: 3100 };
  const candidates = [{ content: { role: "model", parts: [{ text: "Yes." }] }, finishReason: "STOP" }];
  return streams ? events([{ candidates, usageMetadata }]) : { candidates, usageMetadata };
}

const chat = (model, more) => (id, streams) => {
  const details = { prompt_tokens_details: { cached_tokens: 1000 }, completion_tokens_details: { reasoning_tokens: 40 } };
  const usage = { prompt_tokens: 3000, completion_tokens: 100, total_tokens: 3100, ...details, ...more };
  const choice = { index: 0, finish_reason: "stop", [streams ? "delta" : "message"]: { role: "assistant", content: "Yes." } };
  const reply = { id, object: streams ? "chat.completion.chunk" : "chat.completion", created: 1, model, choices: [choice], usage };
  return streams ? events([reply]) : reply;
};

const PROVIDERS = {
  anthropic: [anthropic, (options) => require("@ai-sdk/anthropic").createAnthropic(options)("claude-sonnet-4-5")],
  bedrock: [bedrock, (options) => require("@ai-sdk/amazon-bedrock").createAmazonBedrock(options)("us.anthropic.claude-sonnet-4-5-20250929-v1:0")],
  google: [google, (options) => require("@ai-sdk/google").createGoogleGenerativeAI(options)("gemini-2.5-flash")],
  openai: [chat("gpt-5"), (options) => require("@ai-sdk/openai").createOpenAI(options).chat("gpt-5")],
  xai: [chat("grok-3-mini", { completion_tokens: 60 }), (options) => require("@ai-sdk/xai").createXai(options)("grok-3-mini")],
  deepseek: [
    chat("deepseek-reasoner", { prompt_cache_hit_tokens: 1000, prompt_cache_miss_tokens: 2000 }),
    (options) => require("@ai-sdk/deepseek").createDeepSeek(options)("deepseek-reasoner"),
  ],
};

async function main() {
  const exporter = new InMemorySpanExporter();
  const resource = resourceFromAttributes({ "service.name": "shop" });
  new NodeTracerProvider({ resource, spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  for (const [name, [answer, create]] of Object.entries(PROVIDERS)) {
    for (const streams of [false, true]) {
      const functionId = `${name}-${streams ? "stream" : "generate"}`;
      const body = answer(functionId, streams);
      const fetch = async () => (streams ? new Response(body) : Response.json(body));
      const model = create({ apiKey: "dummy", region: "us-east-1", baseURL: "http://127.0.0.1", fetch });
      const call = { model, prompt: "Is it shipped?", experimental_telemetry: { isEnabled: true, functionId } };
      await (streams ? streamText(call).consumeStream() : generateText(call));
    }
  }
  await new Promise((resolve) => setTimeout(resolve, 100));
  console.log(Buffer.from(JsonTraceSerializer.serializeRequest(exporter.getFinishedSpans())).toString());
}

main();
