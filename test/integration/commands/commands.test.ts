import { expect, test } from "vitest";
import { parsePlan } from "#shared/config/plan-file.js";
import { saveArtifact } from "#shared/store/artifacts.js";
import { getTask, latestTasks } from "#shared/store/tasks.js";
import { appendTranscript } from "#shared/store/transcripts.js";
import { writeFiles } from "../../support/scratch.js";
import { BASE, idleInstallation, PROVIDER, seedAsking, seedTask, work } from "./seed.js";

const RESEARCH = 'goal = "Look around"\nagent.type = "research"';
const STARTED = { type: "attempt_started", base: BASE };
const log = (bus, id, text) =>
  appendTranscript(bus, id, { at: new Date().toISOString(), attempt: 1, step: "agent", event: { type: "text", text } });

test("run stores a task while nothing is up, says so, and tasks and show give it back", async () => {
  const stack = await idleInstallation({ providers: [PROVIDER] });
  const { code, stdout, stderr } = await stack.cli(["run", "Handle", "empty input", "--tool-calls", "7", "--json"]);
  const task = JSON.parse(stdout);
  expect([code, stderr]).toEqual([0, expect.stringMatching(/No verifier is running.*nightkeep up/)]);
  expect(task).toEqual({
    ...{ id: expect.any(String), repo: "app", goal: "Handle empty input", type: "code", priority: 2, source: "person" },
    ...{ state: "queued", waiting_for: null, reason: expect.any(String), attempts: 0 },
    steps: [{ id: "agent", state: "pending" }],
    usage: { tool_calls: 0, input_tokens: 0, output_tokens: 0, usd: 0 },
    ...{ branch: null, commit: null, url: null, title: null, summary: null, warnings: [], revisions: 0 },
    ...{ created_at: expect.any(String), updated_at: expect.any(String) },
  });
  const shown = await stack.json("show", task.id.slice(0, 4));
  expect(parsePlan(shown.plan, "shown")).toEqual({ goal: task.goal, repo: "app", budget: { tool_calls: 7 } });
  await seedTask(stack.bus, "newer");
  expect(await stack.json("tasks")).toEqual([expect.objectContaining({ id: "newer" }), task]);
  expect((await stack.cli(["tasks", "--limit", "1"])).stdout).toMatch(/^ID .*\nnewer .* queued .*Goal of newer\n$/);
});

test("bad input exits 2 with its cause", async () => {
  const stack = await idleInstallation({ providers: [PROVIDER] });
  for (const [args, cause] of [
    [["run"], /no goal/],
    [["run", "x", "--tool-calls", "-1"], /whole number/],
    [["run", "--plan", "missing.toml"], /missing\.toml/],
    [["show", "zz"], /No task starts with "zz"/],
    [["digest", "--since", "soon"], /duration such as/],
    [["up", "--once", "--only", "filter"], /cannot be used with/],
  ]) {
    const { code, stdout } = await stack.cli([...args, "--json"]);
    expect([code, JSON.parse(stdout).error]).toEqual([2, expect.stringMatching(cause)]);
  }
});

test("run --wait exits 0 for a report, 1 for a failure, and 3 for a paused provider or a pause", async () => {
  const stack = await idleInstallation({ providers: [PROVIDER] });
  writeFiles(stack.home, { "plan.toml": RESEARCH });
  const args = ["run", "--plan", "plan.toml", "--wait", "--json"];
  for (const [event, code, state] of [
    [{ type: "report", reason: "Done.", summary: "All is well." }, 0, "done"],
    [{ type: "fail", reason: "No luck." }, 1, "failed"],
    [{ type: "park", waitingFor: "provider", reason: "Its key was refused." }, 3, "waiting"],
  ]) {
    const run = stack.spawnCli(args);
    await run.until("it misses the executor", () => run.stderr.includes("No executor is running"));
    await work(stack.bus, (await latestTasks(stack.bus, 1))[0], [STARTED, event]);
    expect([await run.exited, JSON.parse(run.stdout)]).toMatchObject([code, { state, reason: event.reason }]);
  }
  expect(await stack.json("pause")).toMatchObject({ paused: true });
  const paused = await stack.cli(args);
  expect([paused.code, JSON.parse(paused.stdout).reason]).toEqual([3, expect.stringContaining("nightkeep resume")]);
  expect((await stack.cli(["status"])).stdout).toMatch(
    /No service is running.*paused.*1 held back.*0 of 2,000,000 tokens\n/s,
  );
  expect(await stack.json("resume")).toMatchObject({ paused: false });
});

test("approve, deny, cancel and retry act, and audit names who did it", async () => {
  const stack = await idleInstallation();
  await seedAsking(stack.bus, "aa11", ["stage", "deploy"]);
  expect((await stack.cli(["digest"])).stdout).toContain("nightkeep approve aa11-2");
  expect((await stack.json("approve", "aa-1")).steps.map(({ state }) => state)).toEqual(["pending", "waiting"]);
  expect((await stack.json("deny", "aa-2")).steps.map(({ state }) => state)).toEqual(["pending", "failed"]);
  expect((await stack.json("cancel", "aa")).state).toBe("cancelled");
  expect((await stack.json("retry", "aa", "--note", "Once more")).state).toBe("queued");
  expect((await getTask(stack.bus, "aa11")).note).toBe("Once more");
  const acts = (await stack.json("audit")).filter(({ detail }) => / by \S.* on \S/.test(detail));
  expect(acts.map(({ action }) => action)).toEqual(
    expect.arrayContaining(["task_cancelled", "task_denied", "task_approved"]),
  );
});

test("logs -f follows to the end, diff is byte for byte, and a model's escape codes never reach the screen", async () => {
  const stack = await idleInstallation();
  const { bus } = stack;
  const task = await seedTask(bus, "aa11", { plan: parsePlan(RESEARCH, "plan") });
  expect(await stack.cli(["diff", "aa"])).toMatchObject({
    code: 0,
    stdout: "",
    stderr: expect.stringMatching(/no change/),
  });
  await log(bus, task.id, "first \u001b[2Jline");
  const following = stack.spawnCli(["logs", "aa", "-f"]);
  await following.until("it shows the first line", () => following.stdout.includes("first line"));
  await log(bus, task.id, "last line");
  const patch = "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\r\n+\u001b[31mb\r\n";
  const changed = { commit: "b".repeat(40), bundle: "unused", patch: await saveArtifact(bus, task.id, "patch", patch) };
  await work(bus, task, [
    STARTED,
    { type: "step_started", step: "agent" },
    { type: "checkpoint", step: "agent", resume: "unused", work: changed },
    { type: "fail", reason: "No \u001b]0;title\u0007luck." },
  ]);
  expect([await following.exited, following.stdout]).toEqual([
    0,
    expect.stringMatching(/^.*first line\n.*last line\n$/),
  ]);
  expect((await stack.cli(["diff", "aa"])).stdout).toBe(patch);
  expect((await stack.cli(["show", "aa"])).stdout).toMatch(/failed\s+No luck\./);
});
