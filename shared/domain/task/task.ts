import { z } from "zod";
import { USUAL_BRANCH_PREFIX } from "../branch-name.js";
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
  "revision_asked",
  /** Its offer was to be revised, and stands as it was. */
  "unrevised",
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
  /** Nobody is notified of it. */
  is_quiet: z.boolean().optional(),
});
export type Milestone = z.infer<typeof milestoneSchema>;

const originSchema = z.object({
  /** What makes two pieces of work the same one. */
  key: z.string().optional(),
  signal_id: z.string().optional(),
  signal_kind: z.string().optional(),
  skill: z.string().optional(),
  backlog_id: z.string().optional(),
  /** The forge's issue, or the bot's pull request, on which the task says how it is going. */
  thread: z.number().optional(),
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

const baseSchema = z.object({ branch: z.string(), commit: z.string() });
const captureSchema = z.object({ name: z.string(), blob: z.string() });

/** A dependency bot's change, which the task makes work. */
const bumpSchema = z.object({
  url: z.string(),
  /** The bot's branch, as it was last read. */
  tip: baseSchema,
  /** `work` is the bump as one commit on `base`. */
  base: baseSchema,
  work: workSchema,
  /** The files in which it changes dependencies and nothing else. Listing its author approves those. */
  paths: z.array(z.string()),
});
export type Bump = z.infer<typeof bumpSchema>;

const revisionSchema = z.object({
  cause: z.enum(["review", "owner", "ci", "conflict"]),
  /** From the owner or from people with write access, so an agent takes it as an instruction. */
  request: z.string(),
  /** What came of it. Null while it is under way. */
  outcome: z.string().nullable(),
  /** The commit that it pushed. */
  commit: z.string().nullable(),
});
export type Revision = z.infer<typeof revisionSchema>;

const revisingSchema = z.object({
  /** Marks its reply on the pull request. */
  key: z.string(),
  evidence: z.array(labelledTextSchema),
  /** The offer's branch as it was last seen, which the push holds a lease on. Null until the verifier has looked. */
  tip: baseSchema.nullable(),
  /** The files that have conflict markers in `start`. */
  conflicts: z.array(z.string()),
  /** The offer as it stands, to go back to. `approvals` are the ids of those that hold for it. */
  standing: z.object({
    offer: workSchema,
    work: workSchema.nullable(),
    base: baseSchema,
    judgement: judgementSchema.nullable(),
    captures: z.array(captureSchema),
    summary: z.string().nullable(),
    claim: claimSchema.optional(),
    approvals: z.array(z.string()),
    attempts: count,
    steps: z.array(stepRunSchema),
  }),
});
export type Revising = z.infer<typeof revisingSchema>;

/** What is still to be said on the pull request. With `commit`, that was pushed. */
const replySchema = z.object({
  key: z.string(),
  commit: z.string().nullable(),
  reason: z.string(),
  summary: z.string().nullable(),
  warnings: z.array(z.string()).optional(),
});
export type Reply = z.infer<typeof replySchema>;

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

  base: baseSchema.nullable(),
  /** What each attempt finds in its files, on top of the base: the offer that it revises, or a bump. */
  start: workSchema.optional(),
  bump: bumpSchema.optional(),
  steps: z.array(stepRunSchema),
  work: workSchema.nullable(),
  /** The latest candidate, kept after the attempt for `diff` and `retry --note`. */
  candidate: workSchema.nullable(),
  approvals: z.array(approvalSchema),
  judgement: judgementSchema.nullable(),
  captures: z.array(captureSchema),
  /** The commit to push, recorded before the push. */
  offer: workSchema.nullable(),
  /** The commit that was offered before a retry. Its branch may still stand, as after a closed pull request. */
  earlier_offer: z.string().optional(),
  /** The offer's branch and title, fixed before its first push. */
  offered_as: z.object({ branch: z.string(), title: z.string() }).optional(),
  /** The remote refused its verified change, which a retry pushes again. */
  is_refused: z.boolean().optional(),
  /** Its branch holds a person's commits, so it is never rewritten or deleted. */
  is_touched: z.boolean().optional(),
  /** Oldest first. While `revising` is set, the last is under way. */
  revisions: z.array(revisionSchema).optional(),
  revising: revisingSchema.optional(),
  /** The comments, red jobs and conflicts that have been answered. */
  heard: z.array(z.string()).optional(),
  replies: z.array(replySchema).optional(),
  /** What people with write access said as they closed its pull request. */
  closing_comment: z.string().optional(),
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

/** `prefix` counts only until the first push. */
export function branchOf(task: Pick<Task, "id" | "offered_as">, prefix = USUAL_BRANCH_PREFIX): string {
  return task.offered_as?.branch ?? `${prefix}${task.id}`;
}

/** What the task has on offer, which stays so while it is revised. */
export function standingOffer({
  state,
  revising,
  offer,
  base,
}: Task): Pick<Revising["standing"], "offer" | "base"> | undefined {
  return revising?.standing ?? (state === "offered" && offer && base ? { offer, base } : undefined);
}

export function currentRevision({ revising, revisions }: Pick<Task, "revising" | "revisions">): Revision | undefined {
  return revising && revisions?.at(-1);
}

/** Nightkeep's own causes leave a branch alone once a person has touched it. */
export const isAskedFor = ({ cause }: Pick<Revision, "cause">) => cause === "review" || cause === "owner";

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
export function currentApprovals({ approvals, work }: Task): Approval[] {
  return approvals.filter(
    ({ state, commit, carried_to }) =>
      state === "approved" && work !== null && [commit, carried_to].includes(work.commit),
  );
}

export function approvedCauses(task: Task): Cause[] {
  return currentApprovals(task).flatMap(({ causes }) => causes);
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
    commit: task.branch ? ((standingOffer(task) ?? task).offer?.commit ?? null) : null,
    title: task.offered_as?.title ?? null,
    revisions: task.revisions?.length ?? 0,
    url: task.url,
    summary: task.summary,
    warnings: task.judgement?.warnings ?? [],
    created_at: task.created_at,
    updated_at: task.updated_at,
  };
}
export type PublicTask = ReturnType<typeof publicTask>;
