import { once } from "node:events";
import { createServer } from "node:http";
import { text as readText } from "node:stream/consumers";
import { LLMock } from "@copilotkit/aimock";
import { onTestFinished } from "vitest";

export const APIS = ["openai-chat", "openai-responses", "anthropic"];

/** What each reply reports unless its turn says otherwise. */
export const USAGE = { input: 100, output: 20 };

// A turn is one reply. Spread it to add `usage: { input, output }` (null reports zeros), `cutOff: true`, `text`,
// or `stall: true` (the reply starts and then goes silent).
export const say = (text) => ({ text });
/** `input` is an object, or a string that goes out as it is. */
export const call = (name, input) => ({ calls: [{ name, input }] });
export const bash = (command) => call("bash", { command });
export const read = (path) => call("read", { path });
export const write = (path, content) => call("write", { path, content });
export const edit = (path, old_string, new_string) => call("edit", { path, old_string, new_string });
/** Several calls in one reply. */
export const together = (...turns) => ({ calls: turns.flatMap((turn) => turn.calls) });
export const edits = (...list) =>
  call("edit", { edits: list.map(([path, old_string, new_string]) => ({ path, old_string, new_string })) });
export const finish = (title, summary, check = undefined) => call("finish", { title, summary, check });
export const refuse = (status, { message = "Refused by the script", code, retryAfter } = {}) => ({
  refusal: { status, message, code, retryAfter },
});

/** Plays each of `turns` once as the same point of a conversation is reached again, and the last from then on. */
export function inOrder(...turns) {
  let played = 0;
  return () => turns[Math.min(played++, turns.length - 1)];
}

/** A turn whose reply waits for its `release()`. */
export function held(turn) {
  let release;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  return Object.assign(() => released.then(() => turn), { release });
}

/**
 * A scripted model that speaks all three APIs, until the running test ends.
 *
 * A script is a list of turns, played by how many replies the request's conversation already holds, so tasks can share
 * it and a resumed one carries on. Past its end the model says "Done.". A function of the request can stand for a
 * script or for a turn. `requests` holds `{ api, model, position, system, prompt, text, tools, toolResults,
 * maxOutputTokens, headers, body, usage }` for each request: `prompt` is what the user said, `text` the whole request
 * as sent, and `usage` what the reply reported.
 */
export async function startModel(script = []) {
  const requests = [];
  const exchanges = [];
  const mock = new LLMock({ port: 0, host: "127.0.0.1", chunkSize: 400, journalMaxEntries: 1 });
  mock.addFixture({
    match: { predicate: () => true },
    async response(seen) {
      const exchange = exchanges[Number(seen._context)];
      const request = Object.assign(exchange.request, conversationOf(seen));
      requests.push(request);
      exchange.turn = await turnFor(script, request);
      if (!exchange.turn.refusal) request.usage = exchange.turn.usage === undefined ? USAGE : exchange.turn.usage;
      return fixtureOf(exchange.turn, request);
    },
  });
  await mock.start();

  // aimock shows a request only after translating it, so this server in front keeps each as it was sent.
  async function relay(incoming, outgoing) {
    const text = await readText(incoming);
    const exchange = { request: describe(incoming, text) };
    const headers = { "content-type": "application/json", "x-aimock-context": String(exchanges.push(exchange) - 1) };
    const reply = await fetch(mock.url + incoming.url, { method: incoming.method, headers, body: text || undefined });
    const body = await reply.text();
    const retryAfter = exchange.turn?.refusal?.retryAfter;
    if (retryAfter !== undefined) outgoing.setHeader("retry-after", retryAfter);
    outgoing.writeHead(reply.status, { "content-type": reply.headers.get("content-type") });
    if (exchange.turn?.stall) outgoing.write(body.slice(0, body.indexOf("\n\n") + 2));
    else outgoing.end(body);
  }
  const front = createServer((incoming, outgoing) => relay(incoming, outgoing).catch(() => outgoing.destroy()));
  await once(front.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    front.close();
    front.closeAllConnections();
    // Not awaited: aimock would wait for replies that are still held.
    mock.stop().catch(() => {});
  });

  const baseUrl = `http://127.0.0.1:${front.address().port}/v1`;
  return {
    baseUrl,
    requests,
    play(next) {
      script = next;
    },
    /** The sum of what the replies reported. */
    reported: () => ({
      input_tokens: requests.reduce((sum, { usage }) => sum + (usage?.input ?? 0), 0),
      output_tokens: requests.reduce((sum, { usage }) => sum + (usage?.output ?? 0), 0),
    }),
    /** A `[[providers]]` entry for this model, as an object. */
    provider: (more = {}) => ({ name: "main", api: "openai-chat", base_url: baseUrl, models: ["scripted"], ...more }),
  };
}

async function turnFor(script, request) {
  if (typeof script === "function") return turnFor(await script(request), request);
  if (Array.isArray(script)) return turnFor(script[request.position], request);
  return script ?? say("Done.");
}

function describe({ url, headers }, text) {
  const body = text ? JSON.parse(text) : {};
  const api = url.includes("/messages") ? "anthropic" : url.includes("/responses") ? "openai-responses" : "openai-chat";
  const maxOutputTokens = body.max_tokens ?? body.max_completion_tokens ?? body.max_output_tokens;
  return { api, model: body.model, maxOutputTokens, headers, body, text };
}

function conversationOf({ messages, tools = [] }) {
  const textOf = ({ content }) => (Array.isArray(content) ? content.map((part) => part.text).join("") : content);
  const from = (...roles) => messages.filter(({ role }) => roles.includes(role)).map(textOf);
  const startsReply = ({ role }, index) => role === "assistant" && messages[index - 1]?.role !== "assistant";
  return {
    position: messages.filter(startsReply).length,
    system: from("system", "developer").join("\n"),
    prompt: from("user").join("\n"),
    toolResults: from("tool"),
    tools: tools.map((tool) => tool.function?.name),
  };
}

function fixtureOf({ refusal, text, calls, cutOff }, { position, usage }) {
  if (refusal) return { status: refusal.status, error: { message: refusal.message, code: refusal.code } };
  const toolCalls = calls?.map(({ name, input }, index) => ({
    id: `call_${position}_${index}`,
    name,
    arguments: typeof input === "string" ? input : JSON.stringify(input),
  }));
  return {
    ...(text !== undefined && { content: text }),
    ...(toolCalls && { toolCalls }),
    ...(cutOff && { finishReason: "length" }),
    usage: { prompt_tokens: usage?.input ?? 0, completion_tokens: usage?.output ?? 0 },
  };
}

/** For replies that no well-behaved provider sends: `answer(response, { url, body })` writes each by hand. Gives the base URL. */
export async function startRawModel(answer) {
  const server = createServer(async (incoming, outgoing) => {
    const text = await readText(incoming).catch(() => "");
    answer(outgoing, { url: incoming.url, body: text && JSON.parse(text) });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  return `http://127.0.0.1:${server.address().port}/v1`;
}

export function streamOf(...events) {
  return (response) =>
    response
      .writeHead(200, { "content-type": "text/event-stream" })
      .end(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""));
}

/** One chunk of a streamed chat completion. */
export const chunk = (delta, finish_reason = null, more = {}) => ({
  choices: [{ index: 0, delta, finish_reason }],
  ...more,
});
