import { stringify } from "smol-toml";
import { newTask } from "#shared/domain/task/new-task.js";
import { changeTask, createTask } from "#shared/store/tasks.js";
import { makeStack } from "../../support/stack.js";
import { aJudgement } from "../../support/tasks.js";

export const PROVIDER = { name: "main", api: "openai-chat", base_url: "http://127.0.0.1:9/v1", models: ["scripted"] };
export const BASE = { branch: "main", commit: "a".repeat(40) };

/** NATS and a config, with no service running: the test plays the services' part through the stores. */
export async function idleInstallation(settings = {}) {
  const config = stringify({ repos: [{ name: "app", url: "/srv/app.git", test: "true" }], ...settings });
  const stack = await makeStack({ config });
  return Object.assign(stack, { bus: await stack.connect() });
}

export async function seedTask(bus, id, more = {}, atMs = Date.now()) {
  const draft = { id, repo: "app", goal: `Goal of ${id}`, plan: {}, source: "person", maxAttempts: 1, ...more };
  return (await createTask(bus, newTask(draft, atMs))).task;
}

/** Claims the task for its next stage, and applies a holder's events. */
export async function work(bus, task, events, atMs = Date.now()) {
  const apply = async (event) => {
    const changed = await changeTask(bus, task.id, event, atMs);
    if (!changed.ok) throw new Error(changed.refusal);
    return changed.task;
  };
  let latest = await apply({ type: "claim", stage: task.stage, holder: "test" });
  for (const event of events) latest = await apply({ ...event, fence: latest.fence });
  return latest;
}

/** A task that waits for an answer about each of these steps. */
export async function seedAsking(bus, id, stepIds) {
  const steps = stepIds.map((step) => ({
    id: step,
    depends_on: [],
    tier: "external",
    action: { type: "shell", command: "true" },
  }));
  return work(bus, await seedTask(bus, id, { plan: { steps } }), [
    { type: "attempt_started", base: BASE },
    ...stepIds.map((step) => ({ type: "step_asks", step, question: `Run ${step}?`, expiresAtMs: null })),
    { type: "steps_ended", summary: "", evidence: [] },
  ]);
}

/** A new task, taken to `state` by the usual steps. All but `done` and `failed` are offered first. */
export async function seedEnded(bus, id, state, atMs = Date.now()) {
  const steps = [{ id: "edit", depends_on: [], action: { type: "shell", command: "true" } }];
  const task = await seedTask(bus, id, { plan: { steps } }, atMs);
  if (state === "done") return work(bus, task, [{ type: "report", reason: "Done.", summary: "All is well." }], atMs);
  if (state === "failed") return work(bus, task, [{ type: "fail", reason: "No luck." }], atMs);
  const made = { commit: "c".repeat(40), bundle: "bundle" };
  const stages = [
    [
      { type: "attempt_started", base: BASE },
      { type: "step_started", step: "edit" },
      { type: "step_done", step: "edit", output: { text: "" }, work: made },
      { type: "steps_ended", summary: "Changed.", evidence: [] },
    ],
    [
      { type: "judged", judgement: aJudgement("pass"), captures: [], evidence: [] },
      { type: "offer_recorded", offer: made },
      { type: "offered", url: null },
    ],
  ];
  let latest = task;
  for (const events of stages) latest = await work(bus, latest, events, atMs);
  const ending = state === "cancelled" ? { type: "cancel" } : { type: "offer_settled", outcome: state };
  return (await changeTask(bus, id, { ...ending, reason: `It was ${state}.` }, atMs)).task;
}
