import type { ServerResponse } from "node:http";
import type { Piece } from "./upstream.js";

export function sendEvent(response: ServerResponse, { event, json }: Piece): void {
  if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
  response.write(`${event ? `event: ${event}\n` : ""}data: ${JSON.stringify(json)}\n\n`);
}

export function sendBody(response: ServerResponse, status: number, body: string): void {
  // Once a stream has begun, breaking it is the only error that every client notices.
  if (response.headersSent) response.destroy();
  else response.writeHead(status, { "content-type": "application/json" }).end(body);
}

/** The body has the fields of OpenAI's errors and of Anthropic's. */
export function sendError(response: ServerResponse, status: number, message: string): void {
  const type = status >= 500 ? "api_error" : "invalid_request_error";
  sendBody(response, status, JSON.stringify({ type: "error", error: { type, message: `Nightkeep: ${message}` } }));
}
