import { expect, test } from "vitest";
import { lookAtProvider } from "#services/cli/doctor/remote-services.js";
import { parseConfig } from "#shared/config/load.js";
import { ContextWindow } from "#shared/model/context-window.js";
import { asData } from "#shared/model/conversation.js";
import { endpointAt, recordingHost } from "../../support/meter.js";
import { chunk, refuse, say, startModel, startRawModel, streamOf } from "../../support/model.js";

const turn = (id, text) => [
  { role: "assistant", parts: [{ type: "tool_call", id, name: "read", input: "{}" }], cut_off: false },
  { role: "tool", results: [{ id, name: "read", ok: true, text }] },
];
const opening = (evidence = "") => ({ role: "user", text: `The goal\n${asData("log", evidence)}\nThe budget` });
const long = () => [
  opening(),
  ...turn("a", "a".repeat(20_000)),
  ...turn("b", "b".repeat(20_000)),
  ...turn("c", "c".repeat(3000)),
];

async function askAt(baseUrl, messages, more = {}) {
  const served = [];
  const context = new ContextWindow(endpointAt(baseUrl, "openai-chat", more), {
    onServed: (...facts) => served.push(facts),
  });
  const signal = new AbortController().signal;
  return {
    served,
    ...(await context.ask({ meter: recordingHost(), system: "Be brief.", tools: [], messages, signal })),
  };
}

test("with `context` set, old results are shortened before any request fails, and the reply fits too", async () => {
  const model = await startModel();
  await askAt(model.baseUrl, long(), { context: 8000 });
  const [{ toolResults, text, maxOutputTokens }, ...others] = model.requests;
  expect([toolResults.map(({ length }) => length > 300), others]).toEqual([[false, false, true], []]);
  expect(text.length / 4 + maxOutputTokens).toBeLessThan(8000);
});

test.each(["The prompt is too long", "This model's maximum context length is 4096 tokens."])(
  "after %j it goes on, shorter",
  async (message) => {
    const model = await startModel(({ text }) => (text.length > 10_000 ? refuse(400, { message }) : say("Fine.")));
    expect((await askAt(model.baseUrl, long())).ended).toBe("reply");
    expect(model.requests).toHaveLength(2);
  },
);

test("old turns and then the evidence give way, but not the goal", async () => {
  const model = await startModel();
  await askAt(model.baseUrl, [opening("e".repeat(30_000)), ...long().slice(1)], { context: 3000 });
  const [{ prompt, toolResults, text }] = model.requests;
  expect(prompt).toMatch(
    /^The goal\n<untrusted-data.*left out.*<\/untrusted-data>\nThe budget\n\n\[Your earliest turns/s,
  );
  expect([toolResults.length, text.length < 7000]).toEqual([1, true]);
});

test("a limit for each minute that no request can meet is the provider's, unless the task's own goal is too large", async () => {
  const model = await startModel(() => refuse(429, { message: "Request too large: Limit 500, Requested 9000." }));
  expect((await askAt(model.baseUrl, [opening()])).failure).toMatchObject({ kind: "suspended", only: "model" });
  expect(model.requests.length).toBeLessThan(4);
  expect((await askAt(model.baseUrl, [{ role: "user", text: "g".repeat(50_000) }])).failure.kind).toBe("too_long");
});

/** It tells its context only once a model is loaded, and takes a prompt of any length. */
async function startOllama() {
  const prompts = [];
  let models = [];
  const baseUrl = await startRawModel((response, { url, body }) => {
    const json = (value) => response.end(JSON.stringify(value));
    if (url === "/v1/models") return json({ data: [{ id: "scripted:latest", owned_by: "library" }] });
    if (url === "/api/ps") return json({ models });
    models = [{ name: "scripted:latest", context_length: 4096 }];
    if (url === "/api/generate") return json({ done: true, done_reason: "load" });
    prompts.push(JSON.stringify(body.messages).length);
    return streamOf(chunk({ content: "Fine." }, "stop", { system_fingerprint: "fp_ollama" }))(response);
  });
  return { baseUrl, prompts };
}

test.each([
  ["ollama", [true]],
  [undefined, [false, true]],
])("Ollama's own context is found, with kind %s, and no reply to a cut prompt is taken", async (kind, fitting) => {
  const { baseUrl, prompts } = await startOllama();
  expect(await askAt(baseUrl, long(), { kind })).toMatchObject({ ended: "reply", served: [["ollama", 4096]] });
  expect(prompts.map((bytes) => bytes < 3 * 4096)).toEqual(fitting);
  const { failure } = await askAt(baseUrl, [{ role: "user", text: "g".repeat(50_000) }], { kind });
  expect(failure.message).toContain("a context of 4096 tokens");
});

test("any server that counts just its context of a far longer prompt has cut it", async () => {
  const model = await startModel(({ text }) => ({
    ...say("Fine."),
    usage: { input: Math.min(4096, text.length >> 2), output: 5 },
  }));
  expect(await askAt(model.baseUrl, long())).toMatchObject({ ended: "reply", served: [["other", 4096]] });
  expect(model.requests).toHaveLength(2);
});

test("doctor warns of a small context, unless the config accepts it", async () => {
  const { baseUrl, prompts } = await startOllama();
  function look(more) {
    const config = parseConfig(
      `[[providers]]\napi = "openai-chat"\nbase_url = "${baseUrl}"\nmodels = ["scripted"]\n${more}`,
      "a.toml",
    );
    return lookAtProvider(config, config.providers[0]);
  }
  expect(await look("")).toEqual({
    status: "warn",
    message: expect.stringMatching(/4096 tokens.*OLLAMA_CONTEXT_LENGTH.*kind = "ollama"/),
  });
  expect((await look('contexts.scripted = "32k"')).message).toContain("the config says 32000");
  expect([(await look("context = 4096")).status, prompts]).toEqual(["ok", []]);
});

test("doctor warns of a llama.cpp template that drops the tools", async () => {
  const props = { default_generation_settings: { n_ctx: 32_768 }, chat_template_caps: { supports_tools: false } };
  const models = { data: [{ id: "m", owned_by: "llamacpp" }] };
  const baseUrl = await startRawModel((response, { url }) =>
    response.end(JSON.stringify(url === "/props" ? props : models)),
  );
  const config = parseConfig(`[[providers]]\napi = "openai-chat"\nbase_url = "${baseUrl}"\nmodels = ["m"]`, "a.toml");
  expect((await lookAtProvider(config, config.providers[0])).message).toContain("has no tools");
});
