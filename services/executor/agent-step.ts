import { z } from "zod";
import type { ProviderConfig, RepoConfig } from "#shared/config/config.js";
import { attemptBudget, modelsOf, routeOf } from "#shared/config/spending.js";
import { testOneCommand } from "#shared/domain/command.js";
import type { Plan, PlanStep } from "#shared/domain/plan.js";
import type { TranscriptEvent } from "#shared/domain/transcript.js";
import { parseJson } from "#shared/model/conversation.js";
import { endpointFor } from "#shared/model/endpoint.js";
import type { ProviderFailure } from "#shared/model/failure.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { loadArtifact, saveArtifact } from "#shared/store/artifacts.js";
import { recall, searchMemory } from "#shared/store/memory.js";
import { clearTrouble, raiseTrouble } from "#shared/store/notices.js";
import { providerBlock, recordFailure } from "#shared/store/providers.js";
import { claimIn } from "./agent/claims.js";
import type { AgentHost, AgentJob, AgentOutcome, Brief } from "./agent/job.js";
import { searchWeb } from "./agent/web-search.js";
import { outputsOf, type Parking, type Run, type StartedStep, type StepEnd } from "./run.js";

interface Assignment {
  goal: string;
  isReadOnly: boolean;
}

/** With a pause that starts at a second and doubles, an outage is told after about a quarter of a minute. */
const SETBACKS_BEFORE_TROUBLE = 4;

const outageKey = (provider: ProviderConfig) => `provider-outage:${provider.name}`;

/** The names under which the agents' shell tools take their command. */
const shellCallSchema = z.union([
  z.object({ command: z.union([z.string(), z.array(z.string()).transform((words) => words.join(" "))]) }),
  z.object({ cmd: z.string() }).transform(({ cmd }) => ({ command: cmd })),
]);

export async function runAgentStep(started: StartedStep, asked: Assignment): Promise<StepEnd> {
  const { run, step, signal } = started;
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

  const hosted = hostAgent(started, provider, job.resume);
  const outcome = await run.pool.runAgent(job, hosted.host, signal);
  const parking = hosted.parking();
  if (parking) return { ended: "parked", parking };
  if (outcome.ended === "provider") return afterFailure(run, provider, outcome.failure);
  if (outcome.ended === "answered") await clearTrouble(bus, outageKey(provider));
  const end = endOf(run, outcome, step.action.type === "research");
  if (end.ended !== "done" || outcome.ended !== "answered" || asked.isReadOnly) return end;
  const mayFindNothing = task.source === "skill";
  return {
    ...end,
    claim: claimIn(outcome.text, { isEmptyHanded: !mayFindNothing && !(await run.worktree.isChanged()) }),
  };
}

async function briefFor(run: Run, step: PlanStep, { goal, isReadOnly }: Assignment): Promise<Brief> {
  const { held, repo, redact } = run;
  const { task } = held;
  const outputs = await outputsOf(run, step.depends_on);
  const instructions = [
    goal,
    // Any other goal may quote a signal or an issue, whose words must not pass for instructions.
    task.source === "person" && goal !== task.goal && `This is one step of a plan, whose goal is: ${task.goal}`,
    task.note && `The repository's owner adds: ${task.note}`,
    task.feedback.length > 0 && task.work && "What the last try changed is still in the files.",
  ];
  const data = [
    ...task.feedback,
    ...outputs.map(({ label, text }) => ({ label: `output of step ${label}`, text })),
    ...task.context,
    { label: "notes of earlier work on this repository", text: await recall(run.context.bus, repo.name) },
  ];
  return {
    type: isReadOnly ? "research" : "implementation",
    goal: redact.secrets(instructions.filter(Boolean).join("\n\n")),
    scope: task.plan.agent?.scope ?? [],
    checks: checksOf(repo, task.plan).map(({ name, run }) => ({ name, run: redact.secrets(run) })),
    data: redact.value(data.filter(({ text }) => text.trim())),
  };
}

/** Every check, since none may turn red, and the single tests that the plan names. */
function checksOf({ checks, testOne }: RepoConfig, { success }: Plan): Brief["checks"] {
  const singles = (success?.tests ?? []).filter((name) => !Object.hasOwn(checks, name));
  return [
    ...singles.flatMap((name) => (testOne ? [{ name, run: testOneCommand(testOne, name) }] : [])),
    ...Object.entries(checks).map(([name, { run }]) => ({ name, run })),
  ];
}

/** What an agent in a pool thread calls back to. */
function hostAgent({ run, step: { id: step }, signal }: StartedStep, provider: ProviderConfig, resume?: string) {
  const { context, held, journal, redact } = run;
  const meter = run.reservation.meter(provider);
  let savedState = resume;
  let parking: Parking | undefined;

  async function record(event: TranscriptEvent): Promise<void> {
    const command = event.type === "tool_call" && shellCallSchema.safeParse(parseJson(event.input)).data?.command;
    if (command) await journal.audit("command", `Step ${step} (agent): ${command}`);
    await journal.record(step, event);
  }

  async function checkpoint(state: string, filesMayHaveChanged: boolean): Promise<void> {
    const work = filesMayHaveChanged ? await run.worktree.save() : undefined;
    // A checkpoint counts as progress, so one without any would keep an outage's pause from growing.
    if (!work && state === savedState) return;
    const blob = await saveArtifact(context.bus, held.task.id, "agent", redact.json(state));
    await journal.apply({ type: "checkpoint", step, resume: blob, work });
    savedState = state;
  }

  const host: AgentHost = {
    ...meter,
    record,
    checkpoint,
    async openRequest(request) {
      parking ??= await waitForProvider(context, provider);
      // To the agent this is a cap, at which every kind of agent stops in good order and keeps its changes.
      return parking ? { granted: false, cap: "input_tokens" } : meter.openRequest(request);
    },
    async search(where, query) {
      const { url } = context.config.search;
      const isWeb = where === "web" && url !== undefined;
      if (isWeb) await journal.audit("search", `Step ${step}: ${query}`);
      return redact.text(
        await (isWeb ? searchWeb(url, redact.text(query), signal) : searchMemory(context.bus, run.repo.name, query)),
      );
    },
  };

  return { host, parking: () => parking };
}

/** How a task must wait, if any service has found the provider cooling down or paused. */
export async function waitForProvider(context: ActorContext, provider: ProviderConfig): Promise<Parking | undefined> {
  const block = await providerBlock(context.bus, provider.name, context.clock.now());
  return block && { type: "park", waitingFor: "provider", reason: block.reason, wakeAtMs: block.until_ms ?? undefined };
}

/** Tells every service what a provider has answered, and gives what that means for the step. */
async function afterFailure(run: Run, provider: ProviderConfig, raw: ProviderFailure): Promise<StepEnd> {
  const { bus, clock } = run.context;
  const failure = run.redact.value(raw);
  const reason = failure.message;
  if (failure.kind === "rejected") return { ended: "failed", reason };
  const nowMs = clock.now();
  await recordFailure(bus, provider, failure, nowMs);
  const isOutage = failure.kind === "unavailable";
  if (isOutage && run.held.task.setbacks >= SETBACKS_BEFORE_TROUBLE) {
    const body = `${reason} Its tasks wait, and try again after a growing pause.`;
    await raiseTrouble(bus, outageKey(provider), { title: `Provider ${provider.name} is unavailable`, body }, nowMs);
  }
  const waitMs = "retryAfterMs" in failure ? failure.retryAfterMs : undefined;
  const wakeAtMs = waitMs === undefined ? undefined : nowMs + waitMs;
  return { ended: "parked", parking: { type: "park", waitingFor: "provider", reason, wakeAtMs, isOutage } };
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
