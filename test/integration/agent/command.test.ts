import { readdirSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { agentOn } from "../../support/agent.js";
import { REAL_KEY } from "../../support/meter.js";
import { bash, refuse, say, together } from "../../support/model.js";
import { scratch } from "../../support/scratch.js";

/** The least agent there is. What it does about an error is its last argument. */
const AGENT = `
import { execSync } from "node:child_process";
const [content, onError] = process.argv.slice(2);
const messages = [{ role: "user", content }];
for (;;) {
  const body = JSON.stringify({ model: process.env.NIGHTKEEP_MODEL, messages });
  const response = await fetch(process.env.OPENAI_BASE_URL + "/chat/completions", { method: "POST", body });
  if (!response.ok && onError === "exit") process.exit(0);
  if (!response.ok) await new Promise(() => setInterval(() => {}, 1000));
  const { message } = (await response.json()).choices[0];
  if (!message.tool_calls) process.exit(1);
  messages.push(message);
  for (const { id, function: call } of message.tool_calls) {
    messages.push({ role: "tool", tool_call_id: id, content: execSync(JSON.parse(call.arguments).command).toString() });
  }
}`;

const running = (...command) => ({ agent: { name: "mine", types: [], command } });
const mine = (onError) => ({ ...running("node", "agent.mjs", "{prompt}", onError), files: { "agent.mjs": AGENT } });
const tick = bash("echo ran >> count");

test("a command works through the gateway with a dummy key, and is told in the usual events", async () => {
  const { run, host, model, workspace } = await agentOn(
    [bash("cat /proc/*/environ 2>&1 | tr '\\0' '\\n'"), say("Fixed.")],
    mine("exit"),
  );
  // It exits 1 after the model's answer.
  expect(await run()).toEqual({ ended: "answered", text: "Fixed." });
  expect(host.events.map(({ type }) => type)).toEqual(["prompt", "tool_call", "tool_result", "text"]);
  expect(model.requests[0].prompt).toContain("Fix the bug");
  expect(model.requests[1].text).toContain("OPENAI_API_KEY=nightkeep-dummy-key");
  expect(model.requests[1].text).not.toContain(REAL_KEY);
  expect(readdirSync(workspace.root).join()).not.toContain("gateway");
});

test("a command that hangs at the cap is ended", async () => {
  const { run, file } = await agentOn([together(tick, tick, tick, tick, tick)], {
    ...mine("hang"),
    limits: { tool_calls: 3 },
  });
  expect(await run()).toMatchObject({ ended: "cap", cap: "tool_calls" });
  expect(file("count")).toBe("ran\n".repeat(3));
});

test("a 429 is the outcome although the command exits 0, and the next run hears of the changes kept", async () => {
  const { run, host, model } = await agentOn([tick, refuse(429, { retryAfter: 3600 })], mine("exit"));
  expect(await run()).toMatchObject({ ended: "provider", failure: { kind: "rate_limited", retryAfterMs: 3_600_000 } });
  expect(host.checkpoints).toMatchObject([{ filesMayHaveChanged: true }]);
  model.play([]);
  await run({ resume: host.checkpoints[0].state });
  expect(model.requests.at(-1).prompt).toContain("An earlier run was interrupted");
});

test("a command without {prompt} reads it from standard input, and need not ask a model", async () => {
  const { run } = await agentOn([], running("grep", "the bug"));
  expect(await run()).toEqual({ ended: "answered", text: "Fix the bug" });
});

test("a command that is missing, fails or never ends says so", async () => {
  const { run } = await agentOn([]);
  expect((await run(running("no-such-agent"))).reason).toMatch(/no-such-agent.*sandbox\.mounts/);
  expect((await run(running("sh", "-c", "echo Broken; exit 4"))).reason).toMatch(/code 4.*Broken/);
  expect(await run({ ...running("sleep", "600"), timeoutMs: 300 })).toEqual({ ended: "timeout" });
});

test("a preset that is not installed names its package", async () => {
  const { run } = await agentOn([], { agent: { name: "codex", types: [], preset: "codex" } });
  onTestFinished(() => vi.unstubAllEnvs());
  vi.stubEnv("PATH", scratch());
  expect(await run()).toEqual({
    ended: "error",
    reason: expect.stringContaining("npm install --global @openai/codex"),
  });
});

test("a command that goes round in circles is stopped", async () => {
  const { run, model } = await agentOn(() => bash("ls"), mine("exit"));
  expect(await run()).toMatchObject({ ended: "stopped", reason: expect.stringContaining("the same call") });
  expect(model.requests).toHaveLength(4);
  expect(model.requests[0].prompt).toContain("Its first line is a commit title under 70 characters");
});
