import { named } from "#shared/config/lookup.js";
import { toArgv } from "#shared/domain/command.js";
import { type Action, needsApproval, type PlanStep, tierOf } from "#shared/domain/plan.js";
import { readFileWithin } from "#shared/sandbox/host-files.js";
import { describeEnd } from "#shared/sandbox/result.js";
import { loadArtifact, loadOutput } from "#shared/store/artifacts.js";
import { sendNotice } from "#shared/store/notices.js";
import { runAgentStep } from "./agent-step.js";
import { MAX_OUTPUT_CHARS, outputsOf, type Run, type StartedStep, type StepEnd } from "./run.js";

/** All that the executor knows of one type of step action. */
interface ActionHandler<A extends Action> {
  /** The most that it does to the repo's files. A step of the tier `read` only reads them. */
  worktree: "none" | "reads" | "writes";
  /** Completes "Step X is destructive, and asks to …", or with `show`, "Step X asks for …". */
  describe(action: A): string;
  /** What a person is shown beside the question, or why it cannot be. */
  show?(action: A, run: Run): Promise<string | { reason: string }>;
  run(action: A, started: StartedStep): Promise<StepEnd>;
}

type CommandAction = Extract<Action, { command: string }>;

const COMMAND: ActionHandler<CommandAction> = {
  worktree: "writes",
  describe: ({ command, workdir }) => `run${workdir ? ` in ${workdir}` : ""}: ${command}`,
  run: runCommandStep,
};

const HANDLERS: { [A in Action as A["type"]]: ActionHandler<A> } = {
  execute: COMMAND,
  test: COMMAND,
  shell: COMMAND,
  research: {
    worktree: "reads",
    describe: ({ query }) => `research: ${query}`,
    run: ({ query }, started) => runAgentStep(started, { goal: query, isReadOnly: true }),
  },
  implement: {
    worktree: "writes",
    describe: ({ spec }) => `implement: ${spec}`,
    run: ({ spec }, started) => runAgentStep(started, { goal: spec, isReadOnly: !writesFiles(started.step) }),
  },
  plan: {
    worktree: "none",
    describe: ({ output }) => `keep this plan: ${output}`,
    async run({ output }, { run, step }) {
      await run.journal.record(step.id, { type: "output", text: output });
      return { ended: "done", output };
    },
  },
  review: {
    worktree: "reads",
    describe: ({ artifact }) => `a review of ${artifact === "diff" ? "the change so far" : artifact}.`,
    show: ({ artifact }, run) => artifactText(run, artifact),
    async run(_action, { run, step }) {
      const approval = run.held.task.approvals.findLast((each) => each.step === step.id);
      return { ended: "done", output: await loadOutput(run.context.bus, approval?.artifact) };
    },
  },
  notify: {
    worktree: "none",
    describe: ({ channel, message }) => `send to ${channel}: ${message}`,
    async run(action, { run, step }) {
      const { bus, clock, config } = run.context;
      const { task } = run.held;
      const channel = named(config.channels, action.channel)?.name;
      const title = task.goal.split("\n", 1).join().slice(0, 200);
      const text = run.redact.value({ title, body: action.message, repo: task.repo, task: task.id, channel });
      await sendNotice(bus, `step:${task.id}:${task.attempts}:${step.id}`, text, clock.now());
      await run.journal.record(step.id, { type: "note", text: `For ${channel}: ${action.message}` });
      return { ended: "done", output: action.message };
    },
  },
};

/** To be given this step's own action. */
export function handlerOf({ action }: PlanStep): ActionHandler<Action> {
  return HANDLERS[action.type];
}

export function usesFiles(step: PlanStep): boolean {
  return handlerOf(step).worktree !== "none";
}

export function writesFiles(step: PlanStep): boolean {
  return handlerOf(step).worktree === "writes" && tierOf(step) !== "read";
}

async function runCommandStep(
  { type, command, workdir }: CommandAction,
  { run, step, signal }: StartedStep,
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
