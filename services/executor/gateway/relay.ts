import type { IncomingMessage, ServerResponse } from "node:http";
import { type Cap, type Meter, NO_TOKENS } from "#shared/domain/budget.js";
import type { TranscriptEvent } from "#shared/domain/transcript.js";
import { withoutThoughts } from "#shared/model/conversation.js";
import type { Endpoint } from "#shared/model/endpoint.js";
import { failureOfFilter, failureOfStreamError, type ProviderFailure } from "#shared/model/failure.js";
import { inputOf, jsonBytes, openRequest, tokensToCharge } from "#shared/model/tokens.js";
import { UsageReader } from "#shared/model/usage.js";
import { REPEAT_REASON, type Repeats } from "../agent/repeats.js";
import { admit, bytesOf, inputBound, type KnownInput, type SizedSegment } from "./admit.js";
import type { AgentRequest, Dialect, ProviderReply } from "./dialect.js";
import { askUpstream, type Piece, type Upstream } from "./upstream.js";

/** For an agent that names no limit. Many models refuse a higher one. */
const DEFAULT_MAX_OUTPUT_TOKENS = 16_384;

export interface RelayOptions {
  endpoint: Endpoint;
  /** Each name that the agent may ask for, with the model that it stands for. */
  models: Map<string, string>;
  meter: Meter;
  record(event: TranscriptEvent): Promise<void>;
  /** If set, an agent with no tool calls left gets one more reply, to a request that ends with these words. */
  lastWord?: string | undefined;
  repeats?: Repeats | undefined;
}

export interface AgentExchange {
  dialect: Dialect;
  incoming: IncomingMessage;
  response: ServerResponse;
  signal: AbortSignal;
}

/** Takes an agent's requests to the provider and the replies back, paying for each. One exchange at a time. */
export class Relay {
  readonly history = new RunHistory();
  #knownInput: KnownInput | undefined;
  #lastWord: string | undefined;
  #lastCalls: ProviderReply["calls"] = [];
  #isLooping = false;

  constructor(private readonly options: RelayOptions) {
    this.#lastWord = options.lastWord;
  }

  async pass(exchange: AgentExchange): Promise<void> {
    const { dialect, incoming, response } = exchange;
    const admission = await admit(incoming, dialect, this.options.models);
    if (admission.ok) await this.#recordResults(admission.request);
    const { isClosed, fault } = this.history;
    if (isClosed && fault) return sendError(response, 400, describeFault(fault));
    if (response.destroyed) return;
    if (admission.ok) return this.#forward(exchange, admission.request, admission.segments);
    return this.#fail(response, { ended: "error", reason: `The gateway refused a request: ${admission.reason}.` });
  }

  async #forward(exchange: AgentExchange, request: AgentRequest, segments: SizedSegment[]): Promise<void> {
    const { dialect, incoming, response, signal } = exchange;
    const { meter } = this.options;
    const endpoint = { ...this.options.endpoint, model: request.model };
    const isOutOfCalls = (await meter.remaining()).tool_calls === 0;
    const lastWord = isOutOfCalls || this.#isLooping ? this.#lastWord : undefined;
    if (isOutOfCalls && !lastWord) return this.#fail(response, { ended: "cap", cap: "tool_calls" });
    if (this.#isLooping && !lastWord) return this.#fail(response, { ended: "stopped", reason: REPEAT_REASON });

    const inputTokens = inputBound(segments, this.#knownInput) + (lastWord ? jsonBytes(lastWord) : 0);
    const wanted = request.maxOutputTokens ?? DEFAULT_MAX_OUTPUT_TOKENS;
    const grant = await openRequest(meter, { model: request.model, inputTokens, maxOutputTokens: wanted });
    if (!grant.granted) return this.#fail(response, { ended: "cap", cap: grant.cap });
    const { maxOutputTokens } = grant;
    const asked = { requestBytes: bytesOf(segments), limits: { inputTokens, maxOutputTokens } };

    // Words flow on as they come. From the first tool call on, events wait until the reply is metered.
    let sent = 0;
    let isHolding = false;
    const upstream = await askUpstream({
      endpoint,
      path: dialect.path,
      headers: Object.fromEntries(dialect.agentHeaders.map((name) => [name, incoming.headers[name]?.toString()])),
      body: JSON.stringify(request.forward({ endpoint, maxOutputTokens, lastWord })),
      signal,
      onEvent(piece) {
        isHolding ||= !dialect.isHarmless(piece.json);
        if (isHolding) return;
        sendEvent(response, piece);
        sent += 1;
      },
    });
    if (!upstream.began) {
      const failure = blamed(upstream.failure);
      // A call that the provider could not read was generated all the same.
      const garbled = failure.kind === "garbled" && { reported: NO_TOKENS, replyBytes: failure.bytes };
      await meter.closeRequest(garbled ? tokensToCharge({ ...garbled, isComplete: false, ...asked }) : NO_TOKENS);
      return this.#fail(response, { ended: "provider", failure }, upstream.answer);
    }

    const { reply, failure } = readReply(endpoint, dialect, upstream);
    // Read apart from the reply, so that one which cannot be read is still charged what it reports.
    const { reported } = upstream.pieces.reduce((usage, { json }) => usage.add(json), new UsageReader());
    const replyBytes = reply?.bytes ?? jsonBytes(upstream.pieces);
    const isCutOff = reply?.ending === "cut_off";
    await meter.closeRequest(tokensToCharge({ reported, isComplete: !failure, isCutOff, replyBytes, ...asked }));
    if (inputOf(reported) > 0) this.#knownInput = { segments, tokens: inputOf(reported) };
    if (signal.aborted || response.destroyed) return;
    if (failure) return this.#fail(response, { ended: "provider", failure: blamed(failure) });

    if (lastWord) this.#lastWord = undefined;
    const kept = reply.keepCalls(await this.#allowCalls(reply));
    if (!upstream.isStream) return sendBody(response, 200, JSON.stringify(kept[0]));
    const held: Piece[] = upstream.pieces.map(({ event }, index) => ({ event, json: kept[index] })).slice(sent);
    for (const piece of held) if (piece.json !== undefined) sendEvent(response, piece);
    response.end(upstream.endMark && `data: ${upstream.endMark}\n\n`);
  }

  /** Counts the reply's calls before the agent sees any, and gives the number that may run. */
  async #allowCalls({ text: all, calls, ending }: ProviderReply): Promise<number> {
    const text = withoutThoughts(all);
    const { meter, record } = this.options;
    if (text.trim()) await record({ type: "text", text });
    const allowed: string[] = [];
    for (const call of calls) {
      if (!(await meter.takeToolCall())) break;
      allowed.push(call.id);
      await record({ type: "tool_call", ...call });
    }
    const dropped = calls.length - allowed.length;
    if (dropped > 0) await record({ type: "note", text: `Tool calls over the cap, not run: ${dropped}.` });
    this.#lastCalls = calls;
    this.history.noteReply(text, allowed, dropped, ending === "complete");
    return allowed.length;
  }

  async #recordResults({ toolResults }: AgentRequest): Promise<void> {
    // From the end, since some servers number the calls of each reply anew.
    const fresh = toolResults.toReversed().filter(({ id }) => this.history.runningCalls.delete(id));
    for (const result of fresh.toReversed()) await this.options.record({ type: "tool_result", ...result });
    if (fresh.length > 0) this.#isLooping ||= (await this.options.repeats?.after(this.#lastCalls, fresh)) === "stop";
  }

  async #fail(response: ServerResponse, fault: RequestFault, answer?: { status: number; body: string }): Promise<void> {
    this.history.noteFault(fault);
    const mayTryAgain = !this.history.isClosed && fault.ended === "provider";
    // A cap or a rate limit is never told as 429, on which agents wait and retry for minutes.
    if (!mayTryAgain) sendError(response, 400, describeFault(fault));
    else if (answer && answer.status >= 400)
      sendBody(response, answer.status === 429 ? 400 : answer.status, answer.body);
    else sendError(response, 502, describeFault(fault));
    if (!this.history.isClosed) await this.options.record({ type: "note", text: describeFault(fault) });
  }
}

/** The agent wrote this request and chose its route, so a refusal of either must not pause the model for others. */
function blamed(failure: ProviderFailure): ProviderFailure {
  const mayBeAgents = failure.kind === "suspended" && failure.only && !failure.isModelGone;
  return mayBeAgents ? { kind: "rejected", message: failure.message } : failure;
}

function readReply(
  endpoint: Endpoint,
  dialect: Dialect,
  upstream: Extract<Upstream, { began: true }>,
): { reply: ProviderReply; failure?: undefined } | { reply?: ProviderReply; failure: ProviderFailure } {
  let reply: ProviderReply;
  try {
    reply = dialect.readReply(upstream.pieces.map(({ json }) => json));
  } catch {
    return { failure: upstream.failure ?? failureOfStreamError(endpoint, new Error("the reply cannot be read")) };
  }
  if (reply.error) return { reply, failure: failureOfStreamError(endpoint, reply.error) };
  if (upstream.failure) return { reply, failure: upstream.failure };
  if (reply.ending === "filtered") return { reply, failure: failureOfFilter(endpoint) };
  if (reply.ending && reply.ending !== "broken") return { reply };
  return { reply, failure: failureOfStreamError(endpoint, new Error("the stream ended early")) };
}

function sendEvent(response: ServerResponse, { event, json }: Piece): void {
  if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
  response.write(`${event ? `event: ${event}\n` : ""}data: ${JSON.stringify(json)}\n\n`);
}

function sendBody(response: ServerResponse, status: number, body: string): void {
  // Once a stream has begun, breaking it is the only error that every client notices.
  if (response.headersSent) response.destroy();
  else response.writeHead(status, { "content-type": "application/json" }).end(body);
}

/** The body has the fields of OpenAI's errors and of Anthropic's. */
export function sendError(response: ServerResponse, status: number, message: string): void {
  const type = status >= 500 ? "api_error" : "invalid_request_error";
  sendBody(response, status, JSON.stringify({ type: "error", error: { type, message: `Nightkeep: ${message}` } }));
}

export type RequestFault =
  | { ended: "cap"; cap: Cap }
  | { ended: "provider"; failure: ProviderFailure }
  | { ended: "error"; reason: string }
  | { ended: "stopped"; reason: string };

/** Agents mend some faults themselves, by asking again or asking differently. They get this many tries. */
const MAX_FAULTS_IN_A_ROW = 3;

/** What the gateway saw of one run. The run's outcome is taken from here, as agents misreport their own. */
export class RunHistory {
  /** Why the latest request got no reply. */
  fault: RequestFault | undefined;
  /** No further request is forwarded. */
  isClosed = false;
  replies = 0;
  /** The latest words of the model. */
  text = "";
  /** The latest reply asked for no tool, which is how a model says that it is done. */
  hasAnswered = false;
  /** The latest reply asked for no tool, and was no whole answer either. */
  endedHollow = false;
  /** A call was dropped at the cap, and no report has been given since. */
  wasCutShort = false;
  /** The ids of calls that were let through and whose results have not come back. */
  readonly runningCalls = new Set<string>();
  #faultsInARow = 0;

  noteFault(fault: RequestFault): void {
    const kind = fault.ended === "provider" ? fault.failure.kind : fault.ended;
    const isFinal = ["cap", "stopped", "rate_limited", "unauthorized", "suspended"].includes(kind);
    this.fault = fault;
    this.isClosed = isFinal || ++this.#faultsInARow >= MAX_FAULTS_IN_A_ROW;
  }

  noteReply(text: string, callIds: string[], droppedCalls: number, isWhole: boolean): void {
    this.fault = undefined;
    this.#faultsInARow = 0;
    this.replies += 1;
    this.text = text || this.text;
    const hasCalls = callIds.length + droppedCalls > 0;
    this.hasAnswered = !hasCalls && isWhole && text.trim() !== "";
    this.endedHollow = !hasCalls && !this.hasAnswered;
    this.wasCutShort = droppedCalls > 0;
    for (const id of callIds) this.runningCalls.add(id);
  }
}

export function describeFault(fault: RequestFault): string {
  if (fault.ended === "cap") return `The budget's ${fault.cap.replace("_", " ")} are used up.`;
  return fault.ended === "provider" ? fault.failure.message : fault.reason;
}
