// Sends the agent each line of standard input, on Node.js, and exports its spans as the environment says.
import { createInterface } from "node:readline";
import { createOpenTelemetryInstrumentation } from "@flue/opentelemetry";
import { init, instrument } from "@flue/runtime";
import { start } from "@flue/runtime/node";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { useApiAt, useShop } from "./agent.js";

const { model, options } = JSON.parse(process.argv[2]);
const resource = resourceFromAttributes({ "service.name": "shop" });
const tracing = new NodeTracerProvider({ resource, spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())] });
tracing.register();
instrument(createOpenTelemetryInstrumentation(options));
useApiAt(model);

function Clerk() {
  return useShop();
}

const flue = await start({ agents: [Clerk] });
const clerk = init(Clerk, { id: "customer-123" });
for await (const prompt of createInterface({ input: process.stdin })) {
  await clerk.read(await clerk.dispatch(prompt)).catch(console.error);
}
await flue[Symbol.asyncDispose]();
await tracing.shutdown();
