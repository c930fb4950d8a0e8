import { attemptBudget, modelsOf, routeOf } from "#shared/config/spending.js";
import type { PlanStep } from "#shared/domain/plan.js";
import { endpointFor } from "#shared/model/endpoint.js";
import { loadArtifact } from "#shared/store/artifacts.js";
import type { AgentJob, AgentOutcome } from "../agent/job.js";
import { afterFailure, clearOutage } from "../run/provider-waits.js";
import type { Run, StepEnd } from "../run/run.js";
import { hostAgent } from "./agent-host.js";
import { type Assignment, briefFor } from "./brief.js";

export async function agentStep(run: Run, step: PlanStep, asked: Assignment, signal: AbortSignal): Promise<StepEnd> {
  const { bus, config } = run.context;
  const { task } = run.held;
  const route = routeOf(config, task, step);
  const { agent, provider, model } = route;
  const saved = task.steps.find(({ id }) => id === step.id)?.resume;
  const job: AgentJob = {
    agent,
    endpoint: endpointFor(provider, model),
    models: modelsOf(route),
    workspace: await run.worktree.open(),
    forbid: config.sandbox.forbid,
    timeoutMs: config.limits.stepTimeoutMs,
    canSearchWeb: config.search.url !== undefined,
    brief: await briefFor(run, step, asked),
    resume: saved && (await loadArtifact(bus, saved)).toString(),
  };
  await run.journal.audit("agent", `Step ${step.id}: agent ${agent.name}, model ${model} of provider ${provider.name}`);

  const hosted = hostAgent(run, { step: step.id, provider, resume: job.resume, signal });
  const outcome = await run.pool.runAgent(job, hosted.host, signal);
  const parking = hosted.parking();
  if (parking) return { ended: "parked", parking };
  if (outcome.ended === "provider") return afterFailure(run, provider, outcome.failure);
  if (outcome.ended === "answered") await clearOutage(run.context, provider);
  return endOf(run, outcome, step.action.type === "research");
}

function endOf(
  { context, held }: Run,
  outcome: Exclude<AgentOutcome, { ended: "provider" }>,
  isResearch: boolean,
): StepEnd {
  if (outcome.ended === "aborted") return { ended: "interrupted" };
  if (outcome.ended === "error") return { ended: "failed", reason: outcome.reason };
  const { config } = context;
  const output = outcome.ended === "timeout" ? "" : outcome.text;
  let reason: string | undefined;
  if (outcome.ended === "timeout")
    reason = `The agent reached its time limit of ${config.limits.stepTimeoutMs / 1000} s.`;
  if (outcome.ended === "cap") {
    reason = `The agent reached its cap of ${attemptBudget(config, held.task)[outcome.cap]} ${outcome.cap.replace("_", " ")}.`;
  }
  // What the attempt changed before it was cut short is still verified.
  const capped = reason !== undefined && (!isResearch || held.task.work !== null);
  if (isResearch && !capped && !output.trim())
    return { ended: "failed", reason: `${reason ?? "The agent ended."} It left no report.` };
  return { ended: "done", output, reason, capped };
}
