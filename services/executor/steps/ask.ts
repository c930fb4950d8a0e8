import { clip } from "#shared/base/text.js";
import { type Action, needsApproval, type PlanStep, tierOf } from "#shared/domain/plan.js";
import type { StepOutput } from "#shared/domain/task/task.js";
import { readFileWithin } from "#shared/sandbox/host-files.js";
import { loadArtifact, loadOutput } from "#shared/store/artifacts.js";
import type { Run } from "../run/run.js";
import { keepOutput, MAX_OUTPUT_CHARS } from "./outputs.js";
import { failStep } from "./run-step.js";

const MAX_QUESTION_CHARS = 1500;

/** Leaves a step waiting for a person's answer. */
export async function askPerson(run: Run, step: PlanStep): Promise<void> {
  const { clock, config } = run.context;
  const { id, action } = step;
  const tier = tierOf(step);
  let artifact: StepOutput | undefined;
  if (action.type === "review") {
    const shown = await artifactText(run, action.artifact);
    if (typeof shown !== "string") return failStep(run, step, shown);
    artifact = await keepOutput(run, shown);
  }
  const words = action.type === "review" ? `Step ${id} asks for` : `Step ${id} is ${tier}, and asks to`;
  const question = clip(run.redact.text(`${words} ${describe(action)}`), MAX_QUESTION_CHARS);
  const expiresAtMs = needsApproval(tier) ? clock.now() + config.limits.approvalTimeoutMs : null;
  await run.held.apply({ type: "step_asks", step: id, question, artifact, expiresAtMs });
  await run.journal.record(id, { type: "note", text: question });
}

function describe(action: Action): string {
  switch (action.type) {
    case "review":
      return `a review of ${action.artifact === "diff" ? "the change so far" : action.artifact}.`;
    case "research":
      return `research: ${action.query}`;
    case "implement":
      return `implement: ${action.spec}`;
    case "plan":
      return `keep this plan: ${action.output}`;
    case "notify":
      return `send to ${action.channel}: ${action.message}`;
    default:
      return `run${action.workdir ? ` in ${action.workdir}` : ""}: ${action.command}`;
  }
}

async function artifactText({ context, held, worktree }: Run, name: string): Promise<string | { reason: string }> {
  const { work, steps } = held.task;
  if (name === "diff") {
    return (work?.patch && (await loadArtifact(context.bus, work.patch)).toString()) || "Nothing has changed.";
  }
  const step = steps.find(({ id }) => id === name);
  if (step?.state === "done") return loadOutput(context.bus, step.output);
  if (step) return { reason: `Step ${name} has given no output yet. Add it to this step's depends_on.` };
  const file = await readFileWithin((await worktree.open()).dir, name, MAX_OUTPUT_CHARS);
  if (!file.ok) return { reason: `${file.reason} Name a file in the repo, a step or "diff".` };
  if (file.bytes.includes(0)) return { reason: `${name} is not text, so it cannot be shown.` };
  return file.bytes.toString() + (file.truncated ? "\n[… the rest is left out …]" : "");
}
