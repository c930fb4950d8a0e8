import { hashOf } from "#shared/base/hash.js";
import { NO_USAGE } from "../budget.js";
import type { Plan } from "../plan.js";
import { editsByAgent, freshSteps, type Planned, plannedSteps } from "./steps.js";
import { isoTime, type LabelledText, type Stage, type Task } from "./task.js";

export interface TaskDraft {
  id: string;
  repo: string;
  goal: string;
  plan: Plan;
  source: Task["source"];
  maxAttempts: number;
  type?: string | undefined;
  priority?: number | undefined;
  origin?: Task["origin"] | undefined;
  fix?: Task["fix"] | undefined;
  bump?: Task["bump"];
  context?: LabelledText[] | undefined;
}

/** Derived from what the task is for, so that creating it twice creates it once. */
export function taskId(...identity: (string | number)[]): string {
  return hashOf(identity, 12);
}

/** No agent edits anything until the verifier has seen that the base's checks can run. */
export function firstStage(task: Planned): Stage {
  return task.fix || editsByAgent(plannedSteps(task)) ? "baseline" : "execute";
}

export function newTask(draft: TaskDraft, nowMs: number): Task {
  const { id, repo, goal, source, origin = {}, fix = null, context = [], priority = 2 } = draft;
  const plan = { ...draft.plan, goal, repo };
  const at = isoTime(nowMs);
  return {
    v: 1,
    revision: 0,
    id,
    repo,
    goal,
    type: draft.type ?? (plan.agent?.type === "research" ? "research" : "code"),
    priority,
    source,
    origin,
    fix,
    plan,
    context,
    note: null,
    state: "queued",
    stage: firstStage({ fix, plan }),
    reason: "It is waiting for its turn.",
    waiting_for: null,
    wake_at: null,
    holder: null,
    fence: 0,
    crashes: 0,
    setbacks: 0,
    attempts: 0,
    // Trying the `fix` command takes no attempt away from the agent.
    max_attempts: draft.maxAttempts + (fix?.command ? 1 : 0),
    attempt: null,
    feedback: [],
    usage: NO_USAGE,
    in_flight: NO_USAGE,
    base: null,
    ...(draft.bump && { bump: draft.bump }),
    steps: freshSteps({ fix, plan }),
    work: null,
    candidate: null,
    approvals: [],
    judgement: null,
    captures: [],
    offer: null,
    branch: null,
    url: null,
    summary: null,
    history: [{ n: 1, at, kind: "created", detail: goal.slice(0, 500) }],
    created_at: at,
    updated_at: at,
  };
}
