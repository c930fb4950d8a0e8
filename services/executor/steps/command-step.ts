import { toArgv } from "#shared/domain/command.js";
import { type Action, needsApproval, type PlanStep, tierOf } from "#shared/domain/plan.js";
import { describeEnd } from "#shared/sandbox/result.js";
import type { Run, StepEnd } from "../run/run.js";
import { outputsOf } from "./outputs.js";

export async function commandStep(
  run: Run,
  step: PlanStep,
  { type, command, workdir }: Extract<Action, { command: string }>,
  signal: AbortSignal,
): Promise<StepEnd> {
  const { journal } = run;
  const tier = tierOf(step);
  const job = {
    argv: type === "shell" ? ["sh", "-c", command] : toArgv(command),
    tier,
    workdir,
    workspace: await run.worktree.open(),
    inputs: await outputsOf(run, step.depends_on),
    timeoutMs: run.context.config.limits.stepTimeoutMs,
  };
  await journal.audit("command", `Step ${step.id} (${tier}): ${command}`);
  await journal.record(step.id, { type: "note", text: `$ ${command}` });
  // What cannot be undone is on record before it happens.
  if (needsApproval(tier)) await journal.flush();
  const print = (text: string) => journal.record(step.id, { type: "output", text });
  const result = await run.pool.runCommand(job, { print }, signal);

  const { exitCode, output } = result;
  if (exitCode === 0) return { ended: "done", output };
  const reason = describeEnd(result);
  // Many fixers exit 1 whenever they have changed a file, so the verifier decides whether a fix command worked.
  if (run.held.task.fix?.command && exitCode === 1) return { ended: "done", output, reason };
  return { ended: "failed", reason, output };
}
