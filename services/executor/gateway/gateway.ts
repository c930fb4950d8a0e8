import { createServer } from "node:http";
import type { ModelApi } from "#shared/config/config.js";
import { listenIn } from "#shared/sandbox/bridge.js";
import { chatDialect } from "./chat.js";
import type { Dialect } from "./dialect.js";
import { messagesDialect } from "./messages.js";
import { type AgentExchange, Relay, type RelayOptions, sendError } from "./relay.js";
import { responsesDialect } from "./responses.js";

/** One OpenAI key and base URL serve both of its APIs, and Codex speaks only the newer. */
const DIALECTS: Record<ModelApi, Dialect[]> = {
  "openai-chat": [chatDialect, responsesDialect],
  "openai-responses": [chatDialect, responsesDialect],
  anthropic: [messagesDialect],
};

const MAX_WAITING_REQUESTS = 64;

/** How long an agent that will get no further reply may take to exit, without and with tool calls still running. */
const GRACE_MS = { idle: 500, running: 15_000 };

/** Serves one agent's run on a socket in `folder`. It holds the real key, and is the agent's only way to a model. */
export async function openGateway(folder: string, options: RelayOptions) {
  const relay = new Relay(options);
  const dialects = DIALECTS[options.endpoint.api];
  const routes = dialects.map(({ path }) => `POST /v1${path}`).join(" and ");
  const closing = new AbortController();
  const stopAgent = new AbortController();
  const stop = () => stopAgent.abort();
  const graceTimers = new Map<number, NodeJS.Timeout>();
  let crash: { error: unknown } | undefined;
  // The meter takes one request at a time, while agents send several at once.
  let queue = Promise.resolve();
  let waiting = 0;

  async function serve(exchange: AgentExchange): Promise<void> {
    try {
      if (crash || closing.signal.aborted) exchange.response.destroy();
      else await relay.pass(exchange);
    } catch (error) {
      crash = { error };
      exchange.response.destroy();
      stop();
    }
    waiting -= 1;
    if (!relay.history.isClosed) return;
    const graceMs = relay.history.runningCalls.size > 0 ? GRACE_MS.running : GRACE_MS.idle;
    if (!graceTimers.has(graceMs)) graceTimers.set(graceMs, setTimeout(stop, graceMs));
  }

  // A request may wait in the queue for as long as the run lasts.
  const server = createServer({ requestTimeout: 0 }, (incoming, response) => {
    const route = incoming.url?.replace(/^\/v1|\?.*/g, "");
    const dialect = dialects.find(({ path }) => incoming.method === "POST" && path === route);
    if (!dialect) return sendError(response, 404, `the gateway serves only ${routes}.`);
    if (waiting >= MAX_WAITING_REQUESTS) return sendError(response, 400, "too many requests at once.");
    waiting += 1;
    queue = queue.then(() => serve({ dialect, incoming, response, signal: closing.signal }));
  });
  server.maxConnections = 2 * MAX_WAITING_REQUESTS;

  const handle = await listenIn(folder, server);

  return {
    /** Aborts when the agent's process should be ended. */
    stopAgent: stopAgent.signal,
    /** Settles any request in flight. Throws what the meter or the transcript threw. */
    async close() {
      closing.abort();
      server.close();
      server.closeAllConnections();
      await queue;
      await handle.close();
      for (const timer of graceTimers.values()) clearTimeout(timer);
      if (crash) throw crash.error;
      return relay.history;
    },
  };
}
