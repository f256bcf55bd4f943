// The agent of both targets. Its model is a scripted Anthropic API.
import { createProvider } from "@earendil-works/pi-ai";
import { anthropicMessagesApi } from "@earendil-works/pi-ai/api/anthropic-messages.lazy";
import { anthropicProvider } from "@earendil-works/pi-ai/providers/anthropic";
import { defineTool, setProvider, useModel, useSubagent, useTool } from "@flue/runtime";
import * as v from "valibot";

export function useApiAt(baseUrl) {
  const auth = { apiKey: { name: "dummy", resolve: async () => ({ auth: { apiKey: "dummy" } }) } };
  const models = anthropicProvider().getModels().map((model) => ({ ...model, baseUrl }));
  setProvider(createProvider({ id: "anthropic", auth, models, api: anthropicMessagesApi() }));
}

const tool = (name, run) => defineTool({ name, description: "Acts on an order.", input: v.object({ order: v.string() }), run });
const lookUp = tool("lookup_order", ({ data }) => ({ output: `${data.order} has shipped to hana.mori@example.com` }));
const refund = tool("refund_order", ({ data }) => {
  throw new Error(`${data.order} cannot be refunded`);
});

function Auditor() {
  useTool(lookUp);
  return "You audit orders.";
}

export function useShop() {
  useModel("anthropic/claude-sonnet-4-5");
  useTool(lookUp);
  useTool(refund);
  useSubagent({ name: "auditor", description: "Audits an order.", agent: Auditor });
  return "You help with orders.";
}
