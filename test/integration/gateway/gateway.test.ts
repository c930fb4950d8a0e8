import { once } from "node:events";
import { request } from "node:http";
import { join } from "node:path";
import { text as readText } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { openGateway } from "#services/executor/gateway/gateway.js";
import { SOCKET_NAME } from "#shared/sandbox/bridge.js";
import { endpointAt, REAL_KEY, recordingHost } from "../../support/meter.js";
import {
  APIS,
  bash,
  chunk,
  held,
  inOrder,
  refuse,
  say,
  startModel,
  startRawModel,
  streamOf,
  together,
} from "../../support/model.js";
import { scratch } from "../../support/scratch.js";
import { until } from "../../support/wait.js";

const hello = { role: "user", content: "Hello" };
const WIRE = {
  "openai-chat": { path: "/v1/chat/completions", history: "messages" },
  "openai-responses": { path: "/v1/responses", history: "input" },
  anthropic: { path: "/v1/messages?beta=true", history: "messages" },
};

async function gatewayTo(baseUrl, api, { limits, lastWord, ...more } = {}) {
  const host = recordingHost(limits);
  const folder = scratch();
  const endpoint = endpointAt(baseUrl, api, more);
  const models = new Map([["scripted", "scripted"]]);
  const gateway = await openGateway(folder, { endpoint, models, meter: host, record: host.record, lastWord });
  onTestFinished(() => gateway.close().catch(() => {}));
  async function send(path, body, method = "POST") {
    const headers = { authorization: "Bearer dummy", "x-api-key": "dummy", cookie: "from-the-agent" };
    const sent = request({ socketPath: join(folder, SOCKET_NAME), path, method, headers }).end(body);
    const [response] = await once(sent, "response");
    return { status: response.statusCode, text: await readText(response) };
  }
  const { path, history } = WIRE[api];
  const ask = (fields, said = [hello]) => send(path, JSON.stringify({ model: "scripted", [history]: said, ...fields }));
  return { host, gateway, send, ask };
}

async function setUp(api, script, options) {
  const model = await startModel(script);
  return { model, ...(await gatewayTo(model.baseUrl, api, options)) };
}

const five = together(...[1, 2, 3, 4, 5].map((number) => bash(`run-${number}`)));
const commandsIn = (text) => [...new Set(text.match(/run-\d/g))];

describe.each(APIS.flatMap((api) => [true, false].map((stream) => [api, stream])))(
  "%s, streamed: %s",
  (api, stream) => {
    test("a reply is passed on under the real key, with an output limit, and charged as reported", async () => {
      const { model, host, gateway, ask } = await setUp(api, [say("Fine.")], { limits: { output_tokens: 700 } });
      expect(await ask({ stream, service_tier: "priority" })).toEqual({
        status: 200,
        text: expect.stringContaining("Fine."),
      });
      const [{ headers, maxOutputTokens, body }] = model.requests;
      expect(JSON.stringify(headers)).toContain(REAL_KEY);
      expect(JSON.stringify(headers)).not.toMatch(/dummy|from-the-agent/);
      expect([maxOutputTokens, body.service_tier]).toEqual([700, undefined]);
      expect(host.used).toMatchObject(model.reported());
      expect(await gateway.close()).toMatchObject({ hasAnswered: true, text: "Fine.", fault: undefined });
    });

    test("calls over the cap are dropped, the usage still arrives, and the next request ends the agent", async () => {
      const { model, host, gateway, ask } = await setUp(api, [{ ...five, text: "Going." }], {
        limits: { tool_calls: 3 },
      });
      const { text } = await ask({ stream });
      expect(commandsIn(text)).toEqual(["run-1", "run-2", "run-3"]);
      expect(text).toMatch(/"(output|completion)_tokens":20/);
      expect(host.used).toEqual({ tool_calls: 3, ...model.reported() });
      expect(host.eventsOf("tool_call").map(({ input }) => JSON.parse(input).command)).toEqual(commandsIn(text));
      expect((await ask({ stream })).status).toBe(400);
      expect(model.requests).toHaveLength(1);
      expect((await gateway.close()).fault).toEqual({ ended: "cap", cap: "tool_calls" });
    });

    test("with no calls left, a report gets one last request, in which no call survives", async () => {
      const { model, ask } = await setUp(api, [five], { limits: { tool_calls: 0 }, lastWord: "Report now." });
      const { status, text } = await ask({ stream });
      expect([status, commandsIn(text)]).toEqual([200, []]);
      expect(text).not.toMatch(/_reason":"tool_/);
      expect(model.requests[0].prompt).toContain("Report now.");
      expect((await ask({ stream })).status).toBe(400);
    });

    test("a reply without usage is charged an estimate", async () => {
      const { host, ask } = await setUp(api, [{ ...say("x".repeat(900)), usage: null }]);
      await ask({ stream }, [{ role: "user", content: "y".repeat(3000) }]);
      expect(host.used.input_tokens).toBeGreaterThanOrEqual(1000);
      expect(host.used.output_tokens).toBeGreaterThanOrEqual(300);
    });
  },
);

const withPart = (part) => [{ role: "user", content: [part] }];

test.each([
  ["openai-chat", { model: "dearer" }, "not one of the provider's"],
  ["openai-chat", { n: 4 }, "n: each further choice"],
  ["openai-chat", { web_search_options: {} }, "provider runs"],
  ["openai-chat", { functions: [{ name: "uncounted" }] }, "use `tools`"],
  ["openai-chat", { max_tokens: -1 }, "max_tokens"],
  ["openai-chat", { messages: withPart({ type: "image_url", image_url: { url: "https://example.com/a" } }) }, "inline"],
  ["openai-chat", { messages: withPart({ type: "file", file: { file_id: "f" } }) }, "inline"],
  ["openai-responses", { tools: [{ type: "web_search" }] }, "provider runs"],
  ["openai-responses", { tools: [{ type: "namespace", tools: [{ type: "mcp" }] }] }, "provider runs"],
  ["openai-responses", { tools: [{ type: "shell", environment: { type: "container_auto" } }] }, "provider runs"],
  ["openai-responses", { tools: [{ type: "tool_search" }] }, "provider runs"],
  ["openai-responses", { input: [{ type: "additional_tools", tools: [{ type: "mcp" }] }] }, "provider runs"],
  ["openai-responses", { background: true }, "background"],
  ["openai-responses", { previous_response_id: "resp_1" }, "stored"],
  ["openai-responses", { conversation: "conv_1" }, "stored"],
  ["openai-responses", { prompt: { id: "pmpt_1" } }, "stored"],
  ["openai-responses", { input: [{ type: "item_reference", id: "msg_1" }] }, "stored"],
  ["openai-responses", { input: [{ id: "msg_1" }] }, "stored"],
  ["openai-responses", { input: withPart({ type: "input_image", file_id: "f" }) }, "inline"],
  ["anthropic", { tools: [{ type: "web_search_20250305", name: "web_search" }] }, "provider runs"],
  ["anthropic", { mcp_servers: [{ url: "https://example.com" }] }, "provider runs"],
  ["anthropic", { context_management: { edits: [{ type: "compact_20260112" }] } }, "hidden request"],
  [
    "anthropic",
    { messages: withPart({ type: "tool_result", content: [{ type: "image", source: { type: "url" } }] }) },
    "inline",
  ],
])("%s: %j is refused", async (api, fields, reason) => {
  const { model, host, ask } = await setUp(api, []);
  expect(await ask(fields)).toEqual({ status: 400, text: expect.stringContaining(reason) });
  expect([model.requests, host.opened]).toEqual([[], []]);
});

test("other routes and broken bodies reach nothing", async () => {
  const { model, send } = await setUp("openai-chat", []);
  for (const path of ["/v1/embeddings", "/v1/messages", "/v1/responses/compact", "/v1/responses/../files"]) {
    expect((await send(path, "{}")).status).toBe(404);
  }
  expect((await send("/v1/responses", undefined, "GET")).status).toBe(404);
  expect((await send("/v1/responses", "{")).text).toContain("not JSON");
  expect((await send("/v1/responses", "[".repeat(5000) + "]".repeat(5000))).text).toContain("nested too deeply");
  expect(model.requests).toEqual([]);
});

test.each([
  [20_000, { type: "enabled", budget_tokens: 10_000 }],
  [5000, { type: "enabled", budget_tokens: 2500 }],
  [1025, { type: "enabled", budget_tokens: 1024 }],
  [1024, { type: "disabled" }],
])("with %i output tokens left, thinking becomes %j", async (output_tokens, thinking) => {
  const { model, ask } = await setUp("anthropic", [], { limits: { output_tokens } });
  await ask({ max_tokens: 32_000, thinking: { type: "enabled", budget_tokens: 10_000 } });
  expect(model.requests[0].body).toMatchObject({ max_tokens: output_tokens, thinking });
});

test("input is bounded by the last report only as far as a request repeats the last one", async () => {
  const { host, ask } = await setUp("openai-chat", []);
  const long = (letter) => ({ role: "user", content: letter.repeat(10_000) });
  await ask({}, [long("a")]);
  await ask({}, [long("a"), hello]);
  await ask({}, [long("b"), hello]);
  const [first, grown, replaced] = host.opened.map(({ inputTokens }) => inputTokens);
  expect(Math.min(first, replaced)).toBeGreaterThan(10_000);
  expect(grown).toBe(100 + JSON.stringify({ content: "Hello", role: "user" }).length);
});

test("requests sent together are metered one by one, and stop at the token cap", async () => {
  const { model, host, gateway, ask } = await setUp("anthropic", [], { limits: { output_tokens: 60 } });
  const answers = await Promise.all([1, 2, 3, 4, 5].map(() => ask({ stream: true })));
  expect(answers.map(({ status }) => status).sort()).toEqual([200, 200, 200, 400, 400]);
  expect([model.requests.length, host.used.output_tokens]).toEqual([3, 60]);
  await until("the agent is ended", () => gateway.stopAgent.aborted);
});

test("a 429 reaches the agent as a 400, and nothing more reaches the provider", async () => {
  const { model, gateway, ask } = await setUp("openai-chat", [refuse(429, { retryAfter: 3600 })]);
  expect([(await ask()).status, (await ask()).status, model.requests.length]).toEqual([400, 400, 1]);
  expect((await gateway.close()).fault.failure).toMatchObject({ kind: "rate_limited", retryAfterMs: 3_600_000 });
});

test("an agent may retry a 5xx, but three in a row end its run", async () => {
  const down = refuse(503, { message: `Down for ${REAL_KEY}` });
  const { model, gateway, ask } = await setUp("openai-chat", [inOrder(down, say("Up"), down)]);
  const answers = [];
  for (let count = 0; count < 6; count++) answers.push(await ask());
  expect(answers.map(({ status }) => status)).toEqual([503, 200, 503, 503, 400, 400]);
  expect(JSON.stringify(answers)).not.toContain(REAL_KEY);
  expect(model.requests).toHaveLength(5);
  expect((await gateway.close()).fault.failure.kind).toBe("unavailable");
});

test.each(APIS)("%s: a stalled stream is broken off and its input paid for", async (api) => {
  const { host, gateway, ask } = await setUp(api, [{ ...five, stall: true }], { stallTimeoutMs: 200 });
  expect(await ask({ stream: true }).catch(() => ({ status: 502 }))).toMatchObject({ status: 502 });
  expect((await gateway.close()).fault.failure.message).toContain("sent nothing");
  expect(host.used.tool_calls).toBe(0);
  expect(host.used.input_tokens).toBeGreaterThan(0);
});

test("closing settles a request in flight", async () => {
  const { model, host, gateway, ask } = await setUp("openai-chat", [held(say("Late"))]);
  const asked = ask().catch((error) => error.code);
  await until("the model is asked", () => model.requests.length);
  await gateway.close();
  expect([await asked, host.charged.length]).toEqual(["ECONNRESET", 1]);
});

test("a meter that fails ends the agent, and no call gets through", async () => {
  const { host, gateway, ask } = await setUp("openai-chat", [five]);
  host.takeToolCall = () => Promise.reject(new Error("The lease is lost"));
  await expect(ask()).rejects.toThrow("socket hang up");
  expect(gateway.stopAgent.aborted).toBe(true);
  await expect(gateway.close()).rejects.toThrow("The lease is lost");
});

test("calls that a server streams under one index are counted apart, and cached input is charged as such", async () => {
  const chunk = (id) => ({
    choices: [{ delta: { tool_calls: [{ index: 0, id, function: { name: "bash", arguments: `"${id}"` } }] } }],
  });
  const usage = { prompt_tokens: 900, completion_tokens: 7, prompt_tokens_details: { cached_tokens: 800 } };
  const end = { choices: [{ delta: {}, finish_reason: "tool_calls" }], usage };
  const baseUrl = await startRawModel(streamOf(chunk("run-1"), chunk("run-2"), chunk("run-3"), end));
  const { host, ask } = await gatewayTo(baseUrl, "openai-chat", { limits: { tool_calls: 2 } });
  expect(commandsIn((await ask({ stream: true })).text)).toEqual(["run-1", "run-2"]);
  expect(host.charged).toEqual([{ input: 100, cachedInput: 800, cacheWrite: 0, output: 7 }]);
});

test.each([
  [
    "anthropic",
    { content: [], stop_reason: "end_turn" },
    { input_tokens: 40, cache_read_input_tokens: 800, cache_creation_input_tokens: 60, output_tokens: 7 },
  ],
  [
    "openai-responses",
    { output: [], status: "completed" },
    { input_tokens: 900, input_tokens_details: { cached_tokens: 800, cache_write_tokens: 60 }, output_tokens: 7 },
  ],
])("%s: cache reads and writes are charged apart from other input", async (api, body, usage) => {
  const baseUrl = await startRawModel((response) => response.end(JSON.stringify({ ...body, usage })));
  const { host, ask } = await gatewayTo(baseUrl, api);
  await ask();
  expect(host.charged).toEqual([{ input: 40, cachedInput: 800, cacheWrite: 60, output: 7 }]);
});

test.each([true, false])(
  "thinking that only the total shows is charged, and ends the run at its cap (streamed: %s)",
  async (stream) => {
    const usage = { prompt_tokens: 100, completion_tokens: 20, total_tokens: 20_120 };
    const body = { choices: [{ message: { content: "Fine." }, finish_reason: "stop" }], usage };
    const streamed = streamOf(chunk({ content: "Fine." }, "stop", { usage }));
    const baseUrl = await startRawModel(stream ? streamed : (response) => response.end(JSON.stringify(body)));
    const { host, gateway, ask } = await gatewayTo(baseUrl, "openai-chat");
    expect([(await ask({ stream })).status, (await ask({ stream })).status]).toEqual([200, 400]);
    expect(host.used).toMatchObject({ input_tokens: 100, output_tokens: 20_020 });
    expect((await gateway.close()).fault).toEqual({ ended: "cap", cap: "output_tokens" });
  },
);

test.each([
  ["openai-chat", { kind: "openai" }, { reasoning_effort: "low", prompt_cache_key: expect.any(String) }],
  ["openai-responses", {}, { reasoning: { effort: "low" }, prompt_cache_key: expect.any(String) }],
  ["anthropic", { kind: "anthropic" }, { output_config: { effort: "low" }, cache_control: { type: "ephemeral" } }],
])("%s: the configured effort and the provider's caching are added to an agent's request", async (api, more, added) => {
  const { model, ask } = await setUp(api, [], { effort: "low", ...more });
  await ask();
  expect(model.requests[0].body).toMatchObject(added);
});

test.each([say(""), say("<think>Hmm</think>"), { ...say("Half"), cutOff: true }])("%j is no answer", async (turn) => {
  const { gateway, ask } = await setUp("openai-chat", [turn]);
  await ask();
  expect(await gateway.close()).toMatchObject({ hasAnswered: false, endedHollow: true });
});

test("a route that the provider lacks is the agent's fault, and a model that is gone is the provider's", async () => {
  const gone = refuse(404, { message: "The model `scripted` does not exist", code: "model_not_found" });
  const { gateway, ask } = await setUp("openai-chat", [inOrder(refuse(404), gone)]);
  expect([(await ask()).status, (await ask()).status]).toEqual([404, 400]);
  expect((await gateway.close()).fault.failure).toMatchObject({ kind: "suspended", only: "model" });
});
