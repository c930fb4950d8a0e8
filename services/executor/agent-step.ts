import { z } from "zod";
import type { RepoConfig } from "#shared/config/config.js";
import { modelsOf, type Route, routeOf } from "#shared/config/spending.js";
import { testOneCommand } from "#shared/domain/command.js";
import type { Plan, PlanStep } from "#shared/domain/plan.js";
import type { TranscriptEvent } from "#shared/domain/transcript.js";
import { parseJson } from "#shared/model/conversation.js";
import { endpointFor } from "#shared/model/endpoint.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { loadArtifact, saveArtifact } from "#shared/store/artifacts.js";
import { recall, searchMemory } from "#shared/store/memory.js";
import { setTrouble } from "#shared/store/notices.js";
import { providerBlock, recordReply } from "#shared/store/providers.js";
import type { AgentHost, AgentJob, Brief } from "./agent/job.js";
import { searchWeb } from "./agent/web-search.js";
import { endOfAgentStep } from "./agent-end.js";
import { withFailingSource } from "./failure-brief.js";
import { revisionBrief } from "./revision-brief.js";
import { outputsOf, type Parking, type Run, type StartedStep, type StepEnd } from "./run.js";

interface Assignment {
  goal: string;
  isReadOnly: boolean;
}

/** The names under which the agents' shell tools take their command. */
const shellCallSchema = z.union([
  z.object({ command: z.union([z.string(), z.array(z.string()).transform((words) => words.join(" "))]) }),
  z.object({ cmd: z.string() }).transform(({ cmd }) => ({ command: cmd })),
  z.object({ check: z.string() }).transform(({ check }) => ({ command: check })),
]);

export async function runAgentStep(started: StartedStep, asked: Assignment): Promise<StepEnd> {
  const { run, step, signal } = started;
  const { bus, config } = run.context;
  const { task } = run.held;
  const route = routeOf(config, task, step);
  const { agent, provider, model, effort } = route;
  const saved = task.steps.find(({ id }) => id === step.id)?.resume;
  const job: AgentJob = {
    agent,
    endpoint: { ...endpointFor(provider, model), effort },
    models: modelsOf(route),
    workspace: await run.worktree.open(),
    forbid: config.sandbox.forbid,
    timeoutMs: config.limits.stepTimeoutMs,
    canSearchWeb: config.search.url !== undefined,
    brief: await briefFor(run, step, asked),
    resume: saved && (await loadArtifact(bus, saved)).toString(),
  };
  await run.journal.audit("agent", `Step ${step.id}: agent ${agent.name}, model ${model} of provider ${provider.name}`);

  const hosted = hostAgent(started, route, job);
  const outcome = await run.pool.runAgent(job, hosted.host, signal);
  const parking = hosted.parking();
  if (parking) return { ended: "parked", parking };
  const startedFrom = saved ? undefined : task.work?.commit;
  return endOfAgentStep({ ...started, route, isReadOnly: asked.isReadOnly, startedFrom }, outcome);
}

async function briefFor(run: Run, step: PlanStep, { goal, isReadOnly }: Assignment): Promise<Brief> {
  const { held, repo, redact } = run;
  const { task } = held;
  const outputs = await outputsOf(run, step.depends_on);
  const revision = await revisionBrief(run.context.bus, task);
  const instructions = [
    goal,
    // Any other goal may quote a signal or an issue, whose words must not pass for instructions.
    task.source === "person" &&
      goal !== task.goal &&
      !task.revising &&
      `This is one step of a plan, whose goal is: ${task.goal}`,
    task.note && `The repository's owner adds: ${task.note}`,
    ...revision.instructions,
    task.feedback.length > 0 &&
      task.work &&
      task.work.commit !== task.start?.commit &&
      "What the last try changed is still in the files.",
  ];
  // A red check has its own evidence, to which work that went well adds only cost.
  const notes = await recall(run.context.bus, repo.name, { onlySetbacks: Boolean(task.fix) });
  const data = [
    ...task.feedback,
    ...outputs.map(({ label, text }) => ({ label: `output of step ${label}`, text })),
    ...revision.data,
    // What was red before the offer was made would only mislead its revision.
    ...(task.revising && (task.fix || task.bump) ? [] : task.context),
    { label: "notes of earlier work on this repository", text: notes },
  ];
  return {
    type: isReadOnly ? "research" : "implementation",
    goal: redact.secrets(instructions.filter(Boolean).join("\n\n")),
    scope: task.plan.agent?.scope ?? [],
    checks: checksOf(repo, task.plan).map(({ name, run }) => ({ name, run: redact.secrets(run) })),
    services: repo.services?.map(({ name, port }) => `${name} on 127.0.0.1:${port}`),
    data: redact.value((await withFailingSource(run, data)).filter(({ text }) => text.trim())),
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
function hostAgent({ run, step: { id: step }, signal }: StartedStep, route: Route, { resume, endpoint }: AgentJob) {
  const { context, held, journal, redact } = run;
  const { provider, model } = route;
  const meter = run.reservation.meter(provider);
  let savedState = resume;
  let parking: Parking | undefined;
  let hasReplied = false;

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
      parking ??= await waitForProvider(context, route);
      // To the agent this is a cap, at which every kind of agent stops in good order and keeps its changes.
      return parking ? { granted: false, cap: "input_tokens" } : meter.openRequest(request);
    },
    async closeRequest(tokens) {
      await meter.closeRequest(tokens);
      if (hasReplied || tokens.output === 0) return;
      hasReplied = true;
      await recordReply(context.bus, provider.name, model, context.clock.now());
    },
    async noteContext(kind, tokens) {
      const { smallContextWarning } = await import("#shared/model/served-context.js");
      const body = smallContextWarning({ ...endpoint, kind }, tokens) ?? "";
      if (body) await record({ type: "note", text: body });
      const title = `Provider ${provider.name} has too small a context`;
      await setTrouble(context.bus, `provider-context:${provider.name}:${model}`, { title, body }, context.clock.now());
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

/** How a task must wait, if any service has found the provider or its model cooling down or paused. */
export async function waitForProvider(
  { bus, clock }: ActorContext,
  { provider, model }: Route,
): Promise<Parking | undefined> {
  const block = await providerBlock(bus, provider.name, clock.now(), model);
  return block && { type: "park", waitingFor: "provider", reason: block.reason, wakeAtMs: block.until_ms ?? undefined };
}
