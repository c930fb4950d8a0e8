import { once } from "node:events";
import {
  createServer,
  request as forwardRequest,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type ServerResponse,
} from "node:http";
import type { AddressInfo, Server } from "node:net";
import { pipeline } from "node:stream";
import { messageOf, Problem } from "#shared/base/problem.js";
import type { MetricRegistry } from "./metric-registry.js";

export interface FrontSources {
  /** Why the service cannot work now, if it cannot. */
  whyNotReady(): Promise<string | undefined>;
  metrics: MetricRegistry;
  /** The loopback port of the actor that takes all other requests, while there is one. */
  actorPort(): number | undefined;
}

const MAX_CONNECTIONS = 1024;

function answer(response: ServerResponse, status: number, text: string, type = "text/plain; charset=utf-8"): void {
  response.writeHead(status, { "content-type": type, "cache-control": "no-store" }).end(text);
}

/** Each of the two connections decides for itself how long it stays open. */
function endToEnd({ connection: _connection, "keep-alive": _keepAlive, ...headers }: IncomingHttpHeaders) {
  return headers;
}

function forward(request: IncomingMessage, response: ServerResponse, port: number): void {
  const { method, url: path } = request;
  // A pooled connection may be closed just as it is used again. Told to close, the actor would cut off an early refusal.
  const headers = { ...endToEnd(request.headers), connection: "keep-alive" };
  const upstream = forwardRequest({ host: "127.0.0.1", port, method, path, headers, agent: false }, (reply) => {
    response.writeHead(reply.statusCode ?? 502, endToEnd(reply.headers));
    // An event stream may say nothing for a long while after its headers.
    response.flushHeaders();
    pipeline(reply, response, () => {});
  });
  upstream.on("error", () => {
    if (response.headersSent) response.destroy();
    else answer(response, 503, "restarting\n");
  });
  response.on("close", () => upstream.destroy());
  request.pipe(upstream);
}

async function route(request: IncomingMessage, response: ServerResponse, sources: FrontSources): Promise<void> {
  const path = request.url?.split("?")[0];
  if (path === "/healthz") return answer(response, 200, "ok\n");
  const port = sources.actorPort();
  if (port && path !== "/readyz" && path !== "/metrics") return forward(request, response, port);
  const obstacle = await sources.whyNotReady();
  if (path === "/metrics") {
    sources.metrics.record({ name: "nightkeep_ready", labels: {}, value: obstacle ? 0 : 1 });
    const { text, contentType } = await sources.metrics.render();
    return answer(response, 200, text, contentType);
  }
  if (obstacle) return answer(response, 503, `${obstacle}\n`);
  return path === "/readyz" ? answer(response, 200, "ready\n") : answer(response, 404, "not found\n");
}

/** Resolves with the port that the server got. */
export async function listen(server: Server, host: string, port: number): Promise<number> {
  await once(server.listen(port, host), "listening");
  return (server.address() as AddressInfo).port;
}

/** Serves health, readiness and metrics from the main thread, so they answer whatever state the actors are in. */
export function openHttpFront(host: string, port: number, sources: FrontSources): Promise<number> {
  const server = createServer((request, response) => {
    route(request, response, sources).catch(() => response.destroy());
  });
  server.maxConnections = MAX_CONNECTIONS;
  return listen(server, host, port).catch((error: NodeJS.ErrnoException) => {
    throw error.code === "EADDRINUSE"
      ? new Problem(
          `Port ${port} on ${host} is in use.`,
          "Stop the program that uses it, change http.port in the config, or set NIGHTKEEP_HTTP_PORT (0 picks a free port).",
        )
      : new Problem(`Cannot listen on ${host}:${port} (${messageOf(error)}).`, "Change http.host or http.port.");
  });
}
