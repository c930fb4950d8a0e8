// Each row's reply has the shape that its provider documents. The second request shows what goes back to it.
import { expect, test } from "vitest";
import { z } from "zod";
import { PROVIDER_KINDS } from "#shared/config/model-schema.js";
import { askModel } from "#shared/model/ask.js";
import { isHollow, toolCallsOf } from "#shared/model/conversation.js";
import { kindOf } from "#shared/model/providers.js";
import { endpointAt, recordingHost } from "../../support/meter.js";
import { chunk, startModel, startRawModel, streamOf } from "../../support/model.js";

const tools = [{ name: "bash", description: "Runs", parameters: z.object({ command: z.string() }) }];
const hello = { role: "user", text: "Hello" };
const ask = (endpoint, meter, messages = [hello]) =>
  askModel({ endpoint, meter, system: "Be brief.", tools, messages, signal: new AbortController().signal });

const calling = (more = {}) => ({
  tool_calls: [{ index: 0, id: "call_1", type: "function", function: { name: "bash", arguments: "{}" }, ...more }],
});
const usage = (more = {}) => ({ prompt_tokens: 900, completion_tokens: 50, total_tokens: 950, ...more });
const cached = { prompt_tokens_details: { cached_tokens: 800 } };
const charge = (more = {}) => ({ input: 900, cachedInput: 0, cacheWrite: 0, output: 50, ...more });
const CACHED = charge({ input: 100, cachedInput: 800 });
const last = (more) => ({ choices: [], usage: usage(more) });
const MARKED = [expect.objectContaining({ cache_control: { type: "ephemeral" } })];
const signed = { extra_content: { google: { thought_signature: "signed" } } };
const detail = (more) => ({
  reasoning_details: [{ type: "reasoning.text", index: 0, format: "anthropic-claude-v1", ...more }],
});
const thinking = { type: "thinking", thinking: [{ type: "text", text: "Hmm" }] };

const ROWS = {
  openai: {
    address: "https://api.openai.com/v1",
    events: [chunk(calling(), "tool_calls"), last({ ...cached, completion_tokens_details: { reasoning_tokens: 30 } })],
    charged: CACHED,
    body: {
      max_completion_tokens: 16_384,
      reasoning_effort: "max",
      prompt_cache_key: expect.stringMatching(/^nightkeep-/),
    },
    lacks: ["max_tokens"],
  },
  anthropic: {
    address: "https://api.anthropic.com",
    api: "anthropic",
    events: [
      {
        type: "message_start",
        message: { id: "m", usage: { input_tokens: 100, cache_read_input_tokens: 800, output_tokens: 1 } },
      },
      {
        type: "content_block_start",
        index: 0,
        content_block: { type: "tool_use", id: "call_1", name: "bash", input: {} },
      },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: "tool_use" }, usage: { output_tokens: 50 } },
      { type: "message_stop" },
    ],
    charged: CACHED,
    body: { output_config: { effort: "max" }, system: MARKED },
  },
  gemini: {
    address: "https://generativelanguage.googleapis.com/v1beta/openai",
    events: [chunk(calling({ index: undefined, ...signed }), "stop", { usage: usage({ total_tokens: 5950 }) })],
    charged: charge({ output: 5050 }),
    body: { reasoning_effort: "high" },
    back: { tool_calls: [signed] },
    lacks: ["prompt_cache_key"],
  },
  openrouter: {
    address: "https://openrouter.ai/api/v1",
    model: "anthropic/claude-sonnet-5",
    events: [
      chunk({ reasoning: "Hm", ...detail({ text: "Hm" }) }),
      chunk({ reasoning: "m", ...detail({ text: "m" }) }),
      chunk(detail({ signature: "signed" })),
      chunk(calling(), "tool_calls"),
      last({ prompt_tokens_details: { cached_tokens: 800, cache_write_tokens: 60 } }),
    ],
    charged: charge({ input: 40, cachedInput: 800, cacheWrite: 60 }),
    body: { reasoning: { effort: "xhigh" }, messages: [{ content: MARKED }, {}, {}, { content: MARKED }] },
    back: detail({ text: "Hmm", signature: "signed" }),
    lacks: ["reasoning_content", "reasoning_effort"],
  },
  groq: {
    address: "https://api.groq.com/openai/v1",
    events: [
      chunk({ reasoning: "Hmm" }),
      chunk(calling(), "tool_calls", { x_groq: { id: "r", usage: usage(cached) } }),
    ],
    charged: CACHED,
    body: { reasoning_effort: "high" },
    back: { reasoning: "Hmm" },
    lacks: ["reasoning_content", "prompt_cache_key"],
  },
  cerebras: {
    address: "https://api.cerebras.ai/v1",
    events: [chunk({ reasoning: "Hmm" }), chunk(calling(), "tool_calls", { usage: usage() })],
    back: { reasoning: "Hmm" },
    lacks: ["reasoning_content"],
  },
  mistral: {
    address: "https://api.mistral.ai/v1",
    events: [chunk({ content: [thinking] }), chunk(calling(), "tool_calls", { usage: usage() })],
    body: { prompt_cache_key: expect.any(String), reasoning_effort: "xhigh" },
    back: { content: [thinking], tool_calls: [{ id: expect.stringMatching(/^[a-z\d]{9}$/) }] },
    lacks: ["reasoning_content", "stream_options"],
  },
  deepseek: {
    address: "https://api.deepseek.com",
    events: [
      chunk({ reasoning_content: "Hmm" }),
      chunk(calling(), "tool_calls", { usage: usage({ prompt_cache_hit_tokens: 800, prompt_cache_miss_tokens: 100 }) }),
    ],
    charged: CACHED,
    back: { reasoning_content: "Hmm" },
  },
  ollama: {
    address: "http://localhost:11434/v1",
    events: [chunk({ reasoning: "Hmm" }), chunk(calling(), "tool_calls", { system_fingerprint: "fp_ollama" }), last()],
    body: { max_tokens: 16_384, stream_options: { include_usage: true } },
    back: { reasoning: "Hmm" },
  },
  "llama.cpp": {
    events: [
      chunk({ reasoning_content: "Hmm" }),
      chunk(calling(), "tool_calls"),
      { ...last(cached), timings: { cache_n: 800 } },
    ],
    charged: CACHED,
    back: { reasoning_content: "Hmm" },
  },
  // Such as Groq behind a proxy.
  other: {
    address: "https://llm.example.com/v1",
    events: [chunk({ reasoning: "Hmm" }), chunk(calling(), "tool_calls"), last()],
    back: { reasoning: "Hmm" },
    lacks: ["reasoning_content", "prompt_cache_key", "cache_control"],
  },
};

test.each(PROVIDER_KINDS)("%s is known, charged in full, and sent what it takes", async (kind) => {
  const {
    address,
    api = "openai-chat",
    model = "m",
    events,
    charged = charge(),
    body = {},
    back = {},
    lacks = [],
  } = ROWS[kind];
  if (address) expect(kindOf(endpointAt(address, api))).toBe(kind);
  const bodies = [];
  const baseUrl = await startRawModel(
    (response, request) => bodies.push(request.body) && streamOf(...events)(response),
  );
  const [endpoint, meter] = [
    endpointAt(baseUrl, api, { kind, model, effort: "max" }),
    recordingHost({ output_tokens: 50_000 }),
  ];
  const { reply } = await ask(endpoint, meter);
  const results = toolCallsOf(reply).map(({ id, name }) => ({ id, name, ok: true, text: "ran" }));
  await ask(endpoint, meter, [hello, JSON.parse(JSON.stringify(reply)), { role: "tool", results }, hello]);

  const { messages } = bodies[1];
  expect(meter.charged[0]).toEqual(charged);
  expect(bodies[1]).toMatchObject(body);
  expect(messages.find(({ role }) => role === "assistant")).toMatchObject(back);
  for (const field of [...lacks, "reasoning_field"]) expect(JSON.stringify(bodies[1])).not.toContain(`"${field}"`);
  expect(bodies[1].prompt_cache_key).toBe(bodies[0].prompt_cache_key);
  if (api !== "openai-chat") return;
  expect(messages.map(({ role }) => role)).toEqual(["system", "user", "assistant", "tool"]);
  expect(messages[3].tool_call_id).toBe(messages[2].tool_calls[0].id);
});

test("the Responses API gets the effort and a cache key", async () => {
  const model = await startModel();
  await ask(endpointAt(model.baseUrl, "openai-responses", { effort: "low" }), recordingHost());
  expect(model.requests[0].body).toMatchObject({ reasoning: { effort: "low" }, prompt_cache_key: expect.any(String) });
});

async function answerTo(...events) {
  const meter = recordingHost();
  return { meter, ...(await ask(endpointAt(await startRawModel(streamOf(...events)), "openai-chat"), meter)) };
}

test.each([
  [
    "reasoning beside the output",
    { usage: { prompt_tokens: 900, completion_tokens: 50, completion_tokens_details: { reasoning_tokens: 4000 } } },
    4950,
  ],
  ["a total alone", { usage: { total_tokens: 7000 } }, 7000],
  ["the names of another API", { usage: { input_tokens: 900, output_tokens: 50 } }, 950],
  [
    "a cache beside the input",
    { usage: { prompt_tokens: 100, completion_tokens: 50, cache_read_input_tokens: 800 } },
    950,
  ],
  ["figures inside the choice", { choices: [{ delta: {}, finish_reason: "stop", usage: usage() }] }, 950],
])("%s is charged in full, though a later event reports zeros", async (_, more, total) => {
  const zeros = { choices: [], usage: { prompt_tokens: 0, completion_tokens: 0 } };
  const { meter } = await answerTo(chunk({ content: "Fine." }), chunk({}, "stop", more), zeros);
  expect(meter.used.input_tokens + meter.used.output_tokens).toBe(total);
});

test("a reply that is cut off and reports nothing is charged its whole limit", async () => {
  expect((await answerTo(chunk({}, "length"))).meter.used.output_tokens).toBe(8192);
});

test.each([
  ["insufficient_system_resource", { failure: { kind: "unavailable" } }],
  ["error", { failure: { kind: "unavailable" } }],
  ["content_filter: RECITATION", { failure: { kind: "rejected" } }],
  ["model_length", { reply: { cut_off: true } }],
  ["function_call_filter: MALFORMED_FUNCTION_CALL", { reply: { garbled: true } }],
  ["tool_calls", { reply: { garbled: true } }],
  ["eos", { reply: { cut_off: false, garbled: undefined } }],
])("words that end with %s give %j", async (reason, answer) => {
  expect(await answerTo(chunk({ content: "Let me see." }, reason))).toMatchObject(answer);
});

test("a call that the provider could not read is paid for, and is no answer", async () => {
  const { meter, reply } = await answerTo({
    error: { message: "Failed to call a function.", code: "tool_use_failed" },
  });
  expect([isHollow(reply), meter.used.input_tokens > 0]).toEqual([true, true]);
});

test("a stream without end is blamed on the provider", async () => {
  const { failure, meter } = await answerTo(...Array(60).fill(chunk({ content: "x".repeat(10_000) })));
  expect([failure.message, meter.used.output_tokens]).toEqual([
    expect.stringContaining("far more than the 8192 tokens"),
    8192,
  ]);
});
