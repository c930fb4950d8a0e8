import { z } from "zod";
import { clip } from "#shared/base/text.js";
import type { Bus } from "#shared/bus/connect.js";
import { recordStore } from "#shared/bus/records.js";
import { normalizeGoal } from "#shared/domain/goal.js";
import { type Plan, planSchema } from "#shared/domain/plan.js";
import type { Signal } from "#shared/domain/signal.js";
import { newTask, type TaskDraft, taskId } from "#shared/domain/task/new-task.js";
import { hasEnded, type LabelledText, type Task } from "#shared/domain/task/task.js";
import type { ActorContext } from "#shared/runtime/service-actor.js";
import { createTask, getTask } from "#shared/store/tasks.js";

const MAX_SIGNAL_CHARS = 6000;

/** What it takes to decide on work. An actor has it, and so has a scan that runs with no service. */
export type Planning = Pick<ActorContext, "bus" | "config" | "clock" | "metrics" | "dataDir" | "instance" | "signal">;

export function originOf({ id, kind }: Signal): Task["origin"] {
  return { signal_id: id, signal_kind: kind };
}

/** Everything that the signal's sender wrote. */
export function signalText({ kind, key, session, summary, data }: Signal): LabelledText {
  const details = Object.keys(data).length > 0 ? JSON.stringify(data) : "";
  const lines = Object.entries({ key, session, summary, data: details }).filter(([, text]) => text);
  const text = lines.map(([name, value]) => `${name}: ${value}`).join("\n");
  return { label: `signal ${kind}`, text: clip(text, MAX_SIGNAL_CHARS) };
}

export interface AgentOrder {
  instructions: string;
  readOnly: boolean;
  scope?: string[];
  agent?: string | undefined;
}

/** One agent step whose instructions say more than the task's one-line goal. */
export function agentPlan({ instructions, readOnly, scope = [], agent }: AgentOrder): Plan {
  const action = readOnly ? { type: "research", query: instructions } : { type: "implement", spec: instructions };
  return planSchema.parse({
    agent: { type: readOnly ? "research" : "implementation", scope, ...(agent && { name: agent }) },
    steps: [{ id: "agent", action }],
  });
}

const REST_MS = 24 * 3_600_000;

export interface Proposal extends Omit<TaskDraft, "id" | "maxAttempts"> {
  /** Compared in place of the goal. */
  sameAs?: string | undefined;
  /** For a routine: a task that was created before this time need not have rested. */
  dueSinceMs?: number | undefined;
}

export type ProposalResult =
  | { isNew: true; task: Task }
  /** `task` is the earlier one that stands in the way. */
  | { isNew: false; task: Task; reason: string };

/** The same work has the ids of rounds 0, 1, 2…, so racing copies create one task. This saves walking from 0. */
const roundStore = recordStore("rounds", z.object({ v: z.literal(1), round: z.number().int() }));

/**
 * Creates the task, unless one with the same repo, source and normalised goal is open, was declined, or ended in the
 * last 24 hours. A dry run gives the same result and stores nothing.
 */
export async function propose(
  { bus, config, clock }: Pick<Planning, "bus" | "config" | "clock">,
  proposal: Proposal,
  { dryRun = false } = {},
): Promise<ProposalResult> {
  const key = taskId(proposal.repo, proposal.source, normalizeGoal(proposal.sameAs ?? proposal.goal));
  const origin = { ...proposal.origin, key };
  for (let round = (await roundStore(bus).get(key))?.round ?? 0; ; round++) {
    const id = taskId("work", key, round);
    const wanted = newTask({ ...proposal, id, origin, maxAttempts: config.limits.maxAttempts }, clock.now());
    const { task, created } = dryRun ? await wouldCreate(bus, wanted) : await createTask(bus, wanted);
    if (created) {
      if (round > 0 && !dryRun) await roundStore(bus).put(key, { v: 1, round });
      return { isNew: true, task };
    }
    const reason = whyNotAgain(task, proposal, clock.now());
    if (reason) return { isNew: false, task, reason };
  }
}

async function wouldCreate(bus: Bus, wanted: Task): Promise<{ task: Task; created: boolean }> {
  const existing = await getTask(bus, wanted.id);
  return { task: existing ?? wanted, created: !existing };
}

function whyNotAgain(task: Task, { dueSinceMs }: Proposal, nowMs: number): string | undefined {
  const same = `The same work, task ${task.id},`;
  if (task.state === "declined") return `${same} was declined.`;
  if (!hasEnded(task.state)) return `${same} is already ${task.state}.`;
  const isDue = dueSinceMs !== undefined && Date.parse(task.created_at) < dueSinceMs;
  const hasRested = nowMs - Date.parse(task.updated_at) >= REST_MS;
  return isDue || hasRested ? undefined : `${same} ended ${task.state} less than 24 hours ago.`;
}

/** What came of a signal, or of one means of dealing with it. */
export interface SignalResult {
  /** The tasks that were created for it. */
  tasks: string[];
  /** Sentences for a person. */
  reason: string;
}

export function noTask(reason: string): SignalResult {
  return { tasks: [], reason };
}

/** A task that an earlier delivery of the same signal created is still that signal's. */
export function outcomeOf(proposed: ProposalResult, signalId: string, who: string): SignalResult {
  const { id, origin } = proposed.task;
  if (proposed.isNew || origin.signal_id === signalId) return { tasks: [id], reason: `${who} started task ${id}.` };
  return noTask(`${who} started nothing. ${proposed.reason}`);
}

export function combined(outcomes: SignalResult[]): SignalResult {
  const reasons = new Set(outcomes.map(({ reason }) => reason).filter(Boolean));
  return { tasks: [...new Set(outcomes.flatMap(({ tasks }) => tasks))], reason: [...reasons].join(" ") };
}
