// Takes a real llama.cpp server through `doctor`, a fix and the Observer. A small model writes nonsense, and all of
// that must end within the caps. It takes minutes and needs a model file, so it is no part of CI.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { stringify } from "smol-toml";
import { readLedger } from "#shared/budget/ledger.js";
import { totalSpend } from "#shared/domain/ledger.js";
import { latestTasks } from "#shared/store/tasks.js";
import { readTranscript } from "#shared/store/transcripts.js";
import { BUGS } from "../bench/bugs/bugs.js";
import { cleanUp, onTestFinished } from "../bench/cleanups.js";
import { freePort } from "../support/nats.js";
import { makeRepo } from "../support/repo.js";
import { cleanEnv, scratch } from "../support/scratch.js";
import { makeStack } from "../support/stack.js";
import { until } from "../support/wait.js";

const CAPS = { tool_calls: 8, input_tokens: 40_000, output_tokens: 800 };
const ATTEMPTS = 2;
const PATIENCE_MS = 60 * 60_000;

async function startServer(model, flags) {
  const port = await freePort();
  const usual = ["--model", model, "--alias", "local", "--host", "127.0.0.1", "--port", String(port), "--offline"];
  const small = ["--threads", "1", "--parallel", "1", "--ctx-size", "4096", "--seed", "1", "--metrics"];
  const server = spawn("llama-server", [...usual, ...small, ...flags], {
    env: cleanEnv(scratch(), { OMP_NUM_THREADS: "1" }),
    stdio: "ignore",
  });
  await once(server, "spawn").catch(() => assert.fail("llama-server is not on PATH. Install llama.cpp."));
  onTestFinished(() => server.kill("SIGKILL"));
  const origin = `http://127.0.0.1:${port}`;
  await until("llama-server has loaded the model", async () => {
    assert.equal(server.exitCode, null, `llama-server ended. Check that it can run ${model} with these flags.`);
    return (await fetch(`${origin}/health`).catch(() => undefined))?.ok;
  });
  const written = async () =>
    Number(/^llamacpp:tokens_predicted_total (\S+)/m.exec(await (await fetch(`${origin}/metrics`)).text())[1]);
  return { origin, written };
}

async function run(model, flags) {
  const server = await startServer(model, flags);
  const [bug] = BUGS;
  const repo = makeRepo({ ...bug.files, ...bug.broken });
  const settings = {
    repos: [{ url: repo.url, test: bug.test, rerun_time: "1s" }],
    providers: [
      {
        api: "openai-chat",
        kind: "llama.cpp",
        base_url: `${server.origin}/v1`,
        models: ["local"],
        stall_timeout: "15m",
      },
    ],
    limits: { implementation: CAPS, max_attempts: ATTEMPTS },
  };
  const stack = await makeStack({ config: stringify(settings) });
  const { findings } = JSON.parse((await stack.cli(["--json", "doctor"])).stdout);
  console.log(
    "doctor:",
    findings.find(({ subject }) => subject === "provider main"),
  );

  // A failed fix is a signal for the Observer, which is asked by itself below.
  stack.writeConfig(stringify({ ...settings, planner: { observer: false } }));
  const { planner } = await stack.startAll(["signal-source", "filter", "planner", "executor", "verifier"]);
  const bus = await stack.connect();
  const rests = ({ stage, state }) => stage === null || state === "waiting";
  const task = await until("the fix rests", async () => (await latestTasks(bus, 1)).find(rests), PATIENCE_MS);
  for (const { attempt, event } of await readTranscript(bus, task.id)) {
    const words = event.type === "tool_call" ? `${event.name} ${event.input}` : event.text;
    if (event.type !== "prompt") console.log(`  ${attempt} ${event.type}: ${words.replace(/\s+/g, " ").slice(0, 240)}`);
  }
  console.log("fix:", { state: task.state, attempts: task.attempts, usage: task.usage, reason: task.reason });
  for (const cap of Object.keys(CAPS))
    assert.ok(task.usage[cap] <= ATTEMPTS * CAPS[cap], `It passed its cap of ${cap}.`);
  for (const branch of repo.offers()) console.log(repo.remote("diff", "main", branch));
  assert.equal(
    repo.offers().length,
    task.judgement?.outcome === "pass" ? 1 : 0,
    "An offer must have passed the gates.",
  );

  stack.writeConfig(stringify(settings));
  await planner.restart("SIGTERM");
  console.log("Observer:", (await stack.cli(["scan", "--dry-run"])).stdout);
  const [spent, written] = [totalSpend((await readLedger(bus)).history), await server.written()];
  console.log("charged:", spent, `The server wrote ${written} tokens.`);
  assert.ok(spent.output_tokens >= written, "Some output was not charged.");
}

const [model, ...flags] = process.argv.slice(2);
if (!model) {
  console.error("Name a model: npm run local-model -- MODEL.gguf [more flags for llama-server]");
  process.exit(2);
}
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => cleanUp().finally(() => process.exit(1)));
await run(model, flags).catch((error) => {
  console.error(error);
  process.exitCode = 1;
});
await cleanUp();
process.exit();
