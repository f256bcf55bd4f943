// A Tail Worker that sends the events of Cloudflare Agents to agentcol.
// Requests, headers, client addresses, console output and stack traces stay here.
import { send } from "./send.js";

const HARMLESS = ["ok", "unknown", "canceled", "responseStreamDisconnected"];

export default {
  async tail(invocations, env) {
    const items = invocations.map(reduce).filter(isNews);
    if (items.length) await send(env, items);
  },
};

function reduce(invocation) {
  const { scriptName, entrypoint, durableObjectId, eventTimestamp, outcome } = invocation;
  const diagnosticsChannelEvents = (invocation.diagnosticsChannelEvents ?? [])
    .filter(({ channel }) => String(channel).startsWith("agents:"))
    .map(({ channel, message }) => ({ channel, message }));
  const exceptions = (invocation.exceptions ?? []).map(({ name, message, timestamp }) => ({ name, message, timestamp }));
  return { scriptName, entrypoint, durableObjectId, eventTimestamp, outcome, diagnosticsChannelEvents, exceptions };
}

function isNews(item) {
  const crashed = item.exceptions.length > 0 || !HARMLESS.includes(item.outcome);
  return item.diagnosticsChannelEvents.length > 0 || (crashed && item.durableObjectId);
}
