// `stories.mjs RUNTIME [private]`: stories.py for the frameworks of Node.js.
const MODEL = "gpt-4o-mini";
const INSTRUCTIONS = "Help with orders.";
const PRIVATE = process.argv.includes("private");
const url = `${process.env.OTEL_EXPORTER_OTLP_ENDPOINT}/v1/traces`;

const lookup = async ({ order }) => `${order} left the walrus depot`;
const charge = async () => {
  throw new Error("the card was declined");
};

async function mastra() {
  const { Mastra } = await import("@mastra/core");
  const { Agent } = await import("@mastra/core/agent");
  const { createTool } = await import("@mastra/core/tools");
  const { Observability } = await import("@mastra/observability");
  const { OtelExporter } = await import("@mastra/otel-exporter");
  const { openai } = await import("@ai-sdk/openai");
  const { z } = await import("zod");

  const inputSchema = z.object({ order: z.string() });
  const tool = (execute) => createTool({ id: execute.name, description: execute.name, inputSchema, execute });
  const tools = { lookup: tool(lookup), charge: tool(charge) };
  const clerk = new Agent({ id: "clerk", name: "clerk", instructions: INSTRUCTIONS, model: openai.chat(MODEL), tools });
  const exporter = new OtelExporter({ provider: { custom: { endpoint: url, protocol: "http/protobuf" } } });
  const observability = new Observability({ configs: { otel: { serviceName: "shop", exporters: [exporter] } } });
  const agent = new Mastra({ agents: { clerk }, observability }).getAgent("clerk");
  const turn = async (thread, prompt, stream) => {
    const tracingOptions = { hideInput: PRIVATE, hideOutput: PRIVATE };
    const options = { maxSteps: 10, memory: { thread, resource: "u1" }, tracingOptions };
    await (stream ? (await agent.stream(prompt, options)).text : agent.generate(prompt, options));
  };
  return [turn, () => observability.shutdown()];
}

async function genkit() {
  const { genkit, z } = await import("genkit");
  const { enableTelemetry, flushTracing } = await import("genkit/tracing");
  const { openAI } = await import("@genkit-ai/compat-oai/openai");
  const { BatchSpanProcessor } = await import("@opentelemetry/sdk-trace-base");
  const { OTLPTraceExporter } = await import("@opentelemetry/exporter-trace-otlp-http");

  await enableTelemetry({ spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter({ url }))] });
  const ai = genkit({ plugins: [openAI()], model: openAI.model(MODEL) });
  const inputSchema = z.object({ order: z.string() });
  const tools = [lookup, charge].map((run) => ai.defineTool({ name: run.name, description: run.name, inputSchema }, run));
  let streams;
  const clerk = ai.defineFlow("clerk", async (prompt) => {
    const request = { system: INSTRUCTIONS, prompt, tools, maxTurns: 10 };
    for (;;) {
      try {
        return (await (streams ? ai.generateStream(request).response : ai.generate(request))).text;
      } catch (error) {
        if (!error.message.includes("declined")) throw error; // A tool's error ends `generate`.
      }
    }
  });
  const turn = (_, prompt, stream) => {
    streams = stream;
    return clerk(prompt);
  };
  return [turn, flushTracing];
}

const [turn, flush] = await { mastra, genkit }[process.argv[2]]();
for (const [conversation, story] of Object.entries(JSON.parse(process.env.STORIES))) {
  await new Promise((resolve) => setTimeout(resolve, 50)); // Its clock counts in milliseconds.
  console.log(`\nstory ${conversation} ${Date.now() - 25}000000`);
  for (const prompt of story.prompts) {
    await turn(conversation, prompt, story.stream).catch((error) => {
      if (!story.raises) throw error;
    });
  }
}
await flush();
process.exit();
