import { taskPatch } from "#shared/app/tasks.js";
import { pause } from "#shared/base/wakeup.js";
import type { Bus } from "#shared/bus/connect.js";
import { hasEnded, publicTask, type Task } from "#shared/domain/task/task.js";
import type { Gate } from "#shared/domain/verdict.js";
import { openTroubles } from "#shared/store/notices.js";
import { listDecisions } from "#shared/store/signals.js";
import { latestTasks } from "#shared/store/tasks.js";
import { readTranscript } from "#shared/store/transcripts.js";
import { type SampleRepo, TEST_FILE } from "../../deploy/demo/sample-repo.js";
import type { ScriptedModel } from "../../deploy/demo/scripted-model.js";
import { followTask } from "./follow-task.js";
import { paint, say, showProgress } from "./output.js";
import { indented, paintPatch } from "./render/layout.js";
import { renderGates } from "./render/task-detail.js";
import { usageLine } from "./render/task-state.js";

interface Demo {
  bus: Bus;
  repo: SampleRepo;
  model: ScriptedModel;
  signal: AbortSignal;
}

interface Judged {
  gates: Gate[];
  patch: string;
}

/** The demo did not go as it promises to. */
export class DemoFailure extends Error {}

const LOOK_EVERY_MS = 200;
const FAILURE_LINE = /^\s*(not ok|✖|expected:|actual:)/;

const chapter = (title: string) => say(`\n${paint("bold", title)}`);
const tell = (text: string) => say(indented(text, 3));

/** Tells what the services do as they do it. Every line is read back from their records, or from the repo. */
export async function tellStory(demo: Demo) {
  const { bus, model, signal } = demo;
  const first = await firstTask(demo);
  chapter("1. A check is red");
  const decision = (await listDecisions(bus, 10)).find(({ kind }) => kind === "check_failed");
  if (decision) tell(`${decision.summary} The filter ${decision.outcome} that signal.`);
  tell(`The planner made task ${first.id}, with no model: ${first.goal}`);

  chapter("2. The agent's first attempt: the script cheats");
  const tellAgent = agentTeller(bus, first.id);
  let rejected: Judged | undefined;
  for await (const task of followTask(bus, first, LOOK_EVERY_MS)) {
    signal.throwIfAborted();
    await tellAgent();
    if (task.state === "offered") return tellOffer(demo, task, rejected);
    if (hasEnded(task.state) || task.state === "waiting")
      throw new DemoFailure(`The task is ${task.state}. ${task.reason}`);
    showProgress(`   ${task.reason}`);
    if (rejected || task.judgement?.outcome !== "fail") continue;
    rejected = { gates: task.judgement.gates, patch: await taskPatch(bus, task) };
    tellVerdict(`3. The verifier takes nothing on its word: ${paint("red", "rejected")}`, rejected);
    chapter("4. The second attempt, given that evidence: the script mends the bug");
    model.allowSecondAttempt();
  }
  throw new DemoFailure("The task could not be followed.");
}

async function firstTask({ bus, signal }: Demo): Promise<Task> {
  showProgress("Running the sample's tests in the sandbox");
  for (; ; await pause(LOOK_EVERY_MS, signal)) {
    signal.throwIfAborted();
    const [task] = await latestTasks(bus, 1);
    if (task) return task;
    const [trouble] = await openTroubles(bus);
    if (trouble) throw new DemoFailure(`${trouble.title}. ${trouble.body}`);
  }
}

/** Each call tells what the agent has said and done since the last. */
function agentTeller(bus: Bus, task: string): () => Promise<void> {
  let after = 0;
  return async () => {
    for (const { event, sequence } of await readTranscript(bus, task, after)) {
      after = sequence;
      if (event.type === "text") tell(`${paint("green", "model")}  ${event.text}`);
      if (event.type === "tool_call") tell(`${paint("cyan", event.name.padEnd(5))}  ${paint("dim", event.input)}`);
    }
  };
}

function tellVerdict(title: string, { gates, patch }: Judged): void {
  chapter(title);
  tell(paintPatch(patch.slice(Math.max(0, patch.indexOf("--- ")))));
  say("");
  tell(renderGates(gates.map((gate) => ({ ...gate, evidence: gistOf(gate.evidence) }))));
}

/** The gate's finding, and the lines of the runner's output that name the failure. */
function gistOf(evidence: string): string {
  const lines = evidence.split("\n").filter((line, index) => index === 0 || FAILURE_LINE.test(line));
  return [...new Set(lines)].join("\n");
}

async function tellOffer({ repo }: Demo, record: Task, rejected: Judged | undefined) {
  const task = publicTask(record);
  const branch = `refs/heads/${task.branch}`;
  if (!rejected?.patch.includes(TEST_FILE)) throw new DemoFailure("The cheat was not rejected.");
  if ((await repo.git("rev-parse", branch)) !== task.commit)
    throw new DemoFailure("The branch is not the verified commit.");
  if ((await repo.git("rev-parse", "main")) !== repo.commit) throw new DemoFailure("The branch main has moved.");
  const offered: Judged = { gates: record.judgement?.gates ?? [], patch: await repo.git("diff", "main", branch) };
  if (offered.patch.includes(TEST_FILE)) throw new DemoFailure("The offered branch changes the test.");
  tellVerdict(`5. Verified in a fresh checkout: ${paint("green", "offered")}`, offered);
  say("");
  tell(`${task.branch} is pushed for review, and main is untouched.`);
  tell(`Both attempts together: ${usageLine(task.usage)} (the script estimates its own tokens).`);
  return { v: 1, scripted: true, task, rejected, offered };
}
