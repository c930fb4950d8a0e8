// What an agent's outcome means for its step.

import { DISK_FULL, DISK_REMEDY, isDiskFull, saysDiskIsFull } from "#shared/base/disk.js";
import { ifProblem } from "#shared/base/problem.js";
import { attemptBudget, type Route } from "#shared/config/spending.js";
import { MAX_SETBACKS } from "#shared/domain/task/lifecycle.js";
import { changedPaths } from "#shared/git/diff.js";
import type { ProviderFailure } from "#shared/model/failure.js";
import { untilRoom } from "#shared/runtime/disk-room.js";
import { snapshot } from "#shared/sandbox/workspace.js";
import { clearTrouble, raiseTrouble } from "#shared/store/notices.js";
import { recordFailure } from "#shared/store/providers.js";
import { claimIn } from "./agent/claims.js";
import type { AgentOutcome } from "./agent/job.js";
import type { Run, StartedStep, StepEnd } from "./run.js";

/** With a pause that starts at a second and doubles, an outage is told after about a quarter of a minute. */
const SETBACKS_BEFORE_TROUBLE = 4;
const MAX_PATHS_NAMED = 20;

const outageKey = ({ provider }: Route) => `provider-outage:${provider.name}`;

export interface AgentStep extends StartedStep {
  route: Route;
  isReadOnly: boolean;
  /** The commit from which the agent's own change counts. Unset for the base. */
  startedFrom: string | undefined;
}

export async function endOfAgentStep(agentStep: AgentStep, outcome: AgentOutcome): Promise<StepEnd> {
  const { run, route } = agentStep;
  const { bus, config } = run.context;
  // Programs have many ways to say it, and half of the work must not be judged for all of it.
  if (outcome.ended === "error" && (saysDiskIsFull(outcome.reason) || isDiskFull(run.context.dataDir)))
    return { ended: "failed", reason: `${DISK_FULL} ${DISK_REMEDY}` };
  await untilRoom(run.context, agentStep.signal);
  switch (outcome.ended) {
    case "aborted":
      return { ended: "interrupted" };
    case "provider":
      return afterFailure(agentStep, run.redact.value(outcome.failure));
    case "error":
      return brokenOff(agentStep, outcome.reason);
    case "timeout":
      return cutShort(agentStep, `The agent reached its time limit of ${config.limits.stepTimeoutMs / 1000} s.`, {
        text: "",
      });
    case "cap": {
      const cap = `${attemptBudget(config, run.held.task)[outcome.cap]} ${outcome.cap.replace("_", " ")}`;
      return cutShort(agentStep, `The agent reached its cap of ${cap}.`, outcome);
    }
    case "stopped":
      return cutShort(agentStep, outcome.reason, outcome);
    case "answered":
      await clearTrouble(bus, outageKey(route));
      return answered(agentStep, outcome.text);
  }
}

async function answered({ run, step, isReadOnly }: AgentStep, output: string): Promise<StepEnd> {
  if (step.action.type === "research" && !output.trim())
    return { ended: "failed", reason: "The agent ended. It left no report." };
  if (isReadOnly) return { ended: "done", output };
  const mayFindNothing = run.held.task.source === "skill";
  const isEmptyHanded = !mayFindNothing && !(await run.worktree.isChanged());
  return { ended: "done", output, claim: claimIn(output, { isEmptyHanded }) };
}

/** What the attempt changed before it was cut short is still verified. */
async function cutShort(
  agentStep: AgentStep,
  reason: string,
  said: { text: string; summary?: string | undefined },
): Promise<StepEnd> {
  const { run, step, isReadOnly } = agentStep;
  const capped = step.action.type !== "research" || run.held.task.work !== null;
  if (!capped && !said.text.trim()) return { ended: "failed", reason: `${reason} It left no report.` };
  if (isReadOnly) return { ended: "done", output: said.text, reason, capped };
  const output = said.summary ?? (await summaryOfFiles(run, reason, said.text));
  return { ended: "done", output, reason, capped, claim: claimIn(said.summary ?? "", { isEmptyHanded: false }) };
}

/** A fault of the agent or of its request fails the step, unless there is a change to judge. */
async function brokenOff(agentStep: AgentStep, reason: string): Promise<StepEnd> {
  const { run, isReadOnly, startedFrom } = agentStep;
  const hasChange = !isReadOnly && (await pathsChanged(run, startedFrom)).length > 0;
  return hasChange ? cutShort(agentStep, reason, { text: "" }) : { ended: "failed", reason };
}

/** A change that is too large to save has none. */
async function pathsChanged({ worktree, held }: Run, since = held.task.base?.commit): Promise<string[]> {
  const workspace = await worktree.open();
  const latest = await snapshot(workspace).catch(ifProblem(() => undefined));
  return latest && since ? changedPaths(workspace, since, latest) : [];
}

/** It costs no request. Its first line is no title, so the offer gets one of Nightkeep's own. */
async function summaryOfFiles(run: Run, reason: string, lastWords: string): Promise<string> {
  const paths = await pathsChanged(run);
  const others = paths.length > MAX_PATHS_NAMED ? ` and ${paths.length - MAX_PATHS_NAMED} more` : "";
  const files = `It changed ${paths.slice(0, MAX_PATHS_NAMED).join(", ") || "nothing"}${others}.`;
  const words = lastWords.trim() && `Its last words: ${lastWords.trim()}`;
  return ["The agent ended before it wrote a summary.", `${reason} ${files}`, words].filter(Boolean).join("\n\n");
}

/** Tells every service what a provider has answered, and gives what that means for the step. */
async function afterFailure(agentStep: AgentStep, failure: ProviderFailure): Promise<StepEnd> {
  const { run, route } = agentStep;
  const { bus, clock } = run.context;
  const { setbacks } = run.held.task;
  const { kind, message: reason } = failure;
  if (kind === "rejected" || kind === "too_long" || kind === "garbled") return brokenOff(agentStep, reason);
  const nowMs = clock.now();
  await recordFailure(bus, route.provider, failure, nowMs, route.model);
  const isOutage = kind === "unavailable";
  if (isOutage && setbacks + 1 >= MAX_SETBACKS)
    return brokenOff(agentStep, `It gave up after ${MAX_SETBACKS} tries. ${reason}`);
  if (isOutage && setbacks >= SETBACKS_BEFORE_TROUBLE) {
    const body = `${reason} Its tasks wait, and try again after a growing pause.`;
    await raiseTrouble(bus, outageKey(route), { title: `Provider ${route.provider.name} is unavailable`, body }, nowMs);
  }
  const waitMs = "retryAfterMs" in failure ? failure.retryAfterMs : undefined;
  const wakeAtMs = waitMs === undefined ? undefined : nowMs + waitMs;
  return { ended: "parked", parking: { type: "park", waitingFor: "provider", reason, wakeAtMs, isOutage } };
}
