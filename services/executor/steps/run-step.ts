import { isProblem } from "#shared/base/problem.js";
import { named } from "#shared/config/lookup.js";
import { type PlanStep, tierOf } from "#shared/domain/plan.js";
import type { Work } from "#shared/domain/task/task.js";
import { loadOutput } from "#shared/store/artifacts.js";
import { sendNotice } from "#shared/store/notices.js";
import { needOf } from "../pool/capacity.js";
import type { Run, StepEnd } from "../run/run.js";
import { agentStep } from "./agent-step.js";
import { commandStep } from "./command-step.js";
import { keepOutput } from "./outputs.js";

export function writesFiles(step: PlanStep): boolean {
  return needOf(step) !== "nothing" && step.action.type !== "research" && tierOf(step) !== "read";
}

/** Takes one step from pending to its end, and stores that end with what the step changed. */
export async function runStep(run: Run, step: PlanStep, signal: AbortSignal): Promise<StepEnd> {
  const { metrics, log } = run.context;
  // Before the start, which uses up an approval.
  if (needOf(step) !== "nothing") await run.worktree.open();
  await run.held.apply({ type: "step_started", step: step.id });
  const startedAt = performance.now();
  const acted = await act(run, step, signal);
  // A step that finished just as it was told to stop is stored all the same, so that it does not run twice.
  const end: StepEnd =
    signal.aborted && acted.ended !== "done" ? { ended: "interrupted" } : await store(run, step, acted);
  const labels = { action: step.action.type, outcome: end.ended };
  metrics.observe("nightkeep_step_duration_seconds", labels, (performance.now() - startedAt) / 1000);
  log.debug({ task: run.held.task.id, step: step.id, ...labels }, "A step ended");
  return end;
}

async function act(run: Run, step: PlanStep, signal: AbortSignal): Promise<StepEnd> {
  const { bus, clock, config } = run.context;
  const { task } = run.held;
  const { id, action } = step;
  switch (action.type) {
    case "research":
      return agentStep(run, step, { goal: action.query, isReadOnly: true }, signal);
    case "implement":
      return agentStep(run, step, { goal: action.spec, isReadOnly: !writesFiles(step) }, signal);
    case "plan":
      await run.journal.record(id, { type: "output", text: action.output });
      return { ended: "done", output: action.output };
    case "review":
      return {
        ended: "done",
        output: await loadOutput(bus, task.approvals.findLast((each) => each.step === id)?.artifact),
      };
    case "notify": {
      const channel = named(config.channels, action.channel)?.name;
      const title = task.goal.split("\n", 1).join().slice(0, 200);
      const text = run.redact.value({ title, body: action.message, repo: task.repo, task: task.id, channel });
      await sendNotice(bus, `step:${task.id}:${task.attempts}:${id}`, text, clock.now());
      await run.journal.record(id, { type: "note", text: `For ${channel}: ${action.message}` });
      return { ended: "done", output: action.message };
    }
    default:
      return commandStep(run, step, action, signal);
  }
}

async function store(run: Run, step: PlanStep, end: StepEnd): Promise<StepEnd> {
  if (end.ended === "failed") {
    if (writesFiles(step)) await run.worktree.discardUnsaved();
    await failStep(run, step, end);
  }
  if (end.ended !== "done") return end;
  let work: Work | undefined;
  try {
    work = writesFiles(step) ? await run.worktree.save() : undefined;
  } catch (error) {
    if (!isProblem(error)) throw error;
    return store(run, step, { ended: "failed", reason: error.message, output: end.output });
  }
  const { capped, reason } = end;
  const output = await keepOutput(run, end.output);
  if (reason) await run.journal.record(step.id, { type: "note", text: reason });
  await run.journal.apply({ type: "step_done", step: step.id, output, work, capped, reason });
  return end;
}

export async function failStep(run: Run, { id }: PlanStep, failure: { reason: string; output?: string }) {
  const reason = run.redact.text(failure.reason);
  const output = failure.output ? await keepOutput(run, failure.output) : undefined;
  await run.journal.record(id, { type: "note", text: reason });
  await run.held.apply({ type: "step_failed", step: id, reason, output });
}
