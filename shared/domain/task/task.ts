import { z } from "zod";
import { usageSchema } from "../budget.js";
import { planSchema } from "../plan.js";
import { type Cause, causeSchema, judgementSchema } from "../verdict.js";

export const TASK_STATES = [
  /** Accepted, and not yet with an executor. */
  "queued",
  /** An executor is running its steps. */
  "running",
  /** It has a candidate, which a verifier is judging or pushing. */
  "verifying",
  /** Parked: it holds no worker and costs no attempt. */
  "waiting",
  /** Its branch is pushed. It becomes `merged` or `declined`. */
  "offered",
  "merged",
  "declined",
  /** It ended with a report instead of a change. */
  "done",
  "failed",
  "cancelled",
] as const;
export type TaskState = (typeof TASK_STATES)[number];

/** The next piece of work on a task, and the service that does it. */
export const STAGE_OWNERS = {
  /** Pins the base and runs its checks; for a fix, reproduces and bisects. */
  baseline: "verifier",
  execute: "executor",
  verify: "verifier",
  publish: "verifier",
  /** Takes back the branch of a cancelled or failed task. */
  withdraw: "verifier",
  /** Asks the model that wrote the plan for a better one. */
  replan: "planner",
} as const;
export type Stage = keyof typeof STAGE_OWNERS;
export type StageOf<Service> = { [Each in Stage]: (typeof STAGE_OWNERS)[Each] extends Service ? Each : never }[Stage];
export const stageSchema = z.enum(["baseline", "execute", "verify", "publish", "withdraw", "replan"]);

const sourceSchema = z.enum(["person", "rule", "observer", "skill", "project", "recurring", "backlog"]);
const waitCauseSchema = z.enum(["approval", "budget", "provider", "answer"]);
const STEP_STATES = ["pending", "running", "waiting", "done", "failed", "skipped"] as const;

const instant = z.iso.datetime();
const count = z.number().int().nonnegative();

/** Text that anyone may have written. An agent gets it marked as data. */
const labelledTextSchema = z.object({ label: z.string(), text: z.string() });
export type LabelledText = z.infer<typeof labelledTextSchema>;

/** A commit on top of the base, and the names of the blobs that hold it as a git bundle and as a patch. */
const workSchema = z.object({ commit: z.string(), bundle: z.string(), patch: z.string().optional() });
export type Work = z.infer<typeof workSchema>;

const outputSchema = z.union([z.object({ text: z.string() }), z.object({ blob: z.string() })]);
export type StepOutput = z.infer<typeof outputSchema>;

const stepRunSchema = z.object({
  id: z.string(),
  state: z.enum(STEP_STATES),
  reason: z.string().optional(),
  output: outputSchema.optional(),
  /** The blob with the agent's state at its last checkpoint. */
  resume: z.string().optional(),
});
export type StepRun = z.infer<typeof stepRunSchema>;

/** A question for a person, bound to one step or to one commit. */
const approvalSchema = z.object({
  id: z.string(),
  step: z.string().nullable(),
  commit: z.string().nullable(),
  /** The same change on a newer head, or without the checks' output. The approval holds for that too. */
  carried_to: z.string().optional(),
  question: z.string(),
  causes: z.array(causeSchema),
  /** What a `review` step shows. */
  artifact: outputSchema.optional(),
  /** An approval of a step is `used` when the step starts, so it counts once. */
  state: z.enum(["pending", "approved", "used", "denied", "lapsed"]),
  asked_at: instant,
  expires_at: instant.nullable(),
});
export type Approval = z.infer<typeof approvalSchema>;

export const MILESTONES = [
  ...TASK_STATES,
  "created",
  "approval_asked",
  "approved",
  "denied",
  "withdrawn",
  "question_asked",
] as const;

const milestoneSchema = z.object({
  /** Counts from 1, and is never reused. */
  n: count,
  at: instant,
  kind: z.enum(MILESTONES),
  detail: z.string(),
  approval: z.string().optional(),
  /** On a failure: the key of the trouble that caused it. */
  trouble: z.string().optional(),
});
export type Milestone = z.infer<typeof milestoneSchema>;

const originSchema = z.object({
  /** What makes two pieces of work the same one. */
  key: z.string().optional(),
  signal_id: z.string().optional(),
  signal_kind: z.string().optional(),
  skill: z.string().optional(),
  backlog_id: z.string().optional(),
  /** Set for work on spare quota: the start of its window. */
  spare_window: instant.optional(),
  /** Set with `spare_window`: the subscription that the work is spending now. */
  spare_route: z.object({ provider: z.string(), model: z.string() }).optional(),
});

const fixSchema = z.object({
  check: z.string(),
  first_red: z.string(),
  last_green: z.string().nullable(),
  /** The check's `fix` command, until it has been tried. */
  command: z.string().nullable(),
  /** What bisection found, as a sentence. */
  breakage: z.string().optional(),
});

/** What an agent has said of its own work. `stuck`: it sees no honest way, or has a question. */
const claimSchema = z.object({ kind: z.enum(["stuck", "outdated_test"]), text: z.string() });
export type AgentClaim = z.infer<typeof claimSchema>;

export const taskSchema = z.object({
  v: z.literal(1),
  /** Counts the transitions. */
  revision: count,
  id: z.string(),
  repo: z.string(),
  goal: z.string(),
  type: z.string(),
  priority: z.number().int().min(0).max(4),
  source: sourceSchema,
  origin: originSchema,
  fix: fixSchema.nullable(),
  plan: planSchema,
  context: z.array(labelledTextSchema),
  /** A person's words to the agent, from `retry --note`. */
  note: z.string().nullable(),

  state: z.enum(TASK_STATES),
  stage: stageSchema.nullable(),
  reason: z.string(),
  waiting_for: waitCauseSchema.nullable(),
  /** When it is due again, if it is parked or postponed. */
  wake_at: instant.nullable(),

  holder: z.string().nullable(),
  /** Grows with each claim. An event that carries an older one is refused. */
  fence: count,
  /** Holders lost since the task last made progress. */
  crashes: count,
  /** The fences of those whose lease ran out. One that was only cut off from NATS comes back, and is no crash. */
  lost_fences: z.array(count).optional(),
  /** Outages of its provider, its remote or NATS since it last made progress. */
  setbacks: count,

  attempts: count,
  max_attempts: count,
  /** How often a force-push has made it start over since it was submitted or retried. */
  base_drops: count.optional(),
  /** How often it has followed a branch that moved while it worked. */
  base_moves: count.optional(),
  /** Its change passed on an earlier head, and is being judged on a newer one. */
  is_rebased: z.boolean().optional(),
  /** Of the latest attempt. */
  claim: claimSchema.optional(),
  /** Set once its agent has been told of a warning. The change that drew it is kept, in case no better one comes. */
  warned: z
    .object({ work: workSchema.nullable(), summary: z.string().nullable(), claim: claimSchema.optional() })
    .optional(),
  /** The rejected change that has come furthest on `base`. The next attempt starts from it, and is told `feedback`. */
  furthest: z
    .object({ work: workSchema, base: z.string(), remaining: count, feedback: z.array(labelledTextSchema) })
    .optional(),
  /** How many of its agent's attempts were rejected. Each leads to the next of the agent's `stronger_models`. */
  rejections: count.optional(),
  /** Null between attempts. */
  attempt: z.object({ used: usageSchema, capped: z.boolean() }).nullable(),
  /** What went wrong in the last attempt. */
  feedback: z.array(labelledTextSchema),
  usage: usageSchema,
  /** The worst that the open model requests can cost. It is spent if their holder goes away. */
  in_flight: usageSchema,

  base: z.object({ branch: z.string(), commit: z.string() }).nullable(),
  steps: z.array(stepRunSchema),
  work: workSchema.nullable(),
  /** The latest candidate, kept after the attempt for `diff` and `retry --note`. */
  candidate: workSchema.nullable(),
  approvals: z.array(approvalSchema),
  judgement: judgementSchema.nullable(),
  captures: z.array(z.object({ name: z.string(), blob: z.string() })),
  /** The commit to push, recorded before the push. */
  offer: workSchema.nullable(),
  /** The commit that was offered before a retry. Its branch may still stand, as after a closed pull request. */
  earlier_offer: z.string().optional(),
  branch: z.string().nullable(),
  url: z.string().nullable(),
  summary: z.string().nullable(),

  history: z.array(milestoneSchema),
  created_at: instant,
  updated_at: instant,
});
export type Task = z.infer<typeof taskSchema>;

export function hasEnded(state: TaskState): boolean {
  return ["merged", "declined", "done", "failed", "cancelled"].includes(state);
}

export function branchOf(task: Pick<Task, "id">): string {
  return `nightkeep/${task.id}`;
}

/** Why a task ended, while its `reason` tells how the withdrawal of its branch is going. */
export function causeOfEnd({ history, state, reason }: Task): string {
  return history.findLast(({ kind }) => kind === state)?.detail ?? reason;
}

export function pendingApprovals(task: Task): Approval[] {
  return task.approvals.filter(({ state }) => state === "pending");
}

/** It holds nothing and spends nothing until a person acts. */
export function waitsForPerson({ waiting_for }: Pick<Task, "waiting_for">): boolean {
  return waiting_for === "approval" || waiting_for === "answer";
}

export const answerCommand = ({ id }: Pick<Task, "id">) => `nightkeep retry ${id} --note "your answer"`;

/** What a person has approved of the current candidate. */
export function approvedCauses({ approvals, work }: Task): Cause[] {
  const isCurrent = ({ commit, carried_to }: Approval) => work !== null && [commit, carried_to].includes(work.commit);
  return approvals.filter((each) => each.state === "approved" && isCurrent(each)).flatMap(({ causes }) => causes);
}

export function isoTime(atMs: number): string {
  return new Date(atMs).toISOString();
}

/** A task as the command line and the HTTP API give it. Its fields are a public interface. */
export function publicTask(task: Task) {
  const { id, repo, goal, type, priority, source, state, waiting_for, reason, attempts, usage } = task;
  return {
    ...{ id, repo, goal, type, priority, source, state, waiting_for, reason, attempts },
    steps: task.steps.map(({ id, state }) => ({ id, state })),
    usage,
    branch: task.branch,
    commit: task.branch ? (task.offer?.commit ?? null) : null,
    url: task.url,
    summary: task.summary,
    warnings: task.judgement?.warnings ?? [],
    created_at: task.created_at,
    updated_at: task.updated_at,
  };
}
export type PublicTask = ReturnType<typeof publicTask>;
