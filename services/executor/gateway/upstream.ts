import { createParser, type EventSourceMessage } from "eventsource-parser";
import { fetchOutside } from "#shared/base/http.js";
import { API_CLIENTS } from "#shared/model/api-clients.js";
import { parseJson } from "#shared/model/conversation.js";
import type { Endpoint } from "#shared/model/endpoint.js";
import { watchForStall } from "#shared/model/endpoint.js";
import {
  failureOfConnection,
  failureOfRefusal,
  failureOfStall,
  failureOfStreamError,
  type ProviderFailure,
  withoutKey,
} from "#shared/model/failure.js";

const MAX_REPLY_BYTES = 64 * 1024 * 1024;

/** One event of a stream, or the whole of a body that is not streamed. */
export interface Piece {
  event?: string | undefined;
  json: unknown;
}

interface UpstreamRequest {
  endpoint: Endpoint;
  path: string;
  headers: Record<string, string | undefined>;
  body: string;
  signal: AbortSignal;
  onEvent(piece: Piece): void;
}

export type Upstream =
  /** Nothing was generated, so nothing is owed. `answer` is the provider's own, without the key. */
  | { began: false; failure: ProviderFailure; answer?: { status: number; body: string } }
  | { began: true; failure?: ProviderFailure; isStream: boolean; pieces: Piece[]; endMark?: string | undefined };

/** Sends one request to the provider and reads its reply to the end, where the usage figures are. */
export async function askUpstream(request: UpstreamRequest): Promise<Upstream> {
  const { endpoint, signal } = request;
  const stall = watchForStall(endpoint.stallTimeoutMs);
  const reply: Upstream = { began: true, isStream: false, pieces: [] };
  const events = createParser({
    onEvent({ event, data }: EventSourceMessage) {
      stall.heard();
      if (data === "[DONE]") reply.endMark = data;
      else if (data) {
        const piece = { event, json: parseJson(data) };
        reply.pieces.push(piece);
        request.onEvent(piece);
      }
    },
  });
  let response: Response | undefined;
  try {
    response = await post(request, AbortSignal.any([signal, stall.signal]));
    reply.isStream = response.ok && /event-stream/i.test(response.headers.get("content-type") ?? "");
    let body = "";
    for await (const text of textOf(response)) {
      if (reply.isStream) events.feed(text);
      else body += text;
    }
    if (!response.ok) {
      const { status } = response;
      const failure = failureOfRefusal(endpoint, { status, headers: Object.fromEntries(response.headers), body });
      return { began: false, failure, answer: { status, body: withoutKey(endpoint, body) } };
    }
    if (reply.isStream) events.feed("\n\n");
    else reply.pieces.push({ json: parseJson(body) });
    return reply;
  } catch (error) {
    if (stall.signal.aborted) return { ...reply, failure: failureOfStall(endpoint) };
    if (response?.ok || signal.aborted) return { ...reply, failure: failureOfStreamError(endpoint, error) };
    return { began: false, failure: failureOfConnection(endpoint, error) };
  } finally {
    stall.stop();
  }
}

function post({ endpoint, path, headers, body }: UpstreamRequest, signal: AbortSignal): Promise<Response> {
  const given = Object.entries(headers).flatMap(([name, value]) => (value ? [[name, value]] : []));
  const own = API_CLIENTS[endpoint.api].headers(endpoint.apiKey);
  return fetchOutside(
    endpoint.baseUrl + path,
    {
      method: "POST",
      headers: { ...own, ...Object.fromEntries(given), "content-type": "application/json" },
      body,
      // A redirect would carry the key to a host that the config does not name.
      redirect: "manual",
      signal,
    },
    endpoint.stallTimeoutMs,
  );
}

async function* textOf(response: Response): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let bytes = 0;
  for await (const chunk of response.body ?? []) {
    bytes += chunk.length;
    if (bytes > MAX_REPLY_BYTES) throw new Error(`the reply is larger than ${MAX_REPLY_BYTES / 2 ** 20} MiB`);
    yield decoder.decode(chunk, { stream: true });
  }
}
