// Builds the Worker in the current folder, runs it in miniflare, and sends the agent each line of standard input.
import { readdirSync } from "node:fs";
import { createInterface } from "node:readline";
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { createBuilder } from "vite";

const { model, options, collector } = JSON.parse(process.argv[2]);
await (await createBuilder({ logLevel: "error" })).buildApp();

const chunks = readdirSync("dist/shop", { recursive: true }).filter((name) => name.startsWith("assets/"));
const modules = (paths) => paths.map((path) => ({ type: "ESModule", path }));
const shop = {
  name: "shop",
  modules: modules(["index.js", ...chunks].map((name) => `dist/shop/${name}`)),
  compatibilityFlags: ["nodejs_compat", "streaming_tail_worker", "tail_worker_user_spans"],
  durableObjects: { FLUE_CLERK_AGENT: { className: "FlueClerkAgent", useSQLite: true } },
  bindings: { MODEL_URL: model, OPTIONS: options },
  streamingTails: ["spans"],
};
const spans = {
  name: "spans",
  modules: modules(["tests/interop/cloudflare/spans.js", "deploy/cloudflare/send.js"]),
  bindings: { AGENTCOL_URL: collector, AGENTCOL_TOKEN: "dummy" },
};
const workers = [shop, spans].map((worker) => ({ ...worker, compatibilityDate: "2026-11-01" }));
const miniflare = new Miniflare(convertV4MiniflareOptions({ workers, cf: false, host: "127.0.0.1", port: 0 }));

const url = new URL("/clerk/customer-123", await miniflare.ready);
for await (const body of createInterface({ input: process.stdin })) {
  const headers = { "content-type": "application/json" };
  await fetch(url, { method: "POST", headers, body: JSON.stringify({ kind: "user", body }) });
}
await miniflare.dispose();
process.exit();
