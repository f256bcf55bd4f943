import { instrument } from "@flue/runtime";
import { createCloudflareTracing } from "@flue/runtime/cloudflare";
import { createAgentRouter } from "@flue/runtime/routing";
import { env } from "cloudflare:workers";
import { Hono } from "hono";
import { useApiAt } from "./agent.js";
import { Clerk } from "./agents/clerk.js";

instrument(createCloudflareTracing(env.OPTIONS));
useApiAt(env.MODEL_URL);

export default new Hono().route("/clerk", createAgentRouter(Clerk));
