import { once } from "node:events";
import { createServer } from "node:net";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { NO_TOKENS } from "#shared/domain/budget.js";
import { askModel } from "#shared/model/ask.js";
import { textOf, toolCallsOf } from "#shared/model/conversation.js";
import { endpointAt, REAL_KEY, recordingHost } from "../../support/meter.js";
import { APIS, bash, held, refuse, say, startModel, startRawModel, streamOf } from "../../support/model.js";
import { until } from "../../support/wait.js";

const tools = [{ name: "bash", description: "Runs", parameters: z.object({ command: z.string() }) }];
const hello = { role: "user", text: "Hello" };

function ask(endpoint, meter, more = {}) {
  const signal = new AbortController().signal;
  return askModel({ endpoint, meter, system: "Be brief.", tools, messages: [hello], signal, ...more });
}

describe.each(APIS)("%s", (api) => {
  async function setUp(script, limits, more) {
    const model = await startModel(script);
    return { model, meter: recordingHost(limits), endpoint: endpointAt(model.baseUrl, api, more) };
  }

  test("a conversation goes on through a tool call, charged as reported and clamped to what remains", async () => {
    const { model, meter, endpoint } = await setUp([{ ...bash("ls"), text: "Looking." }, say("Fine.")], {
      output_tokens: 500,
    });
    const { reply } = await ask(endpoint, meter);
    expect(textOf(reply)).toBe("Looking.");
    const [{ id, name, input }] = toolCallsOf(reply);
    expect([name, JSON.parse(input)]).toEqual(["bash", { command: "ls" }]);

    const results = [{ id, name, ok: true, text: "é".repeat(1000) }];
    const second = await ask(endpoint, meter, { messages: [hello, reply, { role: "tool", results }] });
    expect(textOf(second.reply)).toBe("Fine.");
    expect(model.requests[1].toolResults).toEqual([results[0].text]);
    expect(model.requests[1].text).not.toContain("item_reference");
    expect(model.requests.map((request) => request.maxOutputTokens)).toEqual([500, 480]);
    expect(meter.used).toMatchObject(model.reported());
    // The 100 tokens reported, the 2,000 bytes of the result, and the reply between them.
    expect(meter.opened[1].inputTokens).toBeGreaterThan(2100);
    expect(meter.opened[1].inputTokens).toBeLessThan(2700);
  });

  test("a reply without usage is charged an estimate", async () => {
    const { meter, endpoint } = await setUp([{ ...say("x".repeat(900)), usage: null }]);
    await ask(endpoint, meter, { system: "y".repeat(3000) });
    expect(meter.used.output_tokens).toBe(300);
    expect(meter.used.input_tokens).toBeGreaterThan(1000);
    expect(meter.used.input_tokens).toBeLessThan(1200);
  });

  test.each([
    [refuse(429, { retryAfter: 3600 }), { kind: "rate_limited", retryAfterMs: 3_600_000 }],
    [refuse(401), { kind: "unauthorized" }],
    [refuse(503), { kind: "unavailable" }],
  ])("%j is asked once and costs nothing", async (turn, failure) => {
    const { model, meter, endpoint } = await setUp([turn]);
    expect(await ask(endpoint, meter)).toMatchObject({ ended: "provider", failure });
    expect(model.requests).toHaveLength(1);
    expect(meter.charged).toEqual([NO_TOKENS]);
  });

  test("a stalled stream is given up, and its input is paid for", async () => {
    const { meter, endpoint } = await setUp([{ ...say("Never"), stall: true }], {}, { stallTimeoutMs: 200 });
    const { failure } = await ask(endpoint, meter);
    expect(failure).toMatchObject({ kind: "unavailable", message: expect.stringContaining("sent nothing for 0.2 s") });
    expect(meter.used.input_tokens).toBeGreaterThan(0);
  });

  test("a stream that ends early is no reply", async () => {
    const endpoint = endpointAt(await startRawModel(streamOf()), api);
    expect(await ask(endpoint, recordingHost())).toMatchObject({ ended: "provider", failure: { kind: "unavailable" } });
  });

  test("an abort ends the wait for a reply and settles the request", async () => {
    const { model, meter, endpoint } = await setUp([held(say("Late"))]);
    const abort = new AbortController();
    const answer = ask(endpoint, meter, { signal: abort.signal });
    await until("the model is asked", () => model.requests.length);
    abort.abort();
    expect(await answer).toEqual({ ended: "aborted" });
    expect(meter.charged).toHaveLength(1);
  });

  test("only the configured key is sent, whatever the environment holds", async () => {
    onTestFinished(() => vi.unstubAllEnvs());
    for (const name of ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"]) vi.stubEnv(name, "ambient");
    const { model, meter, endpoint } = await setUp([]);
    await ask(endpoint, meter);
    await ask({ ...endpoint, apiKey: undefined, apiKeyEnv: undefined }, meter);
    const [withKey, without] = model.requests.map(({ headers }) => JSON.stringify(headers));
    expect(withKey).toContain(REAL_KEY);
    expect(withKey + without).not.toContain("ambient");
  });
});

test.each([
  [{ input_tokens: 50 }, "input_tokens"],
  [{ output_tokens: 5 }, "output_tokens"],
])("a budget of %j allows no request", async (limits, cap) => {
  const model = await startModel();
  expect(await ask(endpointAt(model.baseUrl, "openai-chat"), recordingHost(limits))).toEqual({ ended: "cap", cap });
  expect(model.requests).toEqual([]);
});

test("an unset key variable is named without a request", async () => {
  const model = await startModel();
  const { failure } = await ask(endpointAt(model.baseUrl, "anthropic", { apiKey: undefined }), recordingHost());
  expect(failure).toEqual({ kind: "unauthorized", message: expect.stringContaining("KEY is not set") });
  expect(model.requests).toEqual([]);
});

test("an unreachable provider is reported with the cause and the remedy", async () => {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const baseUrl = `http://127.0.0.1:${server.address().port}/v1`;
  await once(server.close(), "close");
  const meter = recordingHost();
  const { failure } = await ask(endpointAt(baseUrl, "openai-chat"), meter);
  expect(failure.kind).toBe("unavailable");
  expect(failure.message).toMatch(/cannot be reached at http.*ECONNREFUSED.*Check that it is running/);
  expect(meter.charged).toEqual([NO_TOKENS]);
});

test("a redirect is not followed, so the key stays with the configured host", async () => {
  const elsewhere = await startModel();
  const baseUrl = await startRawModel((response) =>
    response.writeHead(307, { location: `${elsewhere.baseUrl}/messages` }).end(),
  );
  const { failure } = await ask(endpointAt(baseUrl, "anthropic"), recordingHost());
  expect(failure).toMatchObject({ kind: "suspended", message: expect.stringContaining("base_url") });
  expect(elsewhere.requests).toEqual([]);
});

test("Anthropic's cache is marked, its cached input is charged as such, and its signed thinking goes back", async () => {
  const usage = { input_tokens: 5, cache_read_input_tokens: 700, cache_creation_input_tokens: 60, output_tokens: 1 };
  const baseUrl = await startRawModel(
    streamOf(
      { type: "message_start", message: { id: "m", model: "scripted", usage } },
      { type: "content_block_start", index: 0, content_block: { type: "thinking", thinking: "" } },
      { type: "content_block_delta", index: 0, delta: { type: "thinking_delta", thinking: "Hmm" } },
      { type: "content_block_delta", index: 0, delta: { type: "signature_delta", signature: "signed" } },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: "max_tokens" }, usage: { output_tokens: 9 } },
      { type: "message_stop" },
    ),
  );
  const meter = recordingHost();
  const { reply } = await ask(endpointAt(baseUrl, "anthropic"), meter);
  expect(meter.charged).toEqual([{ input: 5, cachedInput: 700, cacheWrite: 60, output: 9 }]);
  expect(reply).toMatchObject({ cut_off: true, prompt_tokens: 765 });

  const model = await startModel();
  const spoken = { ...reply, parts: [...reply.parts, { type: "text", text: "So." }] };
  // The reply that holds nothing but thinking is left out.
  await ask(endpointAt(model.baseUrl, "anthropic"), meter, { messages: [hello, reply, hello, spoken, hello] });
  const { system, messages } = model.requests[0].body;
  expect(messages[1].content).toEqual([
    { type: "thinking", thinking: "Hmm", signature: "signed" },
    { type: "text", text: "So." },
  ]);
  expect([system[0].cache_control, messages[2].content[0].cache_control]).toEqual(Array(2).fill({ type: "ephemeral" }));
});

test("OpenAI's reasoning models get the name of the output limit that they accept", async () => {
  const model = await startModel();
  await ask(endpointAt(model.baseUrl, "openai-chat", { model: "gpt-5.5" }), recordingHost());
  expect(model.requests[0].body).toHaveProperty("max_completion_tokens", 8192);
  expect(model.requests[0].body).not.toHaveProperty("max_tokens");
});
